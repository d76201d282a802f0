PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test quick-oracles oracles

demo: $(VENV)/installed
	$(BIN)/pm4 lower pm4/examples/vector_add.json --gpu navi21
	$(BIN)/pm4 decode captures/vector_add/navi21.pm4
	$(BIN)/pm4 check pm4/examples/vector_add.json captures/vector_add/navi21.pm4 --exact --no-facts

# Many tests start pm4 anew. Where Python is told to keep no bytecode, each of them would compile it again.
test: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m compileall -q pm4 tools
	$(BIN)/pytest -q -n auto -m 'not oracle and not newest_driver'

quick-oracles: $(VENV)/installed
	$(BIN)/pytest -q -n auto -m 'oracle and not newest_driver'

oracles: $(VENV)/installed
	$(BIN)/python -m tools.seeding.in_captures navi21
	$(BIN)/python -m tools.seeding.in_traces navi21
	for kind in mesh rays generated raster transfer; do $(BIN)/python -m tools.oracle $$kind 0 100 || exit; done
	$(BIN)/python -m tools.oracle compute 0 1000
	$(BIN)/python -m tools.oracle graphics 0 1000

# Debian splits pip's bootstrap off into python3-venv. Without it, a pip outside the environment will do.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV) || $(PYTHON) -m venv --without-pip $(VENV)
	if [ -x $(BIN)/pip ]; then $(BIN)/pip install -q -e '.[dev]'; \
	else $(PYTHON) -m pip --python $(BIN)/python install -q -e '.[dev]'; fi
	touch $@
