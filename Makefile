# Each target sets up what it needs in .venv. Python 3.11+, Rust and a C compiler must be installed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install --quiet --no-compile
RUST_TESTS := cargo test --profile checked --locked -p dwindle-core -p dwindle-store
# The exhaustive and emulated checks are slow, and test the code as a release compiles it.
CORE_TESTS := cargo test --release --locked -p dwindle-core
# The test left out starts a second interpreter, which would not be emulated.
KERNEL_TESTS := $(foreach name,decay discount confidence top_k,tests/kernels/test_$(name).py) \
	--deselect tests/kernels/test_top_k.py::test_memory_does_not_grow_with_the_rows

.PHONY: demo quick postgres test test-newest-python test-exhaustive test-oldest test-wheels test-cross \
	test-arm test-arm-python test-old-x86 lint lint-rust lint-python notices check-notices bench bench-quick bench-check \
	bench-quality build build-rust-tests

demo: build
	$(BIN)/python examples/rank_drawers.py $(if $(CSV),"$(CSV)")

test: build .venv/with-test
	$(RUST_TESTS)
	DWINDLE_SIMD=baseline $(RUST_TESTS)
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

# For work on the code: a build that takes seconds, then the tests that ARGS names.
quick: .venv/with-test
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --profile quick --locked --quiet >/dev/null
	$(BIN)/pytest $(ARGS)

# The server for the pgvector tests, from conda-forge. Without one, they skip.
postgres: .venv/ready
	test -d .venv/postgres || micromamba create -qy -p "$(CURDIR)/.venv/postgres" -c conda-forge postgresql pgvector

# The main jobs, from the same build, on the newest Python that conda-forge has.
test-newest-python: build
	test -d .venv/newest || micromamba create -qy -p "$(CURDIR)/.venv/newest" -c conda-forge "python>=3.15" pip
	.venv/newest/bin/python -m pip install --quiet --no-compile numpy
	PYTHONPATH=python .venv/newest/bin/python -Werror .ci/smoke_test.py

# Checks exp2 and log2 on every float32 in range, and decay on every age at several half-lives.
test-exhaustive:
	$(CORE_TESTS) -- --ignored every_float

# The oldest libraries that are supported, on Python 3.11. Left out are the tests whose tables those
# cannot build, and one of memory: pandas 2.0 fills in a RangeIndex to take from it.
test-oldest: build
	$(PYTHON) -m venv target/oldest
	target/oldest/bin/pip install --quiet --no-compile pytest hypothesis duckdb pendulum scipy \
		"numpy==1.26.*" "pandas==2.0.*" "polars==1.34.0" "pyarrow==18.0.*"
	PYTHONPATH=python target/oldest/bin/pytest tests/table tests/kernels tests/index/test_index.py \
		-k "not (any_arrow_layout or UUIDs or (run_end_encoded_child and pandas) or (not_copied and range))"

# Installs the wheel, the sdist and the last commit into new environments, and runs each.
# PYTHONS lists further interpreters to try the wheel on.
test-wheels: .venv/ready
	$(BIN)/python -u .ci/check_packages.py $(PYTHONS)

# Other CPUs, emulated on x86-64 Linux. CONTRIBUTING.md lists what these need.
test-cross: test-arm $(if $(ARM_PYTHON),test-arm-python) test-old-x86

# ARM_RUST is the prefix of a toolchain with the aarch64 target, if the usual one lacks it.
ARM := aarch64-unknown-linux-gnu
QEMU_ARM := qemu-aarch64 -L /usr/aarch64-linux-gnu
FOR_ARM := $(if $(ARM_RUST),PATH="$(ARM_RUST)/bin:$$PATH") \
	CC_aarch64_unknown_linux_gnu=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="$(QEMU_ARM)"

test-arm:
	$(FOR_ARM) $(CORE_TESTS) --lib --target $(ARM)

