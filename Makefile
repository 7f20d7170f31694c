PYTHON ?= python3
BIN := .venv/bin
DEMO := .venv/.demo
READY := .venv/.ready
LOWEST := .cache/lowest
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
# Tests start many processes, and each would otherwise compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test quick test-flat test-lowest check format interop examples bench soak

install: $(READY)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

$(DEMO): pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[demo,speed]'
	touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[all]' --group dev
	touch $@ $(DEMO)

demo: $(DEMO)
	$(BIN)/broker demo $(ARGS)

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto $(ARGS)

quick: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto -m "not slow" $(ARGS)

check: $(READY)
	$(BIN)/ruff check --output-format concise .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/broker schemas schemas
	$(BIN)/python docs/generate.py

# FastAPI used to flatten included routers, and those releases are still in use.
test-flat: $(READY)
	test -d .cache/flat || $(BIN)/uv pip install --quiet --python $(BIN)/python --target .cache/flat --no-deps fastapi==0.116.2 starlette==0.48.0
	PYTHONPATH=.cache/flat $(BIN)/pytest --quiet tests/product tests/gate/test_rules.py

# The core's tests, with each direct dependency at the floor that pyproject.toml gives it.
# The three files that are left out need further packages. The last two lines try typer and uvicorn.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[demo,jwt,speed]' --group test
	$(LOWEST)/bin/pytest --quiet --numprocesses auto -m "not slow" \
		--ignore tests/tools/test_rankers.py --ignore tests/tools/test_route_ranking.py --ignore tests/openapi/test_real_documents.py \
		$(addprefix tests/,config gate identity mcp openapi product store tools)
	$(LOWEST)/bin/pytest --quiet tests/cli/test_own_app.py
	$(LOWEST)/bin/broker --help >/dev/null

# Real clients and servers from npm, and the installed package.
interop: $(READY)
	$(BIN)/pytest --quiet interop $(ARGS)

# Products from PyPI, each in an environment of its own.
examples: $(READY)
	examples/run $(ARGS)

bench: $(READY) .cache/released .cache/fastmcp .cache/fastapi-mcp
	$(BIN)/python -m benchmarks.peers $(ARGS)
	$(BIN)/python -m benchmarks.sidecar $(ARGS)

# Needs Linux, nginx and PostgreSQL's programs; see docs/deploying.md.
soak: $(READY)
	$(BIN)/python -m benchmarks.soak $(ARGS)

# Each peer has an environment of its own, with the same FastAPI and uvicorn as ours. One is our own last release.
.cache/released: PEER := 'tool-broker @ git+file://$(CURDIR)@659c58f164f9c83af7eeaaffd82509ed9c07c0de' --constraint constraints.txt
.cache/fastmcp: PEER := fastmcp==4.2.12
.cache/fastapi-mcp: PEER := fastapi-mcp==0.4.0 'mcp<2'
.cache/released .cache/fastmcp .cache/fastapi-mcp: | $(READY)
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python $(PEER) $$(grep -oE '^(fastapi|starlette|uvicorn|uvloop|httptools)==[^ ]+' constraints.txt) || { rm -r $@; false; }
