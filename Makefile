PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test test-live lint bench scores clean

run: $(VENV)/.engine
	@$(BIN)/treadle $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

test-live: $(VENV)/.test
	$(BIN)/pytest -q tests/live $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/test_structure.py

bench: $(VENV)/.test
	$(BIN)/python -m tests.bench $(ARGS)

scores: $(VENV)/.test
	@$(BIN)/python -m tests.bench.scores $(ARGS)

clean:
	rm -rf $(VENV) .cache dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "treadle needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# Each stamp is named for the extra that it installs.
$(VENV)/.engine $(VENV)/.test $(VENV)/.lint: pyproject.toml | $(BIN)/pip
	@echo "Installing treadle[$(subst .,,$(@F))] into $(VENV)"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$(subst .,,$(@F))]'
	@$(BIN)/python -m compileall -q tui
	@touch $@