# ARM_PYTHON is an aarch64 interpreter of the same version as the one in .venv.
test-arm-python: .venv/ready
	$(if $(ARM_PYTHON),,$(error name an aarch64 interpreter with ARM_PYTHON=))
	rm -rf target/arm-wheel target/arm-site
	$(FOR_ARM) $(BIN)/maturin build --release --locked --target $(ARM) --out target/arm-wheel
	$(BIN)/pip install --quiet --no-compile --only-binary :all: --target target/arm-site \
		$(foreach glibc,17 28 34,--platform manylinux_2_$(glibc)_aarch64) \
		target/arm-wheel/*.whl pytest hypothesis pandas polars pyarrow
	PYTHONPATH=target/arm-site $(QEMU_ARM) $(ARM_PYTHON) .ci/smoke_test.py neon
	PYTHONPATH=target/arm-site $(QEMU_ARM) $(ARM_PYTHON) -m pytest $(KERNEL_TESTS)

# Nehalem has SSE4.2 and no AVX. qemu64 lacks even that, and is too old for NumPy.
# The kernel tests use Polars, whose usual build needs AVX2.
test-old-x86: build .venv/with-test
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu Nehalem" $(CORE_TESTS) --lib
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="qemu-x86_64 -cpu qemu64" $(CORE_TESTS) --lib
	qemu-x86_64 -cpu Nehalem $(BIN)/python .ci/smoke_test.py sse4.2
	$(BIN)/pip install --quiet --no-compile --upgrade --target target/old-x86-site "polars[rtcompat]"
	PYTHONPATH=target/old-x86-site qemu-x86_64 -cpu Nehalem $(BIN)/python -m pytest $(KERNEL_TESTS)

lint: lint-rust lint-python

lint-rust: check-notices
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-python: build .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python .ci/check_rust_layers.py
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest dwindle._native

# The wheel carries the licences of the crates that it links. Run this when Cargo.lock changes.
notices: target/THIRD-PARTY-NOTICES
	cp $< THIRD-PARTY-NOTICES

check-notices: target/THIRD-PARTY-NOTICES
	@cmp -s $< THIRD-PARTY-NOTICES || { echo "THIRD-PARTY-NOTICES is out of date; run make notices"; exit 1; }

target/THIRD-PARTY-NOTICES: Cargo.lock .ci/print_notices.py | $(BIN)/cargo-bundle-licenses
	mkdir -p target
	$(PYTHON) .ci/print_notices.py $(BIN)/cargo-bundle-licenses > $@.new
	mv $@.new $@

# It has little to do, so it is compiled the quick way.
$(BIN)/cargo-bundle-licenses: | .venv/ready
	cargo install --quiet --locked --debug --root .venv cargo-bundle-licenses@5.0.0

bench: build .venv/with-bench
	$(BIN)/python benches/run.py $(ARGS)

bench-quick: build .venv/with-bench
	$(BIN)/python benches/run.py --quick $(ARGS)

# FILE holds labelled questions, in the format that docs/quality.md gives.
bench-quality: $(if $(FILE),build .venv/with-bench-quality)
	$(if $(FILE),,$(error name a labelled file with FILE=))
	$(BIN)/python benches/quality/run.py "$(FILE)" $(ARGS)

# Runs every benchmark once on tiny inputs. It checks the answers, and judges no time.
bench-check: build .venv/with-bench
	$(BIN)/python benches/run.py --check $(ARGS)

build-rust-tests:
	$(RUST_TESTS) --no-run

build: .venv/ready
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release --locked --quiet >/dev/null

.venv/ready:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dwindle needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "maturin>=1.9,<2"
	touch $@

# Installs the packages of one extra, without building the project a second time.
.venv/with-%: pyproject.toml | .venv/ready
	$(BIN)/python -c 'import tomllib; extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; print(*extras["$*"], sep="\n")' > $@.txt
	$(INSTALL) -r $@.txt
	touch $@
