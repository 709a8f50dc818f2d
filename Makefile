PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test lint install speed

run: $(INSTALLED)
	$(BIN)/mgnam run $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml pins.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint pins.txt --editable ".[lattice,rivals,explain,cluster,dev]"
	touch $@
