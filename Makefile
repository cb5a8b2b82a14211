PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
READY := .venv/ready

SUITES ?= jobs lifecycle lifecycle-blocked edges configured validation reports reports-fair random-quota
LOADS ?= burst handover
KUBE_BIN ?= $$($(BIN)/python -c 'from pykueue.local.binaries import ensure_binaries; print(ensure_binaries())' | tail -n 1)
CONTROLLER := --controller 'exec $(BIN)/pykueue controller --config "$$KUEUE_CONFIG" --install'
KUBERNETES ?= $$($(BIN)/python -c 'from pykueue.deploy.support import policy; print(*policy().releases[0].kubernetes)')
E2E ?= tests/controller/test_end_to_end.py tests/controller/test_queueing.py tests/pods tests/topology
# Only from the command line, so that no stray variable points the tests at a real cluster.
CLUSTER :=
IMAGE :=
BINARIES :=

.PHONY: demo test e2e generate lint conformance load compiled lock

demo: $(READY)
	$(BIN)/pykueue demo

# Cluster tests take longest but mostly wait, so the others run in their pauses, and report last.
# GOGC saves a fifth of the CPU time that a control plane takes to start.
test: compiled
	nice $(BIN)/pytest -m "not cluster" > .venv/pure-tests.log 2>&1 & pure=$$!; \
	GOGC=400 $(BIN)/pytest -m cluster; status=$$?; \
	wait $$pure || status=1; cat .venv/pure-tests.log; exit $$status

# With CLUSTER, a kubeconfig: on that cluster, into which IMAGE is installed if given.
# Otherwise on local control planes, with the controller installed from the manifests and holding only their
# ServiceAccount: from the folder BINARIES, or else of each tested Kubernetes.
e2e: compiled
ifdef CLUSTER
	$(BIN)/pytest tests/e2e --given-cluster="$(CLUSTER)" $(if $(IMAGE),--image="$(IMAGE)") $(FLAGS)
else ifdef BINARIES
	PYKUEUE_KUBERNETES="$(abspath $(BINARIES))" $(BIN)/pytest --deployed -m cluster $(E2E) $(FLAGS)
else
	set -e; for minor in $(KUBERNETES); do \
		echo "Kubernetes $$minor"; PYKUEUE_KUBERNETES=$$minor $(BIN)/pytest --deployed -m cluster $(E2E) $(FLAGS); \
	done
endif

generate: $(READY)
	$(BIN)/python -m tools.generate
	$(BIN)/python -m tools.contract

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

conformance: $(READY)
	KUBE_BIN="$(KUBE_BIN)" $(BIN)/python conformance/check.py $(SUITES:%=conformance/suites/%.yaml) $(CONTROLLER) $(FLAGS)

load: $(READY)
	KUBE_BIN="$(KUBE_BIN)" $(BIN)/python conformance/load.py $(LOADS) $(CONTROLLER) $(FLAGS)

# Tests start many controllers, and where Python may not write bytecode each would compile its imports again.
compiled: $(READY)
	$(BIN)/python -m compileall -q src

lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --all-extras --group dev pyproject.toml -o requirements.txt

$(READY): requirements.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements.txt -e .
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
