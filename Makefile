# Every target sets up .venv for itself. Only Python 3.11 or later and make are needed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark install-check

demo: .venv/.spotlane
	$(BIN)/spotlane demo

test: .venv/.spotlane-dev
	$(BIN)/pytest

lint: .venv/.spotlane-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.spotlane-dev
	$(BIN)/python -m benchmarks $(ARGS)

install-check: .venv/.spotlane-dev
	$(BIN)/python scripts/check_install.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.spotlane: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.spotlane-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.spotlane
