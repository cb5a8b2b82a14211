"""The worked example on a real API server. The test plays the part of the Simulation's operator."""

import json
import subprocess
import time

import pytest
import yaml

from pykueue.local import ControllerProcess, ControlPlane
from tests.jobs.kinds.samples import EXAMPLE

pytestmark = pytest.mark.cluster

QUEUES = """
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: a}, spec: {nodeLabels: {pool: a}}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: all}
spec:
  namespaceSelector: {}
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: a, resources: [{name: cpu, nominalQuota: 4}]}]}]
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: all}}
"""
SIMULATION = (EXAMPLE / "simulation.yaml").read_text()


@pytest.fixture
def plane():
    with ControlPlane() as plane:  # not the shared one, since the controller installs webhooks
        yield plane


@pytest.fixture
def kubectl(plane, tmp_path):
    def run(*arguments, stdin=None, refused=False):
        command = [plane.binary("kubectl"), f"--kubeconfig={plane.admin_kubeconfig}", f"--cache-dir={tmp_path}"]
        result = subprocess.run([*command, *arguments], input=stdin, capture_output=True, text=True, check=False)
        assert bool(result.returncode) == refused, result.stderr
        return result.stderr if refused else result.stdout

    return run


def test_the_example(plane, kubectl):
    def spec_once(paused):
        kubectl("wait", "simulation/tides", f"--for=jsonpath={{.spec.paused}}={paused}", "--timeout=60s")
        return json.loads(kubectl("get", "simulation/tides", "--output=json"))["spec"]

    def patch(name, change, *flags):
        kubectl("patch", name, "--type=merge", f"--patch={json.dumps(change)}", *flags)

    with ControllerProcess(plane, job_kinds=[EXAMPLE / "job-kind.yaml"]) as controller:
        kubectl("apply", "--filename=-", stdin=QUEUES)
        time.sleep(1)  # the controller looks for the kind several times meanwhile
        kubectl("apply", f"--filename={EXAMPLE / 'crd.yaml'}")
        kubectl("wait", "crd/simulations.example.com", "--for=condition=Established")

        broken = SIMULATION.replace("solvers: 2", "solvers: two")
        assert "spec.regions[0].solvers" in kubectl("create", "--filename=-", stdin=broken, refused=True)

        assert yaml.safe_load(kubectl("create", "--filename=-", "--output=yaml", stdin=SIMULATION))["spec"]["paused"]
        assert spec_once("false")["regions"][0]["template"]["spec"]["nodeSelector"] == {"pool": "a"}
        workload = kubectl("get", "workloads", "--output=name").strip()
        usage = "--output=jsonpath={.status.admission.podSetAssignments[*].resourceUsage.cpu}"
        assert kubectl("get", workload, usage) == "500m 2"

        patch(workload, {"spec": {"active": False}})
        assert spec_once("true") == yaml.safe_load(SIMULATION)["spec"] | {"paused": True}
        patch(workload, {"spec": {"active": True}})
        spec_once("false")

        patch("simulation/tides", {"status": {"phase": "Converged", "summary": "In 12 steps"}}, "--subresource=status")
        kubectl("wait", workload, "--for=condition=Finished", "--timeout=60s")
        finished = '--output=jsonpath={.status.conditions[?(@.type=="Finished")].message}'
        assert kubectl("get", workload, finished) == "In 12 steps"

        lines = [line for line in controller.log.read_text().splitlines() if "example.com" in line]
        assert [json.loads(line)["message"] for line in lines] == [
            "Simulation (example.com/v1) is not served, and is skipped until it is",
            "Simulation (example.com/v1) is served now",
        ]
