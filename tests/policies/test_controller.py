"""Order and gentle preemption in the real controller, on the in-memory server."""

from contextlib import ExitStack, closing
from unittest.mock import AsyncMock

import pytest

from pykueue.api import keys, state
from pykueue.api.clock import as_datetime, as_text
from pykueue.api.explanation import Subject
from pykueue.controller.caches import Caches
from pykueue.controller.explain.service import ExplainService
from pykueue.controller.leader import Leader
from pykueue.jobs.job import timestamp
from pykueue.jobs.registry import enabled_kinds
from tests.faults.calm import NAMESPACE, CalmCluster
from tests.faults.loop import EPOCH
from tests.gates.test_controller import job_body, review, runs, submit, workload_of
from tests.policies.builders import BY_PRIORITY

URGENT = {keys.PRIORITY_CLASS: "urgent"}
ELASTIC = {keys.ELASTIC_JOB: "true", keys.MIN_PARALLELISM: "2"}


class Cluster(CalmCluster):
    """A calm cluster that can restart its controller, and answer questions."""

    def now(self):
        return EPOCH + self.loop.now

    def start(self):
        for task in self._tasks:
            task.cancel()
        self._tasks.clear()
        kinds, loops = enabled_kinds(self.config.integrations, features=self.config.features), []
        self.caches = Caches(self.client, kinds)
        self.watch()
        self.leader = Leader(self.client, self.caches, self.config, self.now)
        self.leader.loaded.connect(loops.append)
        self.spawn(self.leader.run())
        self.settle()
        self.service = ExplainService(self.client, self.caches, loops[0], self.config, kinds, self.now)

    def explain(self, job):
        return self.run(self.service.explain(Subject("Job", job, NAMESPACE), sees_all=True))

    def line(self):
        items = self.run(self.service.pending(Subject("ClusterQueue", "q"), 0, 0)).items
        return [each.metadata.owner_references[0].name for each in items]

    def annotation(self, job, key):
        return self.get("jobs", job)["metadata"].get("annotations", {}).get(key)

    def finish(self, job):
        self.patch("jobs", job, {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}, "status")
        self.settle()

    def slices(self, job):
        """The pods of each unfinished Workload of a job, and whether it holds quota."""
        found = (each for each in self.caches.workloads.values() if each.metadata.controller.name == job)
        return sorted((w.spec.pod_sets[0].count, state.is_reserved(w)) for w in found if not state.is_finished(w))


@pytest.fixture
def start(monkeypatch):
    async def at_once(_, work):
        return work()

    def start(**policy):
        cluster = stack.enter_context(closing(Cluster()))
        cluster.queue("q", 4, preemption=BY_PRIORITY)
        cluster.create("workloadpriorityclasses", "urgent", namespace=None, value=25)
        cluster.create("clusterqueuepolicies", "q", namespace=None, spec=policy)
        cluster.start()
        return cluster

    monkeypatch.setattr("pykueue.controller.explain.sharing.Slices.run", at_once)  # the virtual loop has no threads
    monkeypatch.setattr("pykueue.controller.explain.sharing.Slices.pause", lambda _: None)
    monkeypatch.setattr("pykueue.controller.explain.sharing.Slices.read", lambda _, live: live())
    with ExitStack() as stack:
        yield start


def limit(seconds, **labels):
    return {keys.MAX_EXEC_TIME_SECONDS: str(seconds), **labels}


def test_aging_shows_in_positions_and_writes_nothing(start):
    cluster = start(aging={"priorityPerHour": 3600})
    submit(cluster, "running", 4, labels=URGENT)
    old = submit(cluster, "old", 4)
    cluster.settle(30)
    submit(cluster, "new", 4, labels=URGENT)
    assert cluster.line() == ["old", "new"] and workload_of(cluster, "old") == old
    cluster.start()
    assert cluster.line() == ["old", "new"] and cluster.explain("new").position.in_cluster_queue == 1


def test_predictions_and_deadlines_survive_a_restart(start):
    cluster = start(order={"by": "SmallestFirst", "overdueAfterSeconds": 100}, prediction={})
    ann = {keys.SUBMITTER: "ann"}
    submit(cluster, "past", 4, labels=limit(1000), annotations=ann)
    cluster.finish("past")
    submit(cluster, "running", 4, labels=limit(9000))
    submit(cluster, "honest", 4, labels=limit(500))
    submit(cluster, "overstated", 4, labels=limit(2000), annotations=ann)
    for _ in range(2):
        assert cluster.line() == ["overstated", "honest"]
        first, second = (cluster.explain(each).estimated_start for each in ("honest", "overstated"))
        assert (second - first).total_seconds() == 500  # by then both are overdue
        cluster.start()
    cluster.settle(100)
    assert cluster.line() == ["honest", "overstated"]


