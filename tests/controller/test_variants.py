"""Concurrent admission: the real controller in memory."""

from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.config.settings import Integrations
from pykueue.api.features import Features
from pykueue.api.queues import ClusterQueue
from pykueue.api.validation import validate_cluster_queue
from tests.faults.calm import CONFIGURATION, CalmCluster, template

FLAVORS = ("reserved", "demand", "spot")
MOVING = {"mode": "TryPreferredFlavors"}


def quota(cpus):
    pairs = zip(FLAVORS, cpus, strict=True)
    flavors = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": str(n)}]} for name, n in pairs]
    return {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}


class Pools(CalmCluster):
    """One queue with a flavor for each pool, in order of preference."""

    def __init__(self, cpus, migration=MOVING, config=CONFIGURATION, **spec):
        super().__init__(replace(config, feature_gates={"ConcurrentAdmission": True}))
        for name in FLAVORS:
            self.create("resourceflavors", name, namespace=None, spec={"nodeLabels": {"pool": name}})
        spec |= {"namespaceSelector": {}, "concurrentAdmissionPolicy": {"migration": migration}}
        self.create("clusterqueues", "q", namespace=None, spec=spec | quota(cpus))
        self.create("localqueues", "q", spec={"clusterQueue": "q"})
        self.start()

    def set_quota(self, *cpus):
        self.patch("clusterqueues", "q", {"spec": quota(cpus)})
        self.settle(10)

    def submit(self, name, **more):
        self.job(name, "q", **more)
        self.settle(10)

    def pool(self, job):
        spec = self.get("jobs", job)["spec"]
        return None if spec["suspend"] else spec["template"]["spec"]["nodeSelector"]["pool"]

    def charged(self):
        usage = self.leader.loop.scheduler.counts("q").reserved_usage
        return {pair.flavor: amount // 1000 for pair, amount in usage.items() if amount}

    def parent(self, job):
        return next(w for w in self.caches.workloads.values() if w.metadata.controller.name == job)

    def variants(self):
        return [each for each in self.caches.workloads.values() if state.parent_key(each)]


@pytest.mark.parametrize(
    ("migration", "pools"),
    [
        (MOVING, ["demand", "reserved"]),
        (MOVING | {"constraints": {"lastAcceptableFlavorName": "reserved"}}, ["spot", "reserved"]),
        ({"mode": "RetainFirstAdmission"}, ["spot", "spot"]),
    ],
)
def test_a_job_moves_to_the_better_flavors_that_the_policy_allows(migration, pools):
    with closing(Pools((0, 0, 1), migration)) as cluster:
        cluster.submit("a")
        assert (cluster.pool("a"), cluster.charged()) == ("spot", {"spot": 1})
        for cpus, pool in zip([(0, 1, 1), (1, 1, 1)], pools, strict=True):
            cluster.set_quota(*cpus)
            assert (cluster.pool("a"), cluster.charged()) == (pool, {pool: 1})


def test_with_room_everywhere_each_job_starts_once_on_the_best_flavor_left():
    with closing(Pools((1, 1, 1))) as cluster:
        for name in "abcd":
            cluster.submit(name)
        assert [cluster.pool(name) for name in "abcd"] == [*FLAVORS, None]
        assert cluster.charged() == dict.fromkeys(FLAVORS, 1)
        assert all(cluster.parent(name).status.scheduling_stats is None for name in "abc")


def test_a_statefulset_is_admitted_through_its_variants():
    with closing(
        Pools((0, 1, 1), config=replace(CONFIGURATION, integrations=Integrations(("statefulset",))))
    ) as cluster:
        pod = template(1) | {"metadata": {"annotations": {keys.POD_SUSPENDING_PARENT: "statefulset"}}}
        cluster.create("statefulsets", "s", metadata={"labels": {keys.QUEUE_NAME: "q"}}, spec={"template": pod})
        cluster.settle(10)
        assert (len(cluster.variants()), cluster.charged()) == (3, {"demand": 1})


def test_a_moving_job_keeps_its_old_quota_until_its_pods_are_gone():
    with closing(Pools((0, 0, 1))) as cluster:
        cluster.submit("a")
        cluster.patch("jobs", "a", {"status": {"active": 1}}, "status")
        cluster.set_quota(1, 0, 1)
        assert (cluster.pool("a"), cluster.charged()) == (None, {"reserved": 1, "spot": 1})
        cluster.patch("jobs", "a", {"status": {"active": 0}}, "status")
        cluster.settle(10)
        assert (cluster.pool("a"), cluster.charged()) == ("reserved", {"reserved": 1})


def test_only_one_variant_preempts_and_its_victim_waits_for_every_flavor_again():
    with closing(Pools((1, 0, 1), preemption={"withinClusterQueue": "LowerPriority"})) as cluster:
        cluster.create("workloadpriorityclasses", "high", namespace=None, value=100)
        cluster.submit("a")
        cluster.submit("b")
        cluster.submit("urgent", labels={keys.PRIORITY_CLASS: "high"})
        assert [cluster.pool(name) for name in ("urgent", "a", "b")] == ["reserved", None, "spot"]
        cluster.set_quota(1, 1, 1)
        assert {cluster.pool("a"), cluster.pool("b")} == {"demand", "spot"}


def test_variants_follow_their_parent_when_it_is_deactivated_resumed_and_finished():
    with closing(Pools((0, 0, 1))) as cluster:
        cluster.submit("a")
        name = cluster.parent("a").metadata.name
        for active, pool in ((False, None), (True, "spot")):
            cluster.patch("workloads", name, {"spec": {"active": active}})
            cluster.settle(10)
            assert (cluster.pool("a"), cluster.charged()) == (pool, {"spot": 1} if active else {})
            assert [each.spec.active for each in cluster.variants()] == [active] * 3
        cluster.patch("jobs", "a", {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}, "status")
        cluster.settle(10)
        assert [state.is_finished(each) for each in cluster.variants()] == [True] * 3 and not cluster.charged()


def test_a_time_limit_ends_the_job_and_frees_every_flavor():
    with closing(Pools((0, 0, 1))) as cluster:
        cluster.submit("a", labels={keys.MAX_EXEC_TIME_SECONDS: "30"})
        cluster.settle(30)
        assert (cluster.pool("a"), cluster.charged(), cluster.parent("a").spec.active) == (None, {}, False)


@pytest.mark.parametrize(
    ("migration", "more", "field"),
    [
        (MOVING, {"queueingStrategy": "StrictFIFO"}, "queueingStrategy"),
        (MOVING, {"resourceGroups": []}, "resourceGroups"),
        (MOVING | {"constraints": {"lastAcceptableFlavorName": "other"}}, {}, "lastAcceptableFlavorName"),
        ({"mode": "RetainFirstAdmission", "constraints": {"lastAcceptableFlavorName": "spot"}}, {}, "constraints"),
    ],
)
def test_a_policy_that_cannot_work_is_refused_while_the_gate_is_on(migration, more, field):
    spec = {"concurrentAdmissionPolicy": {"migration": migration}, **quota((1, 1, 1)), **more}
    queue = msgspec.convert({"spec": spec}, ClusterQueue)
    [violation] = validate_cluster_queue(queue, None, Features(concurrent_admission=True))
    assert violation.path.endswith(field) and not validate_cluster_queue(queue)
