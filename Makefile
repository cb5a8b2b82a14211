PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint lock

demo: $(READY)
	$(BIN)/pykueue demo

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --group dev pyproject.toml -o requirements.txt

$(READY): requirements.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --python .venv -r requirements.txt -e .
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
