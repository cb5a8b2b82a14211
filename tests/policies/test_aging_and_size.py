"""Aging, smallest first and the prediction of run times."""

import math
import random

import pytest

from pykueue.explain.estimates import estimate
from pykueue.scheduler import PastRun
from pykueue.scheduler.queue.prediction import MOST_RUNS, RunHistory
from pykueue.simulator import simulate
from tests.policies.builders import BY_PRIORITY, one_queue, outcome, reserved_start
from tests.simulator import setups
from tests.support.rehearsal import CLASSICAL, FAIR, Rehearsal, pod_set, quotas

HOUR = 3600
AGING = {"priorityPerHour": 10}
SMALLEST = {"by": "SmallestFirst", "overdueAfterSeconds": 1000}


def line(cluster):
    return [each.key for each in cluster.scheduler.cluster_queue("q").in_order()]


def full_queue(spec=None, **policy):
    cluster = one_queue(**spec or {})
    cluster.policy("q", **policy)
    cluster.submit("running", "q", cpu=10, priority=100)
    return cluster


def next_to_start(cluster):
    cluster.finish("running")
    cluster.decide()
    return list(cluster.running)


@pytest.mark.parametrize(("priority", "first"), [(24, "old"), (25, "old"), (26, "new")])
def test_two_and_a_half_hours_are_worth_25(priority, first):
    cluster = full_queue(aging=AGING)
    cluster.wait(1_800_000_000)
    cluster.submit("old", "q", cpu=10)
    cluster.wait(2.5 * HOUR)
    cluster.submit("new", "q", cpu=10, priority=priority)
    assert line(cluster)[0] == first and next_to_start(cluster) == [first]


def test_a_policy_reorders_those_that_wait_and_so_does_its_removal():
    cluster = full_queue()
    cluster.submit("old", "q", cpu=10)
    cluster.wait(HOUR)
    cluster.submit("new", "q", cpu=9, priority=5)
    for policy, expected in (({"aging": AGING}, ["old", "new"]), ({}, ["new", "old"])):
        cluster.policy("q", **policy)
        cluster.scheduler.rebuild()
        assert line(cluster) == expected  # as a follower sees it, which runs no cycle
        cluster.settle()
        assert line(cluster) == expected


def test_age_gives_no_right_to_preempt_and_takes_none_away():
    cluster = one_queue(preemption=BY_PRIORITY)
    cluster.policy("q", aging=AGING)
    cluster.submit("running", "q", cpu=10, priority=5)
    cluster.submit("old", "q", cpu=10)
    cluster.wait(10 * HOUR)
    cluster.scheduler.wake("q")
    cluster.settle()
    assert not cluster.evictions
    cluster.submit("urgent", "q", cpu=10, priority=6)
    assert cluster.running.keys() == {"urgent"} and cluster.evictions == {"running": 1}


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "backfill"])
def test_a_preemptor_gets_what_it_frees_however_many_old_jobs_are_ahead(strategy):
    cluster = one_queue(preemption=BY_PRIORITY, queueingStrategy=strategy.replace("backfill", "StrictFIFO"))
    cluster.policy("q", aging=AGING, backfill={} if strategy == "backfill" else None)
    cluster.submit("running", "q", cpu=10, priority=100)
    for name in "abc":
        cluster.submit(name, "q", cpu=10)
    cluster.wait(HOUR)
    cluster.submit("urgent", "q", cpu=10, priority=5)
    cluster.finish("running")
    cluster.settle()
    for name in "ab" if strategy != "BestEffortFIFO" else "":  # there only the first in line may preempt
        assert cluster.running.keys() == {name}
        cluster.finish(name)
        cluster.settle()
    assert cluster.running.keys() == {"urgent"} and cluster.evictions.total() <= 1


def cohort(policy, rates, **spec):
    cluster = Rehearsal(policy, tick=0)
    cluster.flavor("a")
    cluster.cohort("all", resourceGroups=quotas(a=1))
    for name, rate in rates.items():
        cluster.queue(name, cohortName="all", resourceGroups=quotas(a=0), **spec)
        cluster.policy(name, aging={"priorityPerHour": rate})
    return cluster


