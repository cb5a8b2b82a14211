"""Who may pass a blocked head."""

import math

import pytest

from pykueue.api.domains import HOSTNAME
from pykueue.scheduler import WaitReason
from tests.policies.builders import BY_PRIORITY, one_queue, reserved_start
from tests.support.rehearsal import pod_set, quotas


def blocked(cluster, limit=100, **backfill):
    """Of 10 CPUs, 6 are in use until 1100 and the head needs 8. So 4 are free, and 2 of those are spare."""
    cluster.policy("q", backfill=backfill)
    cluster.submit("running", "q", pod_set({"cpu": 6}, nodeSelector={"pool": "a"}), limit=limit)
    cluster.submit("head", "q", pod_set({"cpu": 8}, nodeSelector={"pool": "a"}), limit=100)
    return cluster


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
@pytest.mark.parametrize(
    ("cpu", "limit", "passes"), [(4, 100, True), (4, 101, False), (4, None, False), (2, None, True), (5, 1, False)]
)
def test_a_job_passes_if_it_ends_in_time_or_takes_what_is_spare(strategy, cpu, limit, passes):
    cluster = blocked(one_queue(queueingStrategy=strategy))
    cluster.submit("job", "q", cpu=cpu, limit=limit)
    assert ("job" in cluster.running) == passes
    assert reserved_start(cluster, "head") == 1100
    cluster.wait(100)
    assert cluster.started["head"] == 1100


def test_what_is_spare_is_given_once():
    cluster = blocked(one_queue())
    for name, limit in [("one", 500), ("two", 500), ("short", 50)]:
        cluster.enqueue(name, "q", cpu=2, limit=limit)
    cluster.settle()
    assert set(cluster.running) == {"running", "one", "short"}
    assert cluster.reasons["two"] is WaitReason.WOULD_DELAY_RESERVED_START


@pytest.mark.parametrize(("order", "first"), [("Queue", "earlier"), ("ShortestFirst", "shorter")])
def test_order_of_passing(order, first):
    cluster = blocked(one_queue(), order=order)
    cluster.enqueue("earlier", "q", cpu=3, limit=90)
    cluster.submit("shorter", "q", cpu=3, limit=10)
    assert set(cluster.running) == {"running", first}


@pytest.mark.parametrize("limit", [100, None])
def test_a_job_that_can_use_another_flavor_passes_there(limit):
    cluster = one_queue()
    for name in "ab":
        cluster.flavor(name, nodeLabels={"pool": name})
    cluster.queue("q", resourceGroups=quotas(a=10, b=4))
    blocked(cluster, limit).submit("job", "q", cpu=4)
    assert cluster.running == {"running": "a", "job": "b"}


def test_nobody_passes_a_head_that_waits_for_a_job_without_a_limit():
    cluster = blocked(one_queue(), limit=None)
    cluster.submit("job", "q", cpu=1, limit=1)
    assert reserved_start(cluster, "head") == math.inf
    assert set(cluster.running) == {"running"}


def test_a_job_past_its_limit_is_expected_to_end_at_any_moment():
    cluster = blocked(one_queue())
    cluster.now += 150
    cluster.submit("short", "q", cpu=3, limit=1)
    cluster.submit("spare", "q", cpu=2, limit=999)
    assert set(cluster.running) == {"running", "spare"}


def test_a_head_that_can_never_fit_steps_aside():
    cluster = one_queue(queueingStrategy="StrictFIFO")
    cluster.submit("huge", "q", cpu=11)
    blocked(cluster)
    assert cluster.reasons["huge"] is WaitReason.EXCEEDS_MAX_QUOTA
    assert reserved_start(cluster, "head") == 1100


def test_the_head_may_preempt_but_a_passer_may_not():
    cluster = one_queue(preemption=BY_PRIORITY)
    cluster.policy("q", backfill={})
    cluster.submit("high", "q", cpu=6, priority=9, limit=100)
    cluster.submit("low", "q", cpu=4, limit=500)
    cluster.submit("head", "q", cpu=8, priority=5, limit=100)
    cluster.submit("short", "q", cpu=4, priority=4, limit=10)
    assert not cluster.evictions
    cluster.wait(100)
    assert set(cluster.running) == {"head"}


def test_a_passer_does_not_take_the_heads_last_place_in_their_local_queue():
    cluster = one_queue()
    cluster.local_policy(maxRunning=2)
    blocked(cluster).submit("own", "q", cpu=1, limit=10)
    cluster.submit("theirs", "q", cpu=1, limit=10, local_queue="other")
    assert set(cluster.running) == {"running", "theirs"}


def in_a_cohort(own, theirs):
    cluster = one_queue(own, cohortName="all")
    cluster.queue("sibling", cohortName="all", resourceGroups=quotas(a=theirs))
    return blocked(cluster)


@pytest.mark.parametrize(("limit", "passes"), [(100, True), (101, False)])
def test_a_borrower_in_the_cohort_passes_on_the_same_terms(limit, passes):
    cluster = in_a_cohort(10, 0)
    cluster.submit("borrower", "sibling", cpu=4, limit=limit)
    assert ("borrower" in cluster.running) == passes
    cluster.finish("head")
    cluster.settle()
    assert "borrower" in cluster.running


def test_a_head_that_borrows_keeps_no_owner_from_its_own_quota():
    cluster = in_a_cohort(6, 4)
    cluster.submit("owner", "sibling", cpu=4, limit=300)
    assert "owner" in cluster.running
    assert reserved_start(cluster, "head") == 1300


def test_two_heads_are_planned_one_after_the_other():
    cluster = in_a_cohort(10, 0)
    cluster.policy("sibling", backfill={})
    cluster.submit("second", "sibling", cpu=9, limit=100)
    assert [reserved_start(cluster, name) for name in ("head", "second")] == [1100, 1200]
    cluster.wait(200)
    assert [cluster.started[name] for name in ("head", "second")] == [1100, 1200]


def test_with_topology_only_jobs_that_end_in_time_pass():
    cluster = one_queue()
    cluster.flavor("a", nodeLabels={"pool": "a"}, topologyName="nodes")
    cluster.node("only", {"cpu": 10}, pool="a")
    cluster.topology("nodes", HOSTNAME)
    blocked(cluster).submit("spare", "q", cpu=1, limit=101)
    cluster.submit("short", "q", cpu=4, limit=100)
    assert set(cluster.running) == {"running", "short"}
    cluster.wait(100)
    assert cluster.started["head"] == 1100
