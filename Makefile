PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt $(INSTALL_OPTIONS)
LOWEST_TESTS ?= $(addprefix tests/,settings tabular method benchmarks weak_spots studies/leaderboard \
	cli/test_leaderboard.py models/hf/test_adapters.py)

.PHONY: install demo test test-slow test-lowest lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(PIP) --editable '.[dev]'
	touch $@

# Apart from the others, since Dagster's Postgres package pins Dagster's version.
.venv/.installed-postgres: .venv/.installed-dev
	$(PIP) --editable '.[dev,postgres]'
	touch $@

demo: install
	$(BIN)/harmony score -m distilbert/distilgpt2 -m HuggingFaceTB/SmolLM2-135M -b examples/basics.csv
	$(BIN)/harmony rebalance >/dev/null
	$(BIN)/harmony report
	@echo
	@echo "Open that file in a browser."
	@echo "To open these results in Dagster and MLflow:  $(BIN)/harmony up"
	@echo "To read them here, down to each item:         $(BIN)/harmony show"

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

test-slow: .venv/.installed-postgres
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow --numprocesses logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Some of the tests, on the oldest releases that pyproject.toml admits. It needs uv.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON) .venv/lowest
	uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable '.[dask]' $(LOWEST_OPTIONS)
	uv pip install --quiet --python .venv/lowest hypothesis pytest
	OMP_NUM_THREADS=1 .venv/lowest/bin/pytest $(LOWEST_TESTS)

bench: .venv/.installed-dev
	$(BIN)/python -m measurements.bench $(if $(HARMONY_DATA),--data $(HARMONY_DATA)) $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
