PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test lint install speed speed-check publish

run: $(INSTALLED)
	$(BIN)/mgnam run $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: $(INSTALLED)
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --set-commit-hash $$(git rev-parse HEAD) $(ARGS)

# Runs each benchmark once on a few rows. It stores no result and asserts no time.
speed-check: $(INSTALLED)
	$(BIN)/asv machine --yes
	MGNAM_SPEED_CHECK=1 $(BIN)/asv run --python=same --quick --dry-run --show-stderr $(ARGS)

publish: $(INSTALLED)
	$(BIN)/python -m publish

install: $(INSTALLED)

$(INSTALLED): pyproject.toml pins.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint pins.txt --editable ".[lattice,rivals,explain,cluster,dev]"
	touch $@