@pytest.mark.parametrize("backfill", [None, {}])
@pytest.mark.parametrize("policy", [CLASSICAL, FAIR], ids=["classical", "fair"])
@pytest.mark.parametrize(("rate", "hours", "winner"), [(0, 0.5, "x"), (0, 2, "y"), (8, 4, "x"), (8, 6, "y")])
def test_heads_that_age_at_different_rates_are_compared_as_they_stand_now(backfill, policy, rate, hours, winner):
    cluster = cohort(policy, {"x": rate, "y": 10, "z": 0})
    cluster.policy("x", aging={"priorityPerHour": rate}, backfill=backfill)
    cluster.submit("running", "z", cpu=1, limit=10 * HOUR)
    cluster.submit("x", "x", cpu=1, priority=10)
    cluster.submit("y", "y", cpu=1)
    cluster.wait(hours * HOUR)
    assert next_to_start(cluster) == [winner]


def test_an_old_job_of_another_queue_does_not_take_what_a_preemptor_frees():
    cluster = cohort(CLASSICAL, {"x": 0, "y": 10})
    preemption = {"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}}
    cluster.queue("x", cohortName="all", resourceGroups=quotas(a=0), preemption=preemption)
    for name in "abc":
        cluster.submit(name, "y", cpu=1)
    cluster.wait(HOUR)
    cluster.enqueue("urgent", "x", cpu=1, priority=5)
    cluster.decide()
    cluster.wait(5)
    cluster.release("a")
    cluster.scheduler.wake("y")
    cluster.settle()
    assert cluster.running.keys() == {"urgent"} and cluster.evictions == {"a": 1}


def test_the_time_that_an_evicted_job_ran_is_not_time_waited():
    jobs = [
        setups.job("evicted", 0, 10 * HOUR, 1),
        setups.job("waited", HOUR, 10, 1),
        setups.job("urgent", 3 * HOUR, 10, 1, priority=100),
    ]
    policy = setups.manifest("ClusterQueuePolicy", "main", {"aging": AGING})
    evicted, waited, _ = simulate(setups.one_queue(policy, cpus=1, preemption=BY_PRIORITY), jobs).outcomes
    assert waited.runs[0].start < evicted.runs[1].start


def test_small_jobs_pass_an_old_one_only_until_it_is_overdue():
    cluster = one_queue()
    cluster.policy("q", aging=AGING)
    cluster.submit("running", "q", cpu=5)
    cluster.submit("big", "q", cpu=10)
    cluster.wait(24 * HOUR - 1)
    cluster.submit("early", "q", cpu=1)
    cluster.wait(1)
    cluster.submit("late", "q", cpu=1)
    assert cluster.running.keys() == {"running", "early"}
    cluster.finish("big")
    cluster.submit("next", "q", cpu=10)
    cluster.submit("last", "q", cpu=1)
    assert cluster.running.keys() == {"running", "early", "late", "last"}


def test_an_overdue_job_that_can_never_fit_holds_nobody_up():
    cluster = one_queue()
    cluster.policy("q", aging=AGING)
    cluster.submit("running", "q", cpu=5)
    cluster.submit("hopeless", "q", cpu=11)
    cluster.wait(48 * HOUR)
    cluster.submit("big", "q", cpu=10)
    cluster.submit("small", "q", cpu=1)
    assert "small" in cluster.running


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("has_limits", [False, True])
@pytest.mark.parametrize("variant", ["default", "strict", "backfill", "smallest"])
def test_no_job_waits_for_ever_under_aging(variant, has_limits, seed):
    """A stream of small jobs of higher priority overloads the queue. Without aging, the others wait until it ends."""
    rng, end = random.Random(seed), 1000

    def job(name, submit, pods, priority):
        duration = rng.randint(5, 20)
        limit = duration + rng.randint(0, 10) if has_limits else None
        return setups.job(name, submit, duration, 1, pods=pods, priority=priority, time_limit=limit)

    stream = [job(f"s{at}", at, rng.randint(1, 3), rng.randint(1, 10)) for at in range(0, end, 3)]
    starved = [job(f"w{pods}", rng.randint(50, 100), pods, 0) for pods in (4, 7, 8)]
    order = {"by": "SmallestFirst" if variant == "smallest" else "Arrival", "overdueAfterSeconds": 100}
    policy = {"aging": {"priorityPerHour": 720}, "order": order} | ({"backfill": {}} if variant == "backfill" else {})

    def last_start(spec):
        strategy = "StrictFIFO" if variant == "strict" else "BestEffortFIFO"
        setup = setups.one_queue(setups.manifest("ClusterQueuePolicy", "main", spec), cpus=8, queueingStrategy=strategy)
        return max(each.runs[0].start for each in simulate(setup, [*starved, *stream]).outcomes[:3])

    assert last_start(policy) < end / 2
    if seed == 0 and variant == "default":
        assert last_start({}) > end


def test_smallest_first_goes_by_size_times_limit_within_one_priority():
    cluster = full_queue(order=SMALLEST)
    for name, cpu, limit in (("endless", 2, None), ("tiny", 1, None), ("long", 1, 90), ("wide", 8, 10), ("tie", 4, 20)):
        cluster.submit(name, "q", cpu=cpu, limit=limit)
    cluster.submit("urgent", "q", cpu=10, priority=1)
    assert line(cluster) == ["urgent", "wide", "tie", "long", "tiny", "endless"]


def test_the_size_is_the_largest_share_of_any_resource():
    def groups(memory):
        resources = [{"name": "cpu", "nominalQuota": 10}, {"name": "memory", "nominalQuota": memory}]
        return [{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "a", "resources": resources}]}]

    cluster = full_queue(order=SMALLEST)
    cluster.queue("q", resourceGroups=groups("10Gi"))
    cluster.submit("memory", "q", pod_set({"cpu": 1, "memory": "8Gi"}), limit=10)
    cluster.submit("cpu", "q", pod_set({"cpu": 5, "memory": "1Gi"}), limit=10)
    assert line(cluster) == ["cpu", "memory"]
    cluster.queue("q", resourceGroups=groups("100Gi"))
    cluster.settle()
    assert line(cluster) == ["memory", "cpu"]


