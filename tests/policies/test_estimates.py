"""A time with its assumptions, unknown with the reason, or never."""

import pytest
from msgspec.structs import replace

from pykueue.explain.estimates import Never, Unknown, estimate
from pykueue.scheduler import WaitReason
from tests.policies.builders import BY_PRIORITY, one_queue, outcome


def estimate_for(cluster, name, **options):
    return outcome(estimate(cluster.scheduler, cluster.submitted[name], cluster.now, **options))


def test_it_starts_after_those_ahead_and_the_scheduler_is_left_alone():
    cluster = one_queue(4)
    cluster.submit("service", "q", cpu=1)
    for name in ("running", "ahead", "mine"):
        cluster.submit(name, "q", cpu=3, limit=100)
    answer = estimate_for(cluster, "mine")
    assert answer.at == 1200
    assert "Those without a time limit keep running" in answer.assumptions
    assert (cluster.decide(), cluster.scheduler.counts("q").pending) == ([], 2)
    unsubmitted = replace(cluster.submitted["mine"], key="new", uid="new")
    assert outcome(estimate(cluster.scheduler, unsubmitted, cluster.now)).at == 1300


def test_a_preempted_workload_comes_back_ahead_of_it():
    cluster = one_queue(1, preemption=BY_PRIORITY)
    cluster.policy("q", minimumRunTime={"withinClusterQueueSeconds": 30})
    for name, priority in [("victim", 0), ("mine", 0), ("urgent", 1)]:
        cluster.submit(name, "q", cpu=1, priority=priority, limit=100)
    assert [estimate_for(cluster, name).at for name in ("urgent", "mine")] == [1030, 1200]


@pytest.mark.parametrize(("first", "reason"), [(4, "no time limit"), (5, "behind a Workload that cannot start")])
def test_unknown_says_why(first, reason):
    cluster = one_queue(4, queueingStrategy="StrictFIFO")
    cluster.submit("first", "q", cpu=first)
    cluster.submit("mine", "q", cpu=1)
    assert reason in estimate_for(cluster, "mine").reason


@pytest.mark.parametrize(
    ("cpu", "limit", "reason"), [(5, 1, WaitReason.EXCEEDS_MAX_QUOTA), (1, 61, WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT)]
)
def test_never_even_if_it_has_not_been_tried(cpu, limit, reason):
    cluster = one_queue(4, queueingStrategy="StrictFIFO")
    cluster.local_policy(timeLimit={"maxSeconds": 60})
    for name in ("running", "head"):
        cluster.submit(name, "q", cpu=4)
    cluster.submit("mine", "q", cpu=cpu, limit=limit)
    answer = estimate_for(cluster, "mine")
    assert (type(answer), answer.reason) == (Never, reason)


def test_the_work_is_bounded():
    cluster = one_queue(1)
    for number in range(50):
        cluster.enqueue(f"w{number}", "q", cpu=1, limit=10)
    assert estimate_for(cluster, "w49").at == 1490
    assert isinstance(estimate_for(cluster, "w49", most_steps=100), Unknown)
