# CONTRIBUTING.md describes these targets.
PYTHON ?= python3
BIN := .venv/bin
CLUSTER := $(PYTHON) -m tests.cluster
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint crds bench constraints dev tools model-server cluster-up cluster-down

# One of the example's two candidates is blocked, so the run must exit 1. Python also exits 1 when it
# cannot start the program, which `validate` rules out.
demo: .venv/.installed
	$(BIN)/evalops validate examples/refund-agent
	$(BIN)/evalops run examples/refund-agent; test $$? -eq 1

# What cannot be installed here is left to the tests that need it: they skip with the reason, or fail if CI=true.
test: lint
	-$(MAKE) --no-print-directory --keep-going --jobs 2 tools model-server
	PATH="$(CURDIR)/$(BIN):$$($(CLUSTER) path)" $(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

crds: .venv/.installed
	$(BIN)/evalops crds --output crds
	$(BIN)/python docs/generate_reference.py

bench: dev
	$(BIN)/python -m benchmarks $(ARGS)

# Keeps the pins that still fit; ARGS=--upgrade moves them all.
constraints: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make constraints' --output-file constraints.txt $(ARGS)

cluster-up:
	$(CLUSTER) up

cluster-down:
	$(CLUSTER) down

tools:
	$(CLUSTER) install

model-server: dev
	$(BIN)/python -m tests.model_server

dev: .venv/.installed-dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed
