"""Reservations in the scheduler, each rule in its smallest form. Time starts at 1000."""

import pytest
from msgspec.structs import replace

from pykueue.api.reasons import WaitReason
from pykueue.explain.estimates import Starts, Unknown, estimate
from pykueue.scheduler import Policy
from tests.policies.builders import BY_PRIORITY, one_queue, outcome, reserved_start
from tests.support.rehearsal import CLASSICAL, FAIR, Rehearsal, quotas

HELD = WaitReason.HELD_BY_RESERVATION
strategies = pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "backfill"])


def queue_with(strategy, cpu=8, **spec):
    cluster = one_queue(cpu, queueingStrategy=strategy.replace("backfill", "BestEffortFIFO"), **spec)
    if strategy == "backfill":
        cluster.policy("q", backfill={})
    return cluster


def cohort_of(policy=CLASSICAL, **queues):
    cluster = Rehearsal(policy, tick=0)
    cluster.flavor("a")
    for name, quota in queues.items():
        cluster.queue(name, cohortName="all", resourceGroups=quotas(a=quota), preemption={"reclaimWithinCohort": "Any"})
    return cluster


def victims(cluster):
    cluster.scheduler.advance(cluster.now)
    found = {}
    outcome(cluster.scheduler.calendar("q").forecast(cluster.charged(), cluster.now, found))
    return found


@strategies
def test_before_the_start_reserved_quota_goes_only_to_what_ends_in_time(strategy):
    cluster = queue_with(strategy)
    cluster.reserve("r", 1100, 1200, cpu=6, owner="b")
    for name, limit in (("endless", None), ("long", 101), ("short", 100)):
        cluster.submit(name, "q", cpu=3, limit=limit)
    cluster.submit("beside", "q", cpu=2)
    assert cluster.running.keys() == {"short", "beside"}
    assert cluster.reasons["endless"] == HELD
    assert cluster.obstacles["endless"][0].reservation == "r"
    cluster.wait(500)
    assert cluster.started == {"short": 1000, "beside": 1000, "endless": 1200, "long": 1200}
    assert not cluster.evictions


@strategies
@pytest.mark.parametrize("owner", [{"local_queue": "b"}, {"user": "ann"}])
def test_no_head_keeps_the_owner_from_its_quota(strategy, owner):
    cluster = queue_with(strategy)
    cluster.reserve("r", 1100, 1200, cpu=6, owner="b", users=["ann"])
    cluster.submit("first", "q", cpu=8, limit=100)
    cluster.submit("head", "q", cpu=8, limit=50)
    cluster.submit("own", "q", cpu=6, limit=150, **owner)
    cluster.wait(500)
    assert cluster.started == {"first": 1000, "own": 1100, "head": 1250}


def test_a_strict_queue_keeps_its_order_among_the_owners_jobs():
    cluster = queue_with("StrictFIFO")
    cluster.reserve("r", 1000, 2000, cpu=6, owner="b")
    cluster.submit("head", "q", cpu=8, limit=50)
    for name, cpu in (("one", 4), ("two", 6), ("three", 2)):
        cluster.submit(name, "q", cpu=cpu, limit=5000 if name == "three" else 100, local_queue="b")
    cluster.wait(150)
    assert cluster.started == {"one": 1000, "two": 1100}


def test_an_owner_waits_for_the_pods_of_others_to_be_ready():
    cluster = Rehearsal(Policy(block_admission=True), tick=0)
    cluster.flavor("a")
    cluster.queue("q", resourceGroups=quotas(a=8), queueingStrategy="StrictFIFO")
    cluster.reserve("r", 1000, 2000, cpu=6, owner="b")
    for name, cpu, local_queue in (("first", 2, "main"), ("head", 2, "main"), ("own", 6, "b")):
        cluster.submit(name, "q", cpu=cpu, local_queue=local_queue)
    assert cluster.reasons["own"] == WaitReason.WAITING_FOR_PODS_READY
    cluster.scheduler.put(replace(cluster.scheduler.get("first"), pods_ready=True), cluster.now)
    cluster.settle()
    assert cluster.running.keys() == {"first", "own"}


def test_a_strict_head_that_no_reservation_holds_up_is_not_passed():
    cluster = queue_with("StrictFIFO")
    cluster.reserve("r", 5000, 6000)
    for name, cpu in (("running", 6), ("head", 4), ("small", 1)):
        cluster.submit(name, "q", cpu=cpu, limit=100)
    assert cluster.running.keys() == {"running"}


@pytest.mark.parametrize("strategy", ["StrictFIFO", "backfill"])
def test_whoever_passes_a_head_leaves_it_room_beside_a_later_reservation(strategy):
    cluster = queue_with(strategy)
    cluster.reserve("second", 1300, 1400, cpu=4)
    cluster.reserve("first", 1100, 1200, cpu=6)
    cluster.submit("head", "q", cpu=4, limit=300)
    assert reserved_start(cluster, "head") == 1200
    cluster.submit("too-long", "q", cpu=1, limit=301)
    cluster.submit("passes", "q", cpu=1, limit=300)
    assert cluster.running.keys() == {"passes"}
    cluster.wait(200)
    assert cluster.started["head"] == 1200


@strategies
def test_a_job_that_fits_between_no_repeats_blocks_nobody(strategy):
    cluster = queue_with(strategy)
    cluster.reserve("hourly", 3600, 3660, repeat={"schedule": "@hourly"})
    cluster.submit("endless", "q", cpu=1)
    cluster.submit("short", "q", cpu=8, limit=3000)
    cluster.wait(3000)
    assert cluster.started == {"short": 3660}
    assert cluster.reasons == {"endless": HELD}


def test_older_jobs_in_the_way_are_foretold_then_evicted_and_queued_again():
    cluster = one_queue(8)
    for name, cpu, limit, priority in (
        ("ends", 2, 100, 0),
        ("low", 2, None, 0),
        ("high", 2, None, 1),
        ("big", 2, 900, 0),
    ):
        cluster.submit(name, "q", cpu=cpu, limit=limit, priority=priority)
    cluster.reserve("r", 1100, 1200, cpu=6, owner="b")
    cluster.submit("own", "q", cpu=6, limit=100, local_queue="b")
    assert sorted(victims(cluster)["r"]) == ["big", "low"]
    cluster.wait(99)
    assert not cluster.evictions
    cluster.wait(200)
    assert cluster.evictions == {"low": 1, "big": 1}
    assert cluster.started == {"ends": 1000, "high": 1000, "own": 1100, "low": 1200, "big": 1200}


@pytest.mark.parametrize("policy", [CLASSICAL, FAIR])
def test_preemption_is_no_way_around_a_reservation(policy):
    cluster = Rehearsal(policy, tick=0)
    cluster.flavor("a")
    cluster.queue("q", resourceGroups=quotas(a=8), preemption=BY_PRIORITY)
    cluster.reserve("r", 1100, 1200, cpu=6, owner="b")
    cluster.submit("outside", "q", cpu=2)
    cluster.submit("short", "q", cpu=6, limit=100)
    cluster.submit("too-big", "q", cpu=3, priority=5)
    assert not cluster.evictions
    cluster.wait(100)
    cluster.submit("own", "q", cpu=6, local_queue="b", priority=-1)
    cluster.submit("urgent", "q", cpu=2, priority=5)
    assert cluster.evictions == {"outside": 1}
    assert cluster.running.keys() == {"own", "urgent"}


def test_borrowers_respect_a_reservation_and_are_the_first_to_make_way():
    cluster = cohort_of(q=8, p=2)
    cluster.submit("borrower", "p", cpu=4, priority=9)
    cluster.submit("at-home", "q", cpu=2)
    cluster.reserve("r", 1100, 1200, cpu=6)
    cluster.submit("late", "p", cpu=2)
    assert cluster.reasons == {"late": HELD}
    assert victims(cluster) == {"r": ["borrower"]}


@pytest.mark.parametrize("policy", [CLASSICAL, FAIR])
def test_a_lender_takes_back_what_others_borrow_beside_their_reservation(policy):
    cluster = cohort_of(policy, q=8, p=8)
    cluster.reserve("r", 1000, 2000, cpu=6, owner="b")
    cluster.submit("borrows", "q", cpu=8)
    cluster.submit("lender", "p", cpu=8)
    assert cluster.running.keys() == {"lender"}


def test_maintenance_of_everything_closes_its_queue_alone():
    cluster = cohort_of(q=8, p=4)
    cluster.submit("old", "q", cpu=1)
    cluster.reserve("r", 1100, 1200)
    for name, queue, cpu in (("cannot-borrow", "q", 1), ("too-big", "p", 5), ("own-quota", "p", 3)):
        cluster.submit(name, queue, cpu=cpu)
    cluster.wait(100)
    assert cluster.running.keys() == {"own-quota"}


def test_a_cohort_reserves_only_what_its_members_lend():
    cluster = cohort_of(q=(8, None, 5), p=0)
    cluster.reserve("r", 1000, 1200, cohort="all", cpu=5, users=["ann"])
    cluster.submit("kept", "q", cpu=3)
    cluster.submit("lent", "q", cpu=1)
    cluster.submit("own", "p", cpu=5, user="ann")
    assert cluster.running.keys() == {"kept", "own"}


