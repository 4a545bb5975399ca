SYSTEM_PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
export DATA

.PHONY: demo demo-kafka test check soak bench models

demo: .venv/.has-core
	$(BIN)/stream-hmm demo

demo-kafka: .venv/.has-core
	$(BIN)/python -m scripts.demo_kafka

test: .venv/.has-dev
	$(BIN)/pytest

check: .venv/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(SYSTEM_PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.$(if $(filter core,$*),,[$*])'
	@touch $@
