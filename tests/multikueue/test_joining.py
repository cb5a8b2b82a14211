"""What `cluster join` and `cluster leave` say before they change anything."""

from datetime import timedelta

from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.checks import AdmissionCheck
from pykueue.api.meta import ObjectMeta
from pykueue.api.multikueue import MultiKueueCluster
from pykueue.api.queues import ClusterQueue
from pykueue.clusters import joining
from pykueue.clusters.leaving import LeavePlan
from pykueue.multikueue.health import dispatching_since
from tests.jobs import builders

WORKLOAD = builders.workload(builders.job())
QUEUE_KEY = f"ns/{WORKLOAD.spec.queue_name}"


def test_a_join_warns_of_a_manager_that_goes_by_the_origin_alone():
    def copy(name, origin, **labels):
        return ObjectMeta(name, "ns", labels={keys.MULTIKUEUE_ORIGIN: origin, **labels})

    copies = [copy("a", "old"), copy("b", "new", **{keys.MANAGER_ID: "1"}), copy(WORKLOAD.metadata.name, "ours")]
    [warning] = joining._rivals(copies, [WORKLOAD])
    assert "with the origin old." in warning


def test_a_join_warns_of_jobs_whose_queue_the_worker_lacks():
    assert list(joining._missing_queues([WORKLOAD], {QUEUE_KEY})) == []
    [warning] = joining._missing_queues([WORKLOAD, WORKLOAD], set())
    assert f"lacks: 1 ({QUEUE_KEY})" in warning


def test_every_job_counts_as_earlier_even_if_our_clock_is_behind():
    created = builders.NOON + timedelta(days=36500)
    latest = replace(WORKLOAD, metadata=replace(WORKLOAD.metadata, creation_timestamp=created))
    annotations = joining._attachment({}, [WORKLOAD, latest])["metadata"]["annotations"]
    check = AdmissionCheck(ObjectMeta("c", creation_timestamp=builders.NOON))
    assert dispatching_since(ClusterQueue(ObjectMeta("q", annotations=annotations)), check) >= created.timestamp()
    garbled = ClusterQueue(ObjectMeta("q", annotations={keys.DISPATCHING_SINCE: "soon"}))
    assert dispatching_since(garbled, check) == builders.NOON.timestamp()


def test_a_leave_names_all_that_is_lost():
    def risks(running=(), stranded=(), finished=()):
        return LeavePlan(None, MultiKueueCluster(ObjectMeta("east")), running, [], stranded, finished).risks

    assert risks() == []
    running, stranded, finished = risks([WORKLOAD], [WORKLOAD] * 7, [WORKLOAD])
    assert "cannot be stopped there" in running
    assert ("worker: 7 (" in stranded, "is deactivated" in stranded) == (True, True)
    assert "logs can no longer be read" in finished
