# Shortcuts for a checkout. Each makes what it needs in .venv. The README has the plain commands.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo lessons test test-slow lint notebooks pages

demo: $(VENV)/.has-core
	$(BIN)/python -m minitransformer demo

# The notebooks in lessons/ are build products, so students work on copies.
lessons: $(VENV)/.has-lessons
	$(BIN)/python -m minitransformer lessons my_lessons
	$(BIN)/python -m jupyterlab my_lessons

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: $(VENV)/.has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(VENV)/.has-core
	$(BIN)/python -m minitransformer.course build

pages: $(VENV)/.has-lessons $(VENV)/.has-pretrained
	$(BIN)/python -m minitransformer.course pages --out site --strict $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

$(VENV)/.has-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	@touch $@
