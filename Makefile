# Everything is installed into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt
# Sets keep one order from run to run, so that a failing test fails again. Hadoop's tasks have seeds of their own.
test test-cluster test-site: export PYTHONHASHSEED ?= 0

.PHONY: demo install test test-cluster test-site lint docs pins

demo: install
	$(BIN)/alsobought demo

install: .venv/base

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadgroup -m "not cluster and not slow and not site"

test-cluster: .venv/hadoop
	$(BIN)/pytest -n 2 --dist loadgroup -m "cluster or slow" --durations 15

test-site: .venv/hadoop
	$(BIN)/pytest -m site --durations 10

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: install
	$(BIN)/python docs/reference.py

pins: $(BIN)/uv
	$(BIN)/uv export --upgrade --quiet --all-extras --all-groups --no-emit-project --no-hashes --no-annotate --no-header -o constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('Python 3.11+ is needed. Name one, as in: make demo PYTHON=python3.12')"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/base: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing alsobought and Airflow into .venv"
	@$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q include mr_scripts
	@$(BIN)/python -c "from alsobought_mr.kernels import encoding, hashing, layout, pairs, ranking, returns, timelines, votes"
	@touch $@

.venv/dev: .venv/base
	$(INSTALL) --group dev
	@touch $@

.venv/hadoop: .venv/dev
	$(INSTALL) --editable ".[hadoop]" --group cluster
	@touch $@
