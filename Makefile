# Every target builds what it needs in .venv. See docs/testing.md.
PYTHON ?= python3
SEEDS ?= 20000
ARGS ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -q -n 3 --dist worksteal
ON_REFERENCE := tests/with-reference-cloud $(PYTEST) --cloud=reference

.PHONY: demo test test-exhaustive test-reference test-reference-quick test-install simulate lint
.PHONY: test-engines test-conformance simulate-hosts test-clients test-guests test-tempest constraints
.PHONY: test-browser screenshot
.PHONY: test-peers test-corpus bench test-docs

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(PYTEST) $(ARGS)

test-exhaustive: .venv/installed-dev
	$(PYTEST) --exhaustive -m exhaustive --ignore tests/service/test_engines.py --ignore tests/corpus $(ARGS)

test-reference: .venv/installed-dev
	$(ON_REFERENCE) --exhaustive -m cloud $(ARGS)

test-reference-quick: .venv/installed-dev
	$(ON_REFERENCE) -m "cloud and quick" $(ARGS)

test-corpus: .venv/installed-dev
	$(PYTEST) --exhaustive tests/corpus $(ARGS)

test-browser: .venv/installed-dev
	$(BIN)/pytest -q --browser -m browser tests/web $(ARGS)

screenshot: .venv/installed-dev
	$(BIN)/python -m tests.web.screenshot docs/dashboard.png

test-install: .venv/installed-dev
	tests/check-install

test-conformance: .venv/installed-dev
	tests/with-reference-cloud $(BIN)/python -m tests.conformance --cloud=reference $(ARGS)

test-clients: .venv/installed-dev
	$(BIN)/python -m tests.clients
	$(BIN)/pytest -q --exhaustive tests/clients $(ARGS)

test-docs: .venv/installed-dev
	$(BIN)/python -m tests.clients
	$(PYTEST) --exhaustive tests/docs tests/e2e/test_completion.py $(ARGS)

test-guests: .venv/installed-dev
	$(BIN)/pytest -q --exhaustive tests/guests $(ARGS)

test-engines: .venv/installed-dev
	$(BIN)/pytest -q --exhaustive tests/service/test_engines.py $(ARGS)

test-tempest: .venv/installed-dev
	$(BIN)/python -m tests.tempest $(ARGS)

test-peers: .venv/installed-dev
	$(BIN)/python -m tests.peers $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m tests.clients
	tests/with-reference-cloud --heat $(BIN)/python -m tests.bench $(ARGS)

simulate: .venv/installed-dev
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) $(ARGS)

simulate-hosts: .venv/installed-dev
	$(BIN)/python -m tests.hosts --seeds 10000 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins whatever .venv holds now.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"heatproof needs Python 3.11 or newer; choose one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch .venv/installed $@
