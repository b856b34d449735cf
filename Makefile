PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: run demo test lint bench torture

run: .venv/.has-run
	$(BIN)/apicrawler serve $(ARGS)

demo: .venv/.has-run
	$(BIN)/apicrawler demo $(ARGS)

# More workers than cores, since many tests wait. They start many processes, which should find the bytecode cached.
test: .venv/.has-test
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 5 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.has-lint .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

torture: .venv/.has-test
	$(BIN)/python -m torture $(ARGS)

bench: .venv/.has-bench .venv/.has-test .venv/peers/.has-peers
	$(BIN)/python -m benchmarks $(ARGS)

# The other crawlers get the versions of libraries that they ask for, not ours.
.venv/peers/.has-peers: benchmarks/peers/requirements.txt | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