@pytest.mark.parametrize(
    ("text", "victim"), [(None, "old"), ("yesterday", "new"), ("9999-12-31T23:59:59-23:00", "new")]
)
def test_a_job_reports_its_checkpoint(start, text, victim):
    cluster = start(preemption={"victimOrder": "LeastWorkLost"})
    submit(cluster, "old", 2)
    submit(cluster, "new", 2)
    saved = {keys.CHECKPOINTED_AT: text or timestamp(as_datetime(cluster.now()))}
    cluster.patch("jobs", "old", {"metadata": {"annotations": saved}})
    cluster.settle()
    submit(cluster, "urgent", 2, labels=URGENT)
    assert [name for name in ("old", "new", "urgent") if not runs(cluster, name)] == [victim]


def test_a_notice_reaches_the_job_and_both_explanations_and_survives_a_restart(start):
    cluster = start(preemption={"noticeSeconds": 100})
    submit(cluster, "victim", 4)
    submit(cluster, "urgent", 4, labels=URGENT)
    until = cluster.annotation("victim", keys.PREEMPT_AT)
    for _ in range(2):
        cluster.settle(30)
        assert runs(cluster, "victim") and f"notice until {until}" in cluster.explain("victim").summary
        waiting = cluster.explain("urgent")
        assert until in waiting.summary and timestamp(waiting.estimated_start) == until
        cluster.start()
    cluster.settle(20)
    assert runs(cluster, "urgent") and not runs(cluster, "victim")
    assert cluster.annotation("victim", keys.PREEMPT_AT) is None


def test_a_job_learns_that_its_notice_is_withdrawn(start):
    cluster = start(preemption={"noticeSeconds": 100})
    submit(cluster, "victim", 4)
    submit(cluster, "urgent", 4, labels=URGENT)
    cluster.delete("jobs", "urgent")
    cluster.settle()
    assert cluster.annotation("victim", keys.PREEMPT_AT) is None
    cluster.settle(200)
    assert runs(cluster, "victim")


def test_growing_is_no_way_out_of_a_notice(start):
    cluster = start(preemption={"noticeSeconds": 100})
    submit(cluster, "victim", 1, annotations=ELASTIC)
    submit(cluster, "urgent", 4, labels=URGENT)
    cluster.settle(50)
    cluster.patch("jobs", "victim", {"spec": {"parallelism": 2, "completions": 2}})
    cluster.settle(50)
    assert runs(cluster, "urgent")


def test_an_elastic_job_shrinks_twice_and_grows_back(start):
    cluster = start(preemption={"shrinkElasticJobs": True})
    submit(cluster, "elastic", 4, annotations=ELASTIC)
    for name, left in (("first", 3), ("second", 2)):
        submit(cluster, name, 1, labels=URGENT)
        assert runs(cluster, name) and runs(cluster, "elastic")
        assert cluster.slices("elastic") == [(left, True), (4, False)]
        cluster.start()
    cluster.finish("first")
    cluster.finish("second")
    assert cluster.slices("elastic") == [(4, True)] and cluster.annotation("elastic", keys.SHRUNK) is None
    submit(cluster, "third", 3, labels=URGENT)
    assert runs(cluster, "third") and not runs(cluster, "elastic")


def test_an_elastic_job_shrinks_for_a_reservation_and_grows_back_at_its_end(start):
    cluster = start(preemption={"shrinkElasticJobs": True})
    submit(cluster, "elastic", 4, annotations=ELASTIC)
    times = {"start": as_text(cluster.now() + 20), "end": as_text(cluster.now() + 200)}
    spec = {"from": {"clusterQueue": "q"}, "resources": {"cpu": 1}, **times}
    cluster.create("reservations", "r", namespace=None, spec=spec)
    cluster.settle(150)
    assert cluster.slices("elastic") == [(3, True), (4, False)] and runs(cluster, "elastic")
    cluster.settle(60)
    assert cluster.slices("elastic") == [(4, True)]


def test_a_job_that_does_not_shrink_is_evicted(start, monkeypatch):
    monkeypatch.setattr("pykueue.controller.jobs.ungating.ElasticUngater.resize", AsyncMock())
    cluster = start(preemption={"shrinkElasticJobs": True})
    submit(cluster, "elastic", 4, annotations=ELASTIC)
    submit(cluster, "urgent", 1, labels=URGENT)
    assert (
        cluster.get("jobs", "elastic")["spec"]["parallelism"] == 3 and "cut to 3" in cluster.explain("elastic").summary
    )
    assert cluster.explain("urgent").remedies[0].text.endswith("to shrink")
    cluster.settle(90)
    assert runs(cluster, "urgent") and not runs(cluster, "elastic")
    assert cluster.get("jobs", "elastic")["spec"]["parallelism"] == 4


@pytest.mark.parametrize("annotations", [ELASTIC | {keys.MIN_PARALLELISM: "0"}, {keys.MIN_PARALLELISM: "2"}])
def test_a_minimum_must_be_a_number_on_an_elastic_job(start, annotations):
    cluster = start()
    assert keys.MIN_PARALLELISM in str(review(cluster, job_body("a", 4, annotations=annotations)).violations)
