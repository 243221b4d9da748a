PYTHON ?= python3
BIN := .venv/bin
# Tests and benchmarks start many processes, each of which would compile every import afresh.
unexport PYTHONDONTWRITEBYTECODE
SOURCES := $(shell find rust/core rust/http rust/py -type f) Cargo.toml Cargo.lock pyproject.toml

.PHONY: demo test lint format fuzz bench bench-history bench-compare bench-publish load dist docs pins

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# The tests and the peers need different versions of tokenizers, so installing one outdates the other.
.venv/%.group: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group $* $(if $(filter bench load,$*),--compile-bytecode) \
		$(addprefix --requirements ,$(filter %.txt,$^))
	$(if $(filter test bench,$*),rm -f .venv/test.group .venv/bench.group)
	touch $@

# A new release of an SDK, a linter or the price table must not change what a commit's tests say.
.venv/test.group: tests/pins.txt

pins: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make pins' pyproject.toml --group test --output-file tests/pins.txt

# Tests get a quick build and measurements the one that ships, so installing one outdates the other.
.venv/messor .venv/messor-release: $(SOURCES) .venv/demo.group
	VIRTUAL_ENV=$(CURDIR)/.venv PATH="$(CURDIR)/$(BIN):$$PATH" maturin develop --uv \
		--profile $(if $(findstring release,$@),release,develop)
	rm -f .venv/messor .venv/messor-release
	touch $@

demo: .venv/messor
	$(BIN)/messor demo

test: .venv/messor .venv/test.group
	cargo test --quiet --profile develop -p messor-core
	$(BIN)/pytest --quiet --numprocesses auto

lint: .venv/test.group
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --quiet --profile develop --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache

format: .venv/test.group
	cargo fmt
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: .venv/messor .venv/test.group
	$(BIN)/python docs/make_reference.py > docs/reference.md

dist: .venv/demo.group
	$(BIN)/maturin build --release --locked --out dist --interpreter $(BIN)/python
	$(BIN)/maturin sdist --out dist

# It needs wrk and taskset. See `python -m loadtest --help` for OPTIONS.
load: .venv/messor-release .venv/load.group
	$(BIN)/python -m loadtest $(OPTIONS)

# It needs cargo-fuzz and a C++ compiler. ONLY names targets, as the folders of rust/fuzz/seeds do.
FUZZ_SECONDS ?= 60
fuzz:
	set -e; for target in $(or $(ONLY),$(notdir $(wildcard rust/fuzz/seeds/*))); do \
		mkdir -p target/fuzz/corpus/$$target; \
		FUZZ_TARGET=$$target cargo fuzz run --fuzz-dir rust/fuzz --target-dir target/fuzz --features engine \
			--sanitizer none --release --debug-assertions --codegen-units 16 \
			parsers target/fuzz/corpus/$$target rust/fuzz/seeds/$$target -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=target/fuzz/$$target-; \
	done

# ONLY names features, as the files of asv_bench/benchmarks do.
ASV := cd asv_bench && ../$(BIN)/asv
asv_options = --show-stderr $(foreach feature,$(or $(ONLY),\w+),--bench '^$(feature)\.\w+\.$(1)')
COMMITS ?= HEAD^!
BASE ?= HEAD~1

bench: .venv/messor-release .venv/bench.group
	$(BIN)/python asv_bench/side_by_side.py $(ONLY)

.venv/asv-machine: .venv/bench.group
	$(ASV) machine --yes
	touch $@

bench-history: .venv/asv-machine
	$(ASV) run $(call asv_options,track_) '$(COMMITS)'

# The commits take turns. With fewer than four each, asv's test can find no difference or finds chance ones.
bench-compare: .venv/asv-machine
	$(ASV) continuous $(call asv_options,track_time) --attribute rounds=4 --factor 1.2 $(BASE) HEAD

bench-publish: .venv/bench.group
	$(ASV) publish
