PYTHON ?= python3
# Where bytecode is not kept, every test process compiles torch again.
PYTEST = PYTHONDONTWRITEBYTECODE= $(1)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test lint site commands floors browser

# The demo's environment has no extras, which shows that the default model needs no torch.
demo: .venv-demo/installed
	.venv-demo/bin/dissensus demo

test:
	$(MAKE) --jobs 2 browser lint site
	$(call PYTEST,.venv)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports
	.venv/bin/mypy

site: .venv/installed
	.venv/bin/mkdocs build --strict --quiet

commands: .venv/installed
	.venv/bin/python tests/commands_page.py

# The oldest release of each dependency that pyproject.toml allows. The torch extra needs newer ones of
# several, so it is left out, with its tests.
floors: browser
	$(PYTHON) -m venv --clear .venv-floors
	grep -oE '"[A-Za-z_-]+(\[[a-z]+\])?>=[0-9.]+' pyproject.toml | tr -d '"' | sed -E 's/\[.*\]//; s/>=/==/' \
		> .venv-floors/floors.txt
	.venv-floors/bin/pip install --quiet --constraint .venv-floors/floors.txt --editable ".[test]"
	$(call PYTEST,.venv-floors) tests --ignore tests/models/neural

# Pages are tested in the Chromium on PATH. Only root can install one; for anyone else those tests are skipped.
browser:
	@if ! command -v chromium >/dev/null && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium; \
	fi

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@
