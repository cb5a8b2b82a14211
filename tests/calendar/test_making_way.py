"""Notice, grace periods and shrinking for the Workloads in the way of a Reservation. Time starts at 1000."""

import math

import pytest
from msgspec.structs import replace

from pykueue.scheduler import Elastic
from tests.policies.builders import BY_PRIORITY, one_queue


def full_queue(preemption=None, **old):
    cluster = one_queue(8, preemption=BY_PRIORITY)
    cluster.policy("q", preemption=preemption or {})
    cluster.submit("old", "q", cpu=8)
    cluster.scheduler.put(replace(cluster.scheduler.get("old"), **old), cluster.now)
    return cluster


def run_to(cluster, time):
    cluster.settle()
    cluster.wait(time - cluster.now)


@pytest.mark.parametrize(
    ("grace", "notice", "created", "stops_at"),
    [
        (0, 0, 0, 9000),
        (30, 0, 0, 8970),
        (30, 120, 0, 8970),
        (86400, 0, 0, 5400),  # an hour early at most
        (600, 0, 8400, 8700),  # the status has five minutes to be read
        (30, 120, 8800, 9000),
    ],
)
def test_a_victim_gets_its_notice_and_is_gone_by_the_start(grace, notice, created, stops_at):
    cluster = full_queue({"noticeSeconds": notice}, grace=grace)
    cluster.reserve("r", 9000, 9900, cpu=6, owner="b", created=created)
    cluster.submit("own", "q", cpu=6, local_queue="b")
    run_to(cluster, stops_at - notice - 1)
    assert cluster.scheduler.get("old").notice_until == math.inf
    run_to(cluster, stops_at - 1)
    assert cluster.scheduler.get("old").notice_until == (stops_at if notice else math.inf)
    run_to(cluster, 9000)
    assert (cluster.started["own"], cluster.evictions) == (stops_at, {"old": 1})


def test_the_notice_follows_an_edit_and_is_withdrawn_with_the_reservation():
    cluster = full_queue({"noticeSeconds": 120})
    for start, until in ((1050, 1050), (1020, 1020), (1100, 1100), (2000, math.inf), (1050, 1050)):
        cluster.reserve("r", start, 9900, cpu=6)
        cluster.settle()
        assert cluster.scheduler.get("old").notice_until == until
    cluster.scheduler.set_reservation("r", None)
    run_to(cluster, 1500)
    assert (cluster.scheduler.get("old").notice_until, cluster.evictions) == (math.inf, {})


def test_a_preemptors_notice_does_not_make_a_reservation_late():
    cluster = full_queue({"noticeSeconds": 120})
    cluster.submit("urgent", "q", cpu=2, priority=1)
    cluster.reserve("r", 1050, 9900, cpu=6)
    run_to(cluster, 1200)
    assert (cluster.started["urgent"], cluster.evictions) == (1050, {"old": 1})


@pytest.mark.parametrize(
    ("shrinks", "sizes", "left"), [(True, [3], 5), (True, [6], 2), (True, [7], 0), (True, [2, 2], 4), (False, [3], 0)]
)
def test_an_elastic_victim_loses_only_the_pods_that_are_needed(shrinks, sizes, left):
    cluster = full_queue({"shrinkElasticJobs": shrinks}, elastic=Elastic(8, 2), grace=30)
    for number, cpu in enumerate(sizes):
        cluster.reserve(f"r{number}", 2000 + 10 * number, 9900, cpu=cpu)
    run_to(cluster, 1999)
    assert [each.elastic.pods for each in cluster.charged()] == [left] * bool(left)
