PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DEMO_MODEL := HuggingFaceTB/SmolLM2-360M-Instruct
DEMO_QUESTION := A baker made 24 muffins and sold 9 of them. How many muffins are left?

.PHONY: demo test lint

demo: $(VENV)/installed-hf
	$(BIN)/orchestrator solve '$(DEMO_QUESTION)' generator.model=$(DEMO_MODEL)
	@echo
	@echo "Next, ask your own question, and choose by the model's own confidence:"
	@echo "  $(BIN)/orchestrator solve 'What is 15% of 80?' generator.model=$(DEMO_MODEL) strategy=picsar"

# Many tests start processes of their own, and torch's threads are slow when they share cores.
test test-engines: export OMP_NUM_THREADS := 1

test: $(VENV)/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-hf: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[hf]'
	@touch $@

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[hf,litellm,experiments,train,serve,ray,dev]'
	@touch $@ $(VENV)/installed-hf

include engines.mk
