"""Budgets and limits for each user in the real controller and its webhooks, on a virtual clock."""

import asyncio

import pytest

from pykueue.api import keys
from pykueue.api.access import Caller
from pykueue.api.explanation import Subject
from pykueue.api.resources import JOB, POD
from pykueue.cli._explanation import lines
from pykueue.controller.caches import Caches
from pykueue.controller.explain.service import ExplainService
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.node_cache import NodeCache
from pykueue.controller.ownership import Ownership
from pykueue.controller.request_cache import DeviceCache
from pykueue.controller.webhooks.review import Review
from pykueue.controller.webhooks.server import reviewers
from pykueue.install.webhooks import path_of
from pykueue.jobs.pods.pod import PLAIN_POD
from tests.faults.calm import NAMESPACE, template
from tests.faults.loop import EPOCH


@pytest.fixture
def cluster(calm):
    calm.queue("q", 2)
    calm.start()
    return calm


def clock_of(calm):
    return lambda: EPOCH + calm.loop.now


def job_of(name, cpu=1, queue="q", **metadata):
    """A job's user is the first letter of its name."""
    metadata = {"name": name, "namespace": NAMESPACE, "labels": {keys.QUEUE_NAME: queue}, **metadata}
    return {"metadata": metadata, "spec": {"suspend": True, "parallelism": 1, "template": template(cpu)}}


def submit(calm, name, cpu=1):
    calm.server.create("user", "jobs", job_of(name, cpu, annotations={keys.SUBMITTER: name[0]}))
    calm.settle(1)


def running(calm):
    return {each["metadata"]["name"] for each in calm.server.objects["jobs"].values() if not each["spec"]["suspend"]}


def add_budget(calm, **spec):
    calm.create("budgets", "b", namespace=None, spec={"scope": {"clusterQueue": "q"}, "resource": "cpu", **spec})
    calm.settle()


def status(calm):
    return calm.get("budgets", "b")["status"]


def test_a_budget_counts_earlier_use_and_the_time_without_a_controller(cluster):
    submit(cluster, "a1")
    cluster.settle(1800)
    add_budget(cluster, hours="1")
    assert float(status(cluster)["spent"]) == pytest.approx(0.5, abs=0.01)
    assert float(status(cluster)["left"]) == pytest.approx(0.5, abs=0.01)
    assert status(cluster)["runsOutOn"] == status(cluster)["updatedAt"][:10]
    cluster.stop()
    cluster.settle(1900)
    submit(cluster, "a2")
    cluster.start()
    assert (running(cluster), status(cluster)["left"]) == ({"a1"}, "0")
    assert cluster.condition("budgets", "b", "Spent")["reason"] == "BudgetSpent"
    cluster.patch("budgets", "b", {"spec": {"hours": "2"}})
    cluster.settle(1)
    assert running(cluster) == {"a1", "a2"}


def test_a_spent_budget_evicts_and_its_status_is_written_sparingly(cluster):
    add_budget(cluster, hours="0.5", whenSpent="Evict")
    submit(cluster, "a1", 2)
    cluster.settle(895)
    assert running(cluster) == {"a1"}
    cluster.settle(30)
    (workload,) = cluster.server.objects["workloads"].values()
    reasons = {each["type"]: each["reason"] for each in workload["status"]["conditions"]}
    assert (running(cluster), reasons["Evicted"], reasons["QuotaReserved"]) == (set(), "BudgetSpent", "HeldByBudget")
    assert float(status(cluster)["spent"]) == pytest.approx(0.5, abs=0.003)
    writes = len(cluster.server.history["budgets"])
    cluster.settle(300)
    assert len(cluster.server.history["budgets"]) == writes < 200


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"scope": {"cohort": "none"}}, "ScopeDoesNotExist"),
        ({"resource": "gpu"}, "ResourceNotCovered"),
        ({"hours": -1}, "Invalid"),
        ({"scope": {"user": "ann"}}, "Applied"),
    ],
)
def test_a_budget_says_whether_it_applies(cluster, spec, reason):
    add_budget(cluster, **{"hours": 1} | spec)
    assert cluster.condition("budgets", "b", "Active")["reason"] == reason


def test_the_order_among_users_survives_a_restart(cluster):
    cluster.create("localqueuepolicies", "q", spec={"perUser": {"order": "RecentUsage"}})
    submit(cluster, "a1", 2)
    cluster.settle(600)
    cluster.delete("jobs", "a1")
    cluster.settle()
    cluster.stop()
    submit(cluster, "a2", 2)
    submit(cluster, "b1", 2)
    cluster.patch("clusterqueues", "q", {"spec": {"stopPolicy": "Hold"}})
    cluster.start()
    cluster.patch("clusterqueues", "q", {"spec": {"stopPolicy": "None"}})
    cluster.settle()
    assert running(cluster) == {"b1"}


