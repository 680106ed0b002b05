PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements/constraints.txt
PINS := pyproject.toml requirements/constraints.txt

.PHONY: demo test test-live lint generate bench

demo: $(VENV)/.whyspan
	$(BIN)/whyspan demo

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 $(ARGS)

# Needs the programs that .ci/setup.d installs.
test-live: $(VENV)/.test
	$(BIN)/python -m pytest -q --live -m live $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(VENV)/.test
	$(BIN)/python scripts/generate.py

bench: $(VENV)/.test
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.whyspan: $(PINS)
	@$(PYTHON) -c 'import sys; sys.exit("whyspan needs Python 3.11 or later; try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.whyspan requirements/%.txt
	$(INSTALL) -r requirements/$*.txt
	@touch $@
