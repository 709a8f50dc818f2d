PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Tests start many processes. Without cached bytecode, each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick lint install speed speed-check publish api

run: $(INSTALLED)
	$(BIN)/mgnam run $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

test-quick: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow" $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: $(INSTALLED)
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --set-commit-hash $$(git rev-parse HEAD) $(ARGS)

# Runs each benchmark once on a few rows. It stores no result and asserts no time.
# Even a dry run rewrites the machine's record in results/asv, so asv works in a scratch folder.
speed-check: $(INSTALLED)
	mkdir -p .asv/check
	cp asv.conf.json .asv/check
	ln -sfn ../../bench .asv/check/bench
	$(BIN)/asv machine --yes
	MGNAM_SPEED_CHECK=1 $(BIN)/asv run --config .asv/check/asv.conf.json \
		--python=same --quick --dry-run --show-stderr $(ARGS)

publish: $(INSTALLED)
	$(BIN)/python -m publish $(ARGS)

api: $(INSTALLED)
	$(BIN)/python -m publish.api

install: $(INSTALLED)

$(INSTALLED): pyproject.toml pins.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint pins.txt --editable ".[lattice,rivals,explain,export,cluster,dev]"
	touch $@
