SYSTEM_PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
SOURCES := $(shell find stream_hmm -name '*.py')
export DATA

.PHONY: demo demo-kafka test check soak bench models

demo: .venv/.has-core .cache/kernels
	$(BIN)/stream-hmm demo

demo-kafka: .venv/.has-core .cache/kernels
	$(BIN)/python -m scripts.demo_kafka

test: .venv/.has-dev .cache/kernels
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

check: .venv/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/.has-dev .cache/kernels
	$(BIN)/python -m tests.kafka.soak $(SOAK)

bench: .venv/.has-bench .venv-quix/.ready .cache/kernels
	$(BIN)/python -m benchmarks $(ONLY)

models: .venv/.has-encoder .cache/kernels
	$(BIN)/stream-hmm train rumours $(DATA)/rumours/pheme5.jsonl.gz \
		--out stream_hmm/rumours/model.json
	$(BIN)/stream-hmm train configs/rumours-encoder.toml $(DATA)/rumours/pheme5.jsonl.gz \
		--out stream_hmm/rumours/model-encoder.json
	$(BIN)/stream-hmm train configs/lab-studies.toml $(DATA)/search/pathak2024.jsonl.gz \
		$(DATA)/search/lisp.jsonl.gz --out stream_hmm/search/models/default.json

$(BIN)/python:
	$(SYSTEM_PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.$(if $(filter core,$*),,[$*])'
	@touch $@

# Quix Streams needs older versions of pydantic and rich than this package does.
.venv-quix/.ready:
	$(SYSTEM_PYTHON) -m venv .venv-quix
	.venv-quix/bin/python -m pip install --quiet quixstreams==3.28.1 numpy
	@touch $@

# Numba's cache does not notice a change to a function that a kernel takes from another file.
.cache/kernels: $(SOURCES)
	@find stream_hmm -name '*.nb[ic]' -delete
	@$(SYSTEM_PYTHON) -m compileall -q stream_hmm
	@mkdir -p .cache && touch $@
