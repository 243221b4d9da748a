PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find rust -type f) Cargo.toml Cargo.lock pyproject.toml

.PHONY: demo test lint format bench dist

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/%.group: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group $*
	touch $@

.venv/messor: $(SOURCES) .venv/demo.group
	VIRTUAL_ENV=$(CURDIR)/.venv PATH="$(CURDIR)/$(BIN):$$PATH" maturin develop --uv --profile develop
	touch $@

demo: .venv/messor
	$(BIN)/messor demo

test: .venv/messor .venv/test.group
	cargo test --quiet --profile develop -p messor-core
	$(BIN)/pytest --quiet --numprocesses auto

lint: .venv/test.group
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --quiet --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: .venv/test.group
	cargo fmt
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
