# Each target sets up what it needs in .venv. Python 3.11+ and Rust must be installed.
PYTHON ?= python3
BIN := .venv/bin
CORE_TESTS := cargo test --release --locked -p dwindle-core
KERNEL_TESTS := $(foreach name,decay discount confidence top_k,tests/test_$(name).py)

.PHONY: demo test test-exhaustive test-wheels test-cross test-arm test-old-x86 \
	lint bench bench-quick build

demo: build
	$(BIN)/python examples/rank_drawers.py $(if $(CSV),"$(CSV)")

test: build .venv/with-test
	$(CORE_TESTS)
	DWINDLE_SIMD=baseline $(CORE_TESTS)
	$(BIN)/pytest

# Checks exp2 and log2 on every float32 in range.
test-exhaustive:
	$(CORE_TESTS) -- --ignored every_float

# Installs the wheel, the sdist and the last commit into new environments, and runs each.
# PYTHONS lists further interpreters to try the wheel on.
test-wheels: .venv/ready
	$(BIN)/python -u scripts/check_packages.py $(PYTHONS)

# Other CPUs, emulated on x86-64 Linux. docs/install.md lists what these need.
test-cross: test-arm test-old-x86

# ARM_RUST is the prefix of a toolchain with the aarch64 target, if the usual one lacks it.
test-arm:
	$(if $(ARM_RUST),PATH="$(ARM_RUST)/bin:$$PATH") \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
	$(CORE_TESTS) --lib --target aarch64-unknown-linux-gnu

# Nehalem has SSE4.2 and no AVX. qemu64 lacks even that, and is too old for NumPy.
test-old-x86: build .venv/with-test
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu Nehalem" $(CORE_TESTS) --lib
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu qemu64" $(CORE_TESTS) --lib
	qemu-x86_64 -cpu Nehalem $(BIN)/python scripts/smoke_test.py sse4.2
	qemu-x86_64 -cpu Nehalem $(BIN)/python -m pytest $(KERNEL_TESTS)

lint: build .venv/with-lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest dwindle._native

bench: build .venv/with-bench
	$(BIN)/python benches/run.py $(ARGS)

bench-quick: build .venv/with-bench
	$(BIN)/python benches/run.py --quick $(ARGS)

build: .venv/ready
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release --locked --quiet

.venv/ready:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dwindle needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "maturin>=1.9,<2"
	touch $@

# Installs the packages of one extra, without building the project a second time.
.venv/with-%: pyproject.toml | .venv/ready
	$(BIN)/python -c 'import tomllib; extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; print(*extras["$*"], sep="\n")' > $@.txt
	$(BIN)/pip install --quiet --no-compile -r $@.txt
	touch $@
