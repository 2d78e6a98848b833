PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-quick lint test-intercept test-install test-peers bench constraints

demo: $(VENV)/installed
	$(BIN)/replay demo

# RELEVO_SHARED names a folder of public data sets and local models. Without it, their tests skip.
test: $(VENV)/installed-dev
	$(BIN)/python -m tests.support.models
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The tests that need no network, downloaded model, browser or data set.
test-quick: $(VENV)/installed-dev
	RELEVO_SHARED= $(BIN)/pytest -n 2 --dist loadfile -m 'not (models or installs or browser)' $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry proxy graders replay
	npx --yes oxlint@1.100.0 --deny-warnings replay

# Both listeners under one contract. mitmproxy needs Python 3.12 and pins its own libraries.
test-intercept:
	$(PYTHON) -m venv .venv-intercept
	.venv-intercept/bin/pip install -q -r deploy/requirements.txt -r tests/proxy/server/requirements.txt
	.venv-intercept/bin/pip install -q --no-deps -e .
	.venv-intercept/bin/pytest tests/proxy/server $(ARGS)

# The demo from a built wheel and from a git URL, outside the checkout.
test-install: $(VENV)/installed-dev
	PYTHON=$(PYTHON) BIN=$(BIN) bash .ci/install

# Real promptfoo and Inspect AI run our exports. It needs root, for a network namespace.
test-peers: $(VENV)/installed-dev
	PYTHON=$(PYTHON) BIN=$(BIN) bash .ci/peers

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(VENV)/installed-dev
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip | sed 's/+.*//' > constraints.txt

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev,training]'
	touch $@
