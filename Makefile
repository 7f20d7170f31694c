PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install demo test check format bench interop soak

install: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable . --all-extras --requirement pyproject.toml --group dev
	touch $@

demo: $(READY)
	$(BIN)/broker demo

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto $(ARGS)

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format --quiet .