def test_a_follower_tells_a_user_what_is_left(cluster):
    cluster.create("localqueuepolicies", "q", spec={"perUser": {"maxRunning": 1, "maxResources": {"cpu": 4}}})
    cluster.create("clusterqueuepolicies", "q", namespace=None, spec={"perUser": {"maxWaiting": 5}})
    add_budget(cluster, hours=10, scope={"user": "a"})
    for name in ("a1", "a2", "b1"):
        submit(cluster, name)
    cluster.settle(1800)
    cluster.delete("jobs", "a2")
    cluster.settle()
    client, caches, config, clock = cluster.client, cluster.caches, cluster.config, clock_of(cluster)
    nodes = NodeCache(client, caches.topologies)
    loop = SchedulerLoop(caches, DeviceCache(client, config), nodes, config, clock)
    cluster.spawn(nodes.run())
    cluster.run(loop.load())
    service = ExplainService(client, caches, loop, config, (), clock, passive=True)
    answer = cluster.run(service.explain(Subject("lq", "q", NAMESPACE), sees_all=False, user="a"))
    assert [(each.queue, each.limit, each.used, each.most) for each in answer.allowance.limits] == [
        ("LocalQueue q", "maxRunning", "1", "1"),
        ("LocalQueue q", "maxResources", "1", "4"),
        ("ClusterQueue q", "maxWaiting", "0", "5"),
    ]
    assert float(answer.allowance.budgets[0].available) == pytest.approx(9.5, abs=0.01)
    assert any("b (User a): 9.49" in line and "never renews" in line for line in lines(answer))
    assert not cluster.run(service.explain(Subject("lq", "q", NAMESPACE), sees_all=False, user="b")).allowance.budgets


class Door:
    """The webhooks of one replica, in front of the in-memory server."""

    def __init__(self, calm, *more_kinds):
        self._calm, caches = calm, Caches(calm.client, [*calm.caches.jobs, *more_kinds])
        self._hooks = reviewers(caches, Ownership(calm.client, caches, calm.config), clock_of(calm))
        calm.spawn(caches.run())
        calm.settle()

    async def create(self, body, resource=JOB, *, stored=True, dry_run=False):
        """The refusal, if any."""
        review = Review(NAMESPACE, body, None, Caller(body["metadata"]["name"][0]), dry_run=dry_run)
        answer = await self._hooks[path_of("mutate", resource)](review)
        if stored and not (answer.forbidden or dry_run):
            await asyncio.sleep(0.01)
            self._calm.server.create("user", resource.plural, answer.changed)
        return answer.forbidden

    def burst(self, bodies, resource=JOB, **options):
        """How many were let in."""

        async def all_at_once():
            return await asyncio.gather(*(self.create(each, resource, **options) for each in bodies))

        return self._calm.run(all_at_once()).count("")

    def move(self, name, queue):
        old = self._calm.get("jobs", name)
        new = old | {"metadata": old["metadata"] | {"labels": {keys.QUEUE_NAME: queue}}}
        return self._calm.run(self._hooks[path_of("validate", JOB)](Review(NAMESPACE, new, old))).forbidden


def test_jobs_that_start_at_once_do_not_count_as_waiting(cluster):
    per_user = {"maxWaiting": 2, "overrides": [{"name": "b", "maxWaiting": 3}]}
    cluster.create("clusterqueuepolicies", "q", namespace=None, spec={"perUser": per_user})
    cluster.create("localqueues", "other", spec={"clusterQueue": "q"})
    door = Door(cluster)
    assert door.burst(job_of(f"a{n}", queue=["q", "other"][n % 2]) for n in range(9)) == 2 + 2
    assert door.burst(job_of(f"b{n}") for n in range(9)) == 3
    cluster.delete("jobs", next(name for name in ("a0", "a1") if name in running(cluster)))
    cluster.settle()
    assert door.burst(job_of(f"a-more{n}") for n in range(3)) == 1


def test_a_job_counts_before_it_has_a_workload_but_not_if_it_was_never_stored(calm):
    calm.queue("q", 0)
    calm.queue("free", 0)
    calm.create("localqueuepolicies", "q", spec={"perUser": {"maxWaiting": 1}})
    one, other = Door(calm), Door(calm)
    assert one.burst([job_of("a0")], dry_run=True) == one.burst([job_of("a1")], stored=False) == 1
    calm.settle(11)
    assert (one.burst([job_of("a2")]), one.burst([job_of("a3", queue="free")])) == (1, 1)
    calm.settle(1)
    assert other.burst([job_of("a4")]) == 0
    assert "already has 1 job waiting in LocalQueue q" in other.move("a3", "q")


def test_a_pod_group_counts_as_one_job(cluster):
    cluster.create("localqueuepolicies", "q", spec={"perUser": {"maxWaiting": 1}})

    def pods(group):
        annotations = {keys.POD_GROUP_NAME: group, keys.POD_GROUP_TOTAL_COUNT: "3"}
        return [job_of(f"{group}-{n}", annotations=annotations) | template(5) for n in range(3)]

    door = Door(cluster, PLAIN_POD)
    assert (door.burst(pods("a1"), POD), door.burst(pods("a2"), POD)) == (3, 0)
