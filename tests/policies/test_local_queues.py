"""A LocalQueue's own limits and order."""

import pytest
from msgspec.structs import replace

from pykueue.scheduler import WaitReason
from pykueue.scheduler.queue.limits import MaxRunningReached, OutOfTurn, ResourceCapReached, Scope, TimeLimitTooLong
from tests.policies.builders import BY_PRIORITY, one_queue
from tests.support.rehearsal import pod_set, quotas

STRATEGIES = ["BestEffortFIFO", "StrictFIFO"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_at_a_time_blocks_no_other_local_queue(strategy):
    cluster = one_queue(queueingStrategy=strategy)
    cluster.local_policy(maxRunning=1)
    for name in ("first", "second", "third"):
        cluster.submit(name, "q", cpu=1)
    cluster.submit("theirs", "q", cpu=1, local_queue="other")
    assert set(cluster.running) == {"first", "theirs"}
    assert cluster.reasons == dict.fromkeys(["second", "third"], WaitReason.HELD_BY_LOCAL_QUEUE)
    assert cluster.obstacles["third"] == (MaxRunningReached(MAIN, 1),)
    cluster.finish("first")
    assert [decision.key for decision in cluster.decide()] == ["second"]  # the third is not told again


MAIN = Scope("LocalQueue", "/main")


def test_a_held_workload_preempts_nobody():
    cluster = one_queue(2, preemption=BY_PRIORITY)
    cluster.local_policy(maxRunning=1)
    cluster.submit("own", "q", cpu=1)
    cluster.submit("theirs", "q", cpu=1, local_queue="other")
    cluster.submit("urgent", "q", cpu=2, priority=9)
    assert not cluster.evictions
    cluster.finish("own")
    cluster.settle()
    assert set(cluster.running) == {"urgent"}


@pytest.mark.parametrize(("strategy", "passes"), [("BestEffortFIFO", {"small"}), ("StrictFIFO", set())])
def test_a_cap_counts_over_all_flavors(strategy, passes):
    cluster = one_queue()
    cluster.flavor("b")
    cluster.queue("q", resourceGroups=quotas(a=3, b=10), queueingStrategy=strategy)
    cluster.local_policy(maxResources={"cpu": "6"})
    for name, cpu in [("on-a", 3), ("on-b", 2), ("big", 2), ("small", 1)]:
        cluster.submit(name, "q", cpu=cpu)
    assert set(cluster.running) == {"on-a", "on-b"} | passes
    assert cluster.obstacles["big"] == (ResourceCapReached(MAIN, "cpu", 2000, 5000, 6000),)


def test_a_job_that_can_shrink_shrinks_to_the_cap():
    cluster = one_queue()
    cluster.local_policy(maxResources={"cpu": "5500m"})
    cluster.submit("rigid", "q", cpu=2)
    cluster.submit("flexible", "q", pod_set({"cpu": 1}, 8, min_count=2))
    assert cluster.grants["flexible"][0].pods == 3


def test_a_running_job_may_grow_in_a_full_local_queue_up_to_the_cap():
    cluster = one_queue()
    cluster.local_policy(maxRunning=1, maxResources={"cpu": 4}, order="Submission")
    cluster.submit("old", "q", cpu=3)
    cluster.submit("next", "q", cpu=1)
    cluster.enqueue("grown", "q", cpu=4)
    grown = cluster.submitted["grown"]
    cluster.scheduler.put(replace(grown, shape=replace(grown.shape, replaces="old")), cluster.now)
    cluster.settle()
    assert [each.key for each in cluster.charged()] == ["grown"]


@pytest.mark.parametrize("order", ["Priority", "Submission"])
def test_what_the_policy_could_never_allow_steps_aside(order):
    cluster = one_queue(queueingStrategy="StrictFIFO")
    cluster.local_policy(order=order, maxResources={"cpu": 4}, timeLimit={"maxSeconds": 60})
    cluster.submit("long", "q", cpu=1, limit=61)
    cluster.submit("big", "q", cpu=5)
    cluster.submit("fine", "q", cpu=4, limit=60)
    assert cluster.reasons == dict.fromkeys(["long", "big"], WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT)
    assert cluster.obstacles["long"] == (TimeLimitTooLong(MAIN, 61, 60),)
    assert set(cluster.running) == {"fine"}


@pytest.mark.parametrize(
    ("limits", "own", "seconds"),
    [
        ({"defaultSeconds": 10, "maxSeconds": 60}, None, 10),
        ({"maxSeconds": 60}, None, 60),
        ({"defaultSeconds": 10}, 99, 99),
    ],
)
def test_time_limits(limits, own, seconds):
    cluster = one_queue()
    cluster.local_policy(timeLimit=limits)
    cluster.enqueue("job", "q", cpu=1, limit=own)
    (reserve,) = cluster.decide()
    assert reserve.default_time_limit == (None if own else seconds)
    assert cluster.scheduler.get("job").ends_by == 1000 + seconds


def test_by_submission_neither_priority_nor_size_passes_or_preempts():
    cluster = one_queue(4, preemption=BY_PRIORITY)
    cluster.local_policy(order="Submission")
    for name, cpu, priority in [("first", 3, 0), ("big", 4, 5), ("urgent", 1, 9)]:
        cluster.submit(name, "q", cpu=cpu, priority=priority)
    assert set(cluster.running) == {"first"}
    assert cluster.obstacles["urgent"] == (OutOfTurn(MAIN),)
    cluster.finish("first")
    cluster.settle()
    assert set(cluster.running) == {"big"}
    assert not cluster.evictions


def test_the_moment_of_submission_decides_and_an_awaited_job_keeps_its_place():
    cluster = one_queue()
    cluster.local_policy(order="Submission")
    cluster.scheduler.set_awaited("/main", 999.1)
    for name, at in [("c", 999.3), ("b", 999.2), ("a", 999.1)]:
        assert not cluster.running
        cluster.enqueue(name, "q", cpu=1)
        cluster.scheduler.put(replace(cluster.submitted[name], submitted_at=at), cluster.now)
        cluster.settle()
    cluster.scheduler.set_awaited("/main", None)
    cluster.settle()
    assert list(cluster.running) == ["a", "b", "c"]


def test_a_changed_policy_evicts_nobody_and_leaves_no_stale_reason():
    cluster = one_queue(3, queueingStrategy="StrictFIFO")
    for name in "ab":
        cluster.submit(name, "q", cpu=1)
    cluster.local_policy(maxRunning=1)
    for name in "cde":
        cluster.submit(name, "q", cpu=1)
    assert set(cluster.running) == set("ab")
    cluster.scheduler.set_local_queue_policy("/main", None)
    cluster.settle()
    assert set(cluster.running) == set("abc")
    assert cluster.reasons == {"d": WaitReason.WAITING_FOR_QUOTA, "e": WaitReason.VETOED}
