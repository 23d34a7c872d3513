PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint lowest bench accuracy

demo: .venv/core
	$(BIN)/upfix demo

test: .venv/dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(PYTEST_OPTIONS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The demo, and the tests of the parsers and the HTTP client, with the oldest packages that pyproject.toml allows.
lowest: .venv/dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct --editable .
	build/lowest/bin/upfix demo >/dev/null
	$(BIN)/uv pip install --quiet --python build/lowest --constraint constraints.txt pytest hypothesis
	build/lowest/bin/python -m pytest --quiet tests/code tests/test_http_client.py -k 'not model'

bench: .venv/dev
	$(BIN)/python bench/everything.py $(BENCH_OPTIONS)

accuracy: .venv/core
	$(BIN)/python -m accuracy --compilers --clones "$(or $(CLONES),$(error give CLONES=DIR, a folder of OWNER+NAME clones))" $(ACCURACY_OPTIONS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/dev: .venv/core
	$(INSTALL) --editable '.[dev]'
	touch $@
