"""Limits over any scope, obstacles that expire, and an order apart from priority."""

from dataclasses import dataclass
from typing import NamedTuple

import pytest

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.queue.limits import Limit, LocalQueueLimits, Scope, ScopeUsage
from tests.policies.builders import one_queue
from tests.support.rehearsal import pod_set

MAIN = Scope("LocalQueue", "/main")
USER, QUEUE, COHORT = Scope("User", "ada"), Scope("ClusterQueue", "q"), Scope("Cohort", "all")
NESTED = Limit(USER, 2, within=Limit(MAIN, 3, within=Limit(QUEUE, within=Limit(COHORT, caps={"cpu": 8000}))))


def waiting(*pod_sets, **options):
    cluster = one_queue()
    cluster.enqueue("w", "q", *pod_sets, **options)
    return cluster.submitted["w"]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({USER: (1, {}), MAIN: (2, {}), COHORT: (50, {"cpu": 6000})}, None),
        ({USER: (2, {}), MAIN: (3, {})}, "User ada runs at most 2 at a time"),
        ({MAIN: (3, {})}, "LocalQueue main runs at most 3 at a time"),
        ({COHORT: (1, {"cpu": 6001})}, "it needs 2 cpu, and Cohort all may hold 8 in all"),
    ],
)
def test_the_innermost_limit_that_is_reached_is_the_obstacle(usage, expected):
    reached = NESTED.check(waiting(cpu=2), lambda scope: ScopeUsage(*usage.get(scope, (0, {}))))
    assert (reached and reached.describe()) == expected


def test_an_outer_limit_refuses_and_trims_too():
    assert NESTED.refusal(waiting(cpu=9)).scope == COHORT
    trimmed = NESTED.trimmed(waiting(pod_set({"cpu": 1}, 6, min_count=1)), lambda _: ScopeUsage(1, {"cpu": 5000}))
    assert trimmed.shape.pod_sets[0].count == 3


def test_a_limit_over_a_cluster_queue_counts_all_its_local_queues():
    cluster = one_queue()
    cluster.scheduler.context.policies.local["/main"] = LocalQueueLimits(MAIN, 5, within=Limit(QUEUE, 1))
    cluster.submit("elsewhere", "q", cpu=1, local_queue="other")
    cluster.submit("w", "q", cpu=1)
    assert [each.describe() for each in cluster.obstacles["w"]] == ["ClusterQueue q runs at most 1 at a time"]
    cluster.finish("elsewhere")
    cluster.settle()
    assert cluster.running.keys() == {"w"}


class Closed(NamedTuple):
    until: float
    reason = WaitReason.HELD_BY_LOCAL_QUEUE


def test_an_obstacle_that_expires_wakes_the_tree_without_any_event():
    cluster = one_queue()

    @dataclass(frozen=True)
    class Opening(Limit):
        def check(self, workload, usage_of):
            return Closed(1060) if cluster.now < 1060 else None

    cluster.scheduler.context.policies.local["/main"] = LocalQueueLimits(MAIN, within=Opening(USER))
    cluster.submit("w", "q", cpu=1)
    assert (cluster.obstacles["w"], cluster.scheduler.next_wake) == ((Closed(1060),), 1060)
    cluster.wait(100)
    assert cluster.started == {"w": 1060}