def test_the_earlier_of_two_reservations_that_overbook_wins():
    cluster = one_queue(8)
    cluster.reserve("a-later", 1000, 1200, cpu=6, owner="c", created=2)
    cluster.reserve("b-earlier", 1000, 1100, cpu=6, owner="b", created=1)
    cluster.submit("loser", "q", cpu=6, local_queue="c")
    cluster.submit("winner", "q", cpu=6, local_queue="b", limit=100)
    calendar = cluster.scheduler.calendar("q")
    assert "Reservation b-earlier" in calendar.timetable.overbooking("a-later", 1000).message
    assert calendar.timetable.overbooking("b-earlier", 1000) is None
    cluster.wait(100)
    assert cluster.started == {"winner": 1000, "loser": 1100}


@pytest.mark.parametrize(("spec", "reason"), [({"cpu": 9}, "ExceedsQuota"), ({"flavor": "other"}, "FlavorNotFound")])
def test_a_reservation_that_never_fits_holds_nothing(spec, reason):
    cluster = one_queue(8)
    cluster.reserve("r", 1000, 1200, **spec)
    cluster.submit("job", "q", cpu=8)
    assert cluster.running.keys() == {"job"}
    assert cluster.scheduler.calendar("q").timetable.problems["r"].reason == reason


def test_edits_and_deletion_take_effect_at_once():
    cluster = one_queue(8)
    cluster.submit("blocker", "q", cpu=8, limit=10)
    cluster.submit("long", "q", cpu=4, limit=300)
    cluster.submit("short", "q", cpu=4, limit=50)
    cluster.submit("endless", "q", cpu=4)
    cluster.reserve("r", 1100, 1200)
    cluster.wait(60)
    assert cluster.started.keys() == {"blocker", "short"}
    cluster.reserve("r", 1400, 1500)
    cluster.settle()
    assert "long" in cluster.started
    assert "endless" not in cluster.started
    cluster.scheduler.set_reservation("r", None)
    cluster.settle()
    assert "endless" in cluster.started


def test_another_flavor_is_used_instead_of_a_reserved_one():
    cluster = one_queue()
    cluster.flavor("b")
    cluster.queue("q", resourceGroups=quotas(a=8, b=8))
    cluster.reserve("r", 1100, 1200, flavor="a")
    cluster.submit("long", "q", cpu=4)
    cluster.submit("short", "q", cpu=4, limit=10)
    assert cluster.running == {"long": "b", "short": "a"}


def test_estimates_follow_the_calendar_and_end():
    cluster = one_queue(8)
    cluster.reserve("daily", 2000, 3000, repeat={"schedule": "@daily"})
    cluster.submit("long", "q", cpu=1, limit=5000)
    cluster.submit("endless", "q", cpu=1)
    long, endless = (outcome(estimate(cluster.scheduler, each, cluster.now)) for each in cluster.submitted.values())
    assert isinstance(long, Starts)
    assert long.at == 3000
    assert isinstance(endless, Unknown)
    assert "Reservation" in endless.reason


@strategies
def test_the_owner_does_not_wait_behind_a_preemptor_whose_victims_are_slow_to_stop(strategy):
    cluster = queue_with(strategy, preemption=BY_PRIORITY)
    cluster.reserve("r", 1000, 2000, cpu=6, owner="b")
    cluster.submit("low", "q", cpu=2)
    cluster.enqueue("urgent", "q", cpu=2, priority=1)
    cluster.decide()
    cluster.enqueue("own", "q", cpu=6, local_queue="b")
    cluster.decide()
    assert (cluster.leaving.keys(), cluster.started.keys()) == ({"low"}, {"low", "own"})


@strategies
def test_the_rest_stays_in_use_while_the_owner_runs(strategy):
    cluster = queue_with(strategy)
    cluster.reserve("r", 1000, 2000, cpu=6, owner="b")
    cluster.submit("own", "q", cpu=6, local_queue="b", limit=900)
    for name, cpu, limit in (("big", 8, 50), ("small", 1, 100), ("smaller", 1, 50)):
        cluster.now += 1
        cluster.submit(name, "q", cpu=cpu, limit=limit)
    assert cluster.running.keys() == {"own", "small", "smaller"}


@strategies
@pytest.mark.parametrize("limits", [{"maxRunning": 1}, {"maxResources": {"cpu": 8}}, {"perUser": {"maxRunning": 1}}])
def test_a_held_head_keeps_its_limits_only_from_what_would_still_run_at_its_start(strategy, limits):
    cluster = queue_with(strategy)
    cluster.local_policy(**limits)
    cluster.reserve("r", 1100, 1200, cpu=6)
    for name, cpu, limit in (("head", 8, 500), ("short", 2, 150)):
        cluster.now += 1
        cluster.submit(name, "q", cpu=cpu, limit=limit, user="ann")
    cluster.wait(300)
    assert cluster.started == {"short": 1002, "head": 1200}
