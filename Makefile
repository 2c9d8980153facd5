# Each target sets up what it needs in .venv. Python 3.11+ and Rust must be installed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: build demo test test-exhaustive lint bench

demo: build
	$(BIN)/python examples/rank_drawers.py $(CSV)

test: build .venv/with-test
	cargo test --release --locked -p dwindle-core
	$(BIN)/pytest

# Checks exp2 and log2 on every float32 in range.
test-exhaustive:
	cargo test --release --locked -p dwindle-core -- --ignored every_float

lint: build .venv/with-test .venv/with-lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest dwindle._native

bench: build .venv/with-bench
	$(BIN)/pytest benches

build: .venv/ready
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked --quiet

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "maturin>=1.9,<2"
	touch $@

# Installs the packages of one extra, without building the project a second time.
.venv/with-%: pyproject.toml | .venv/ready
	$(BIN)/python -c 'import tomllib; extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; print(*extras["$*"], sep="\n")' > $@.txt
	$(BIN)/pip install --quiet -r $@.txt
	touch $@
