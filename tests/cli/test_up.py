"""`pykueue up` and the examples, used as their comments tell a newcomer to."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import aiohttp
import psutil
import pytest

from tests.support.cluster import eventually

pytestmark = pytest.mark.cluster

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def welcome():
    command = [sys.executable, "-m", "pykueue", "up", "--config", EXAMPLES / "configuration.yaml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        try:
            text = ""
            while "Ctrl-C" not in text:
                text += next(up.stdout)
            servers = psutil.Process(up.pid).children(recursive=True)
            yield text
        finally:
            up.send_signal(signal.SIGTERM)
    assert up.returncode == 0
    assert not any(server.is_running() for server in servers)


@pytest.fixture
def shell(welcome, tmp_path):
    def run(command):
        script = "\n".join([*re.findall(r"export .*", welcome), f"export KUBECACHEDIR='{tmp_path}'", command])
        return subprocess.check_output(["sh", "-ec", script], cwd=EXAMPLES.parent, text=True)

    return run


def finished_workload(shell, job):
    shell(f"kubectl wait job/{job} --for=condition=Complete --timeout=120s")
    workloads = json.loads(shell("kubectl get kwl --output=json"))["items"]
    [workload] = [w for w in workloads if w["metadata"]["ownerReferences"][0]["name"] == job]
    return workload["status"]


def test_the_suggested_job_and_the_first_example(welcome, shell):
    shell(re.search(r"kubectl create job hello .*", welcome)[0])
    shell("kubectl apply -f examples/first-job.yaml")
    for job in ("first-job", "hello"):
        assert finished_workload(shell, job)["admission"]["clusterQueue"] == "default"


async def test_the_dashboard_shows_the_default_queue(welcome):
    address = re.search(r"http://127\.0\.0\.1:\S+", welcome)[0]

    async def shows_it():
        async with aiohttp.request("GET", f"{address}api/clusterqueues") as answer:  # 503 until it has listed them
            return answer.ok and "default" in [queue["key"] for queue in await answer.json()]

    await eventually(shows_it)


def test_it_serves_v1beta1_and_has_the_shipped_roles(shell):
    queue = "{apiVersion: kueue.x-k8s.io/v1beta1, kind: ClusterQueue, metadata: {name: old}, spec: {cohort: lab}}"
    shell(f"echo '---\n{queue}' | kubectl apply -f -")
    assert shell("kubectl get clusterqueue old -o 'jsonpath={.spec.cohortName}'") == "lab"
    shell("kubectl create rolebinding ana --clusterrole kueue-batch-user-role --user ana")
    shell("kubectl wait clusterrole/kueue-batch-user-role --for='jsonpath={.rules[0].verbs}'")


def test_two_teams(shell):
    shell("kubectl apply -f examples/two-teams.yaml")
    shell("kubectl wait clusterqueue/team-a --for='jsonpath={.status.flavorsUsage[0].resources[0].borrowed}=2'")
    for job, queue in (("borrower", "team-a"), ("lender", "team-b")):
        assert finished_workload(shell, job)["admission"]["clusterQueue"] == queue


def test_priorities(shell):
    shell("kubectl apply -f examples/priorities.yaml")
    shell("kubectl wait job/routine --for='jsonpath={.spec.suspend}=false'")
    shell("kubectl apply -f examples/urgent-job.yaml")
    assert "schedulingStats" not in finished_workload(shell, "urgent")
    [eviction] = finished_workload(shell, "routine")["schedulingStats"]["evictions"]
    assert (eviction["reason"], eviction["count"]) == ("Preempted", 1)


def test_gentle_preemption(shell):
    shell("kubectl apply -f examples/gentle-preemption.yaml")
    shell("kubectl wait job/sweep --for='jsonpath={.status.ready}=6'")
    shell("kubectl apply -f examples/deadline-job.yaml")
    finished_workload(shell, "deadline")
    shell("kubectl wait job/sweep --for='jsonpath={.status.ready}=6'")
    assert shell("kubectl get job sweep -o 'jsonpath={.spec.parallelism}/{.status.failed}'") == "6/"
    assert "cut to 2 pods" in shell("kubectl events --for job/sweep")
    shell("kubectl delete job sweep")


def test_partial_admission(shell):
    shell("kubectl apply -f examples/partial-admission.yaml")
    assert finished_workload(shell, "flexible")["admission"]["podSetAssignments"][0]["count"] == 3


def test_sharing_between_teams(shell):
    page = (EXAMPLES.parent / "docs/queueing.md").read_text()
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    output = shell(f'pykueue() {{ "{sys.executable}" -m pykueue "$@"; }}\n{commands}')
    assert "job/pretrain is waiting" in output
    assert re.search(r"Evicted .*finetune", output)
