import math
import shutil
import subprocess

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from pykueue.api import keys
from pykueue.api.meta import Resource
from pykueue.api.metrics import METRICS
from tests.support.cluster import Tenant, eventually

pytestmark = pytest.mark.cluster

CONFIGURATION = {
    "metrics": {
        "enableClusterQueueResources": True,
        "localQueueMetrics": {
            "enable": True,
            "localQueueSelector": {"matchExpressions": [{"key": "quiet", "operator": "DoesNotExist"}]},
        },
    },
    "fairSharing": {"preemptionStrategies": ["LessThanInitialShare"]},
}
ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts", namespaced=True)
ROLE = Resource("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", namespaced=False)
BINDING = Resource("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)


class Scraper:
    def __init__(self, controller, token):
        self._url, self._token = f"https://127.0.0.1:{controller.metrics_port}/metrics", token

    async def get(self):
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        async with aiohttp.ClientSession() as session, session.get(self._url, headers=headers, ssl=False) as response:
            return response.status, await response.text()

    async def values(self, **having):
        """The samples with these labels, by their name and the values of their other labels."""
        status, text = await self.get()
        assert status == 200
        hidden = {*having, "replica_role"}
        return {
            " ".join(
                [
                    sample.name.removeprefix("kueue_"),
                    *(value for key, value in sorted(sample.labels.items()) if key not in hidden and value),
                ]
            ): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if having.items() <= sample.labels.items()
        }

    async def shows(self, expected, **having):
        async def read():
            found = await self.values(**having)
            return {key: found.get(key) for key in expected}

        await eventually(read, expected)


async def token_of(plane, client, name, *, reads):
    await client.create(ACCOUNT, {"metadata": {"name": name, "namespace": "default"}})
    if reads:
        await client.create(
            ROLE, {"metadata": {"name": name}, "rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]}
        )
        role = {"apiGroup": ROLE.group, "kind": ROLE.kind, "name": name}
        subject = {"kind": ACCOUNT.kind, "name": name, "namespace": "default"}
        await client.create(BINDING, {"metadata": {"name": name}, "roleRef": role, "subjects": [subject]})
    command = [plane.binary("kubectl"), "--kubeconfig", plane.admin_kubeconfig, "create", "token", name]
    return run(command).stdout.strip()


def run(command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


@pytest.fixture
async def scraper(plane, client, controller):
    return Scraper(controller, await token_of(plane, client, Tenant(client).name, reads=True))


async def test_only_those_who_may_get_the_path_see_metrics(plane, client, controller):
    unbound = await token_of(plane, client, "unbound", reads=False)
    answers = [await Scraper(controller, token).get() for token in (None, "made-up", unbound)]
    assert [status for status, _ in answers] == [401, 401, 403]
    assert not any("kueue_" in text for _, text in answers)


async def test_the_life_of_a_queue(client, controller, scraper):
    tenant = Tenant(client)
    name, cohort, root = tenant.name, f"{tenant.name}-cohort", f"{tenant.name}-root"
    spare = [
        {
            "coveredResources": ["cpu"],
            "flavors": [{"name": name, "resources": [{"name": "cpu", "nominalQuota": "1500m"}]}],
        }
    ]
    await tenant.create("Cohort", cohort, spec={"parentName": root, "resourceGroups": spare})
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    await tenant.set_up(cpu=4, cohortName=cohort, preemption=preemption)
    await tenant.create("WorkloadPriorityClass", urgent := f"{name}-urgent", value=10)
    await tenant.submit("low", 3)
    await tenant.reaches("Job", "low", "Admitted", "True/Admitted")
    await tenant.submit("huge", 9)
    await tenant.submit("high", 5, labels={keys.PRIORITY_CLASS: urgent})

    await scraper.shows(
        {
            "admitted_workloads_total": 1,
            f"admitted_workloads_total {urgent}": 1,
            f"admission_wait_time_seconds_count {urgent}": 1,
            "evicted_workloads_total Preempted": 1,
            "workload_eviction_latency_seconds_count Preempted": 1,
            "admitted_active_workloads": 1,
            "pending_workloads active": 0,
            "pending_workloads inadmissible": 2,
            "pending_scheduling_hashes inadmissible": 2,
            "unadmitted_workloads NoReservation ExceedsMaxQuota": 1,
            "unadmitted_workloads NoReservation WaitingForQuota": 1,
            "cluster_queue_status active": 1,
            "cluster_queue_status pending": 0,
            f"cluster_queue_info {cohort} {root}": 1,
            f"cluster_queue_nominal_quota {cohort} {name} cpu": 4,
            f"cluster_queue_borrowing_limit {cohort} {name} cpu": math.inf,
            f"cluster_queue_resource_usage {cohort} {name} cpu": 5,
            "cluster_queue_resource_pending cpu": 12,
            f"cluster_queue_weighted_share {cohort}": 182,
        },
        cluster_queue=name,
    )
    await scraper.shows({"preempted_workloads_total InClusterQueue": 1}, preempting_cluster_queue=name)
    await scraper.shows(
        {
            f"cohort_subtree_quota {name} cpu": 5.5,
            f"cohort_subtree_resource_reservations {name} cpu": 5,
            "cohort_subtree_admitted_active_workloads": 1,
            f"cohort_subtree_admitted_workloads_total {urgent}": 1,
        },
        cohort=root,
    )

    await tenant.finish("high")
    await scraper.shows(
        {
            "local_queue_admitted_workloads_total": 2,
            f"local_queue_execution_time_seconds_count {urgent}": 1,
            "local_queue_finished_workloads": 1,
            "local_queue_pending_workloads inadmissible": 1,
            f"local_queue_resource_usage {name} cpu": 3,
            "local_queue_status True": 1,
        },
        namespace=name,
        name="main",
    )
    everything = await scraper.values()
    assert everything["workload_creation_latency_seconds_count Job"] == 3
    assert everything["admission_attempts_total success"] == 3
    assert everything["pykueue_leading"] == 1
    _, text = await scraper.get()
    exported = {line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")}
    assert {each for each in exported if not each.startswith("process_")} <= {metric.name for metric in METRICS}
    if shutil.which("promtool"):
        checked = run(["promtool", "check", "metrics"], text)
        assert (checked.returncode, checked.stderr) == (0, "")

    async def usage_is_counted():
        return f"pykueue_usage_seconds_total {name} {name} cpu admin" in await scraper.values(namespace=name)

    await eventually(usage_is_counted)
    await tenant.patch("LocalQueue", "main", {"metadata": {"labels": {"quiet": "yes"}}})
    await eventually(lambda: scraper.values(namespace=name, name="main"), {})
    await tenant.finish("low")
    await tenant.delete("ClusterQueue", name)
    await eventually(lambda: scraper.values(cluster_queue=name), {})