def test_an_overdue_job_takes_the_reserved_start_at_its_deadline():
    cluster = one_queue()
    cluster.policy("q", order=SMALLEST, backfill={})
    cluster.submit("running", "q", cpu=8, limit=5000)
    cluster.submit("wide", "q", cpu=10, limit=100)
    cluster.wait(1)
    cluster.submit("huge", "q", cpu=10, limit=500)
    cluster.submit("small", "q", cpu=10, limit=1)
    cluster.wait(998)
    assert line(cluster) == ["small", "wide", "huge"]
    cluster.wait(1)
    assert line(cluster) == ["wide", "small", "huge"]
    assert reserved_start(cluster, "wide") == 6000
    cluster.scheduler.update_order(cluster.now + 1)
    assert line(cluster) == ["wide", "huge", "small"]


def test_with_aging_a_jobs_size_counts_as_a_later_arrival():
    cluster = full_queue(order=SMALLEST, aging=AGING)
    cluster.submit("large", "q", cpu=10, limit=500)
    for name in ("soon", "late"):
        cluster.wait(300)
        cluster.submit(name, "q", cpu=1, limit=10)
    assert line(cluster) == ["soon", "large", "late"]


@pytest.mark.parametrize(
    ("runs", "limit", "expected"),
    [
        ([], 100, 100),
        ([], math.inf, math.inf),
        ([(10, 100), (400, 1000)], 1000, 200),
        ([(100, 100), (10, 100), (10, 100)], 50, 5),
        ([(0, 1000)], 10, 1),
        ([(10, math.inf), (1000, 2000)], math.inf, 100),
        ([(500, math.inf)], 100, 100),
    ],
)
def test_a_prediction_is_the_usual_fraction_of_the_limit(runs, limit, expected):
    history = RunHistory()
    for at, run in [*enumerate(runs)][::-1] * 2:
        history.add("ann", PastRun(at, str(at), *run))
    assert history.predict("ann", limit, recent=2) == pytest.approx(expected)
    assert history.predict("ann", limit, recent=2, as_of=-1) == history.predict("bob", limit, recent=2) == limit


def test_a_job_that_has_outwaited_the_history_goes_by_its_oldest_runs():
    history = RunHistory()
    for at in range(2 * MOST_RUNS):
        history.add("ann", PastRun(at, str(at), 10, 100))
    assert history.predict("ann", 100, recent=4, as_of=5) == pytest.approx(10)


def test_a_prediction_serves_the_order_and_estimates_but_lets_nobody_pass():
    cluster = one_queue()
    cluster.policy("q", order=SMALLEST, backfill={"order": "ShortestFirst"}, prediction={})
    cluster.scheduler.note_run("q", "/quick", PastRun(0, "past", 10, 1000))
    cluster.submit("running", "q", cpu=9, limit=500, local_queue="quick")
    cluster.submit("head", "q", cpu=10, limit=10, priority=1)
    cluster.submit("honest", "q", cpu=1, limit=600)
    cluster.submit("overstated", "q", cpu=1, limit=900, local_queue="quick")
    assert line(cluster) == ["head", "overstated", "honest"]
    for waited, start in ((0, 1005), (6, 1500)):
        cluster.wait(waited)
        assert outcome(estimate(cluster.scheduler, cluster.submitted["head"], cluster.now)).at == pytest.approx(start)
