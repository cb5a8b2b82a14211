"""Checkpoints, notice and shrinking: in the scheduler and the simulator."""

import random

import pytest
from msgspec.structs import replace

from pykueue.api.reasons import WaitReason
from pykueue.explain.estimates import estimate
from pykueue.scheduler import Elastic, Scheduler
from pykueue.simulator import Setup, simulate
from tests.policies.builders import BY_PRIORITY, one_queue, outcome, reserved_start
from tests.simulator import setups
from tests.simulator.setups import job, manifest
from tests.support.rehearsal import CLASSICAL, FAIR, Rehearsal, pod_set, quotas

NOTICE = {"noticeSeconds": 100}
SHRINK = {"shrinkElasticJobs": True}


def gentle_queue(rules, **policy):
    cluster = one_queue(preemption=BY_PRIORITY)
    cluster.policy("q", preemption=rules, **policy)
    return cluster


def edit(cluster, name, **fields):
    cluster.scheduler.put(replace(cluster.scheduler.get(name), **fields), cluster.now)


def noticed(cluster):
    return {each.key: each.notice_until for each in cluster.charged() if each.is_giving_way}


@pytest.mark.parametrize(
    ("order", "saved_at", "priority", "victim"),
    [
        ("NewestFirst", 1150, 0, "new"),
        ("LeastWorkLost", 1150, 0, "old"),
        ("LeastWorkLost", 1150, 1, "new"),
        ("LeastWorkLost", 1050, 0, "new"),
        ("LeastWorkLost", 9999, 0, "new"),
    ],
)
def test_a_checkpoint_only_breaks_ties(order, saved_at, priority, victim):
    cluster = gentle_queue({"victimOrder": order})
    for name, its_priority in (("old", priority), ("new", 0)):
        cluster.submit(name, "q", cpu=5, priority=its_priority)
        cluster.wait(100)
    edit(cluster, "old", checkpointed_at=saved_at)
    edit(cluster, "new", checkpointed_at=-1e9)  # to claim much unsaved work is no protection
    cluster.submit("urgent", "q", cpu=5, priority=5)
    assert cluster.evictions == {victim: 1}


def test_a_victim_runs_until_its_notice_ends_and_nobody_takes_the_rest():
    cluster = gentle_queue(NOTICE)
    cluster.submit("victim", "q", cpu=6)
    cluster.submit("urgent", "q", cpu=8, priority=5)
    cluster.submit("greedy", "q", cpu=3)
    cluster.submit("modest", "q", cpu=2)
    assert outcome(estimate(cluster.scheduler, cluster.submitted["urgent"], cluster.now)).at == 1100
    cluster.wait(99)
    assert cluster.running.keys() == {"victim", "modest"}
    assert cluster.reasons["urgent"] is WaitReason.WAITING_FOR_PREEMPTED
    cluster.wait(1)
    assert cluster.running.keys() == {"urgent", "modest"}


@pytest.mark.parametrize("gone", ["urgent", "other"])
def test_a_notice_is_withdrawn_when_the_quota_is_not_needed(gone):
    cluster = gentle_queue(NOTICE)
    cluster.submit("other", "q", cpu=5, priority=9)
    cluster.submit("victim", "q", cpu=5)
    cluster.submit("urgent", "q", cpu=5, priority=5)
    assert noticed(cluster) == {"victim": 1100}
    cluster.finish(gone)
    cluster.settle()
    assert not noticed(cluster)
    cluster.wait(200)
    assert not cluster.evictions


@pytest.mark.parametrize("backfill", [None, {}])
def test_the_notices_of_several_preemptors_run_side_by_side(backfill):
    cluster = gentle_queue(NOTICE, backfill=backfill)
    for number in range(5):
        cluster.submit(f"victim{number}", "q", cpu=2)
    for number in range(3):
        cluster.submit(f"urgent{number}", "q", cpu=2, priority=5)
        cluster.wait(10)
    cluster.wait(200)
    assert [cluster.started[f"urgent{number}"] for number in range(3)] == [1100, 1110, 1120]
    assert cluster.evictions.total() == 3 and not noticed(cluster)


def test_a_checkpoint_after_a_notice_does_not_put_the_preemptor_off():
    cluster = gentle_queue(NOTICE | {"victimOrder": "LeastWorkLost"})
    for name, priority in (("old", 0), ("new", 0), ("first", 5), ("second", 5)):
        cluster.submit(name, "q", cpu=5, priority=priority)
        cluster.wait(10)
    edit(cluster, "old", checkpointed_at=cluster.now)
    cluster.wait(200)
    assert (cluster.started["first"], cluster.started["second"]) == (1120, 1130)


@pytest.mark.parametrize("backfill", [None, {}])
def test_a_notice_holds_for_a_preemptor_that_fails_on_its_first_flavor(backfill):
    cluster = gentle_queue(NOTICE, backfill=backfill)
    cluster.flavor("b")
    fungibility = {"whenCanPreempt": "MayStopSearch"}
    cluster.queue("q", resourceGroups=quotas(a=4, b=4), preemption=BY_PRIORITY, flavorFungibility=fungibility)
    for name, cpu, priority in (("safe", 3, 9), ("small", 1, 0), ("victim", 4, 0), ("urgent", 4, 5)):
        cluster.submit(name, "q", cpu=cpu, priority=priority)
    cluster.wait(100)
    assert cluster.running["urgent"] == "b" and cluster.evictions == {"victim": 1}


def test_backfill_uses_the_time_of_a_notice():
    cluster = gentle_queue(NOTICE, backfill={})
    cluster.submit("victim", "q", cpu=6)
    cluster.submit("urgent", "q", cpu=10, priority=5)
    assert reserved_start(cluster, "urgent") == 1100
    cluster.submit("long", "q", cpu=4, limit=101)
    cluster.submit("short", "q", cpu=4, limit=100)
    cluster.wait(100)
    assert cluster.started == {"victim": 1000, "short": 1000, "urgent": 1100}


def sizes(cluster):
    return {each.key: sum(each.usage.values()) // 1000 for each in cluster.charged() if each.key != "urgent"}


def submit_elastic(cluster, name, queue, pods, least, priority=0):
    cluster.submit(name, queue, pod_set({"cpu": 1}, pods), priority=priority)
    edit(cluster, name, elastic=Elastic(pods, least))
    cluster.wait(1)


@pytest.mark.parametrize(
    ("rules", "priority", "needed", "left"),
    [
        ({}, 0, 1, {"old": 5}),
        (SHRINK, 0, 1, {"old": 5, "new": 4}),
        (SHRINK, 0, 3, {"old": 5, "new": 2}),
        (SHRINK, 0, 4, {"old": 4, "new": 2}),
        (SHRINK, 1, 4, {"old": 5}),
        (SHRINK, 0, 6, {"old": 2, "new": 2}),
        (SHRINK, 0, 7, {"old": 3}),
        (SHRINK, 0, 9, {}),
    ],
)
def test_elastic_jobs_shrink_as_far_as_needed_before_one_is_evicted(rules, priority, needed, left):
    cluster = gentle_queue(rules)
    submit_elastic(cluster, "old", "q", 5, 2, priority)
    submit_elastic(cluster, "new", "q", 5, 2)
    cluster.submit("urgent", "q", cpu=needed, priority=5)
    assert "urgent" in cluster.running and sizes(cluster) == left


@pytest.mark.parametrize("policy", [CLASSICAL, FAIR], ids=["classical", "fair"])
def test_a_borrower_shrinks_by_its_own_queues_policy(policy):
    cluster = Rehearsal(policy, tick=0)
    cluster.flavor("a")
    for name in ("lender", "borrower"):
        cluster.queue(name, cohortName="all", resourceGroups=quotas(a=5), preemption={"reclaimWithinCohort": "Any"})
    cluster.policy("borrower", preemption=SHRINK)
    submit_elastic(cluster, "wide", "borrower", 10, 1)
    cluster.submit("urgent", "lender", cpu=3)
    assert "urgent" in cluster.running and sizes(cluster) == {"wide": 7}


def simulated(rules, *jobs):
    policy = manifest("ClusterQueuePolicy", "main", {"preemption": rules})
    outcomes = simulate(setups.one_queue(policy, cpus=4, preemption=BY_PRIORITY), jobs).outcomes
    return [[(run.start, run.end, run.pods) for run in each.runs] for each in outcomes]


def test_the_simulator_counts_notice_and_checkpoints():
    saver, other = job("saver", 0, 1000, 2, checkpoint=50), job("other", 10, 1000, 2)
    runs = simulated(NOTICE | {"victimOrder": "LeastWorkLost"}, saver, other, job("urgent", 60, 10, 2, priority=1))
    assert runs == [[(0, 160, 1), (170, 1020, 1)], [(10, 1010, 1)], [(160, 170, 1)]]


def test_a_simulated_elastic_job_shrinks_and_grows_back():
    runs = simulated(SHRINK, job("elastic", 0, 100, 1, pods=4, min_parallelism=1), job("urgent", 10, 20, 2, priority=1))
    assert runs == [[(0, 10, 4), (10, 30, 2), (30, 110, 4)], [(10, 30, 1)]]


@pytest.mark.parametrize("seed", range(12))
def test_every_job_ends_within_quota_under_any_mix_of_policies(seed, monkeypatch):
    rng, objects, cycle = random.Random(seed), [], Scheduler.cycle

    def checked(scheduler, now):
        yield from cycle(scheduler, now)
        scheduler.validate()
        assert sum(sum(queue.counts.reserved_usage.values()) for queue in scheduler.hierarchy.queues.values()) <= 8000

    monkeypatch.setattr(Scheduler, "cycle", checked)
    options = {
        "aging": {"priorityPerHour": 300},
        "order": {"by": "SmallestFirst", "overdueAfterSeconds": 40},
        "prediction": {},
        "backfill": {"order": "ShortestFirst"},
        "minimumRunTime": {"withinClusterQueueSeconds": 5},
    }
    for name in "xy":
        strategy, rules = rng.choice(["BestEffortFIFO", "StrictFIFO"]), BY_PRIORITY | {"reclaimWithinCohort": "Any"}
        objects += setups.queue(name, cpus=4, cohortName="all", queueingStrategy=strategy, preemption=rules)[
            name == "y" :
        ]
        gentle = SHRINK | {"noticeSeconds": rng.choice([0, 7]), "victimOrder": "LeastWorkLost"}
        policy = {key: value for key, value in options.items() if rng.random() < 0.4} | {"preemption": gentle}
        objects.append(manifest("ClusterQueuePolicy", name, policy))
    jobs = [
        job(
            f"j{number}",
            rng.randint(0, 200),
            rng.randint(5, 40),
            1,
            pods=rng.randint(1, 6),
            min_parallelism=rng.choice([None, 1]),
            queue=rng.choice("xy"),
            priority=rng.randint(0, 3),
            checkpoint=rng.choice([None, 4]),
            time_limit=rng.choice([None, 60]),
        )
        for number in range(30)
    ]
    for each in simulate(Setup(*objects), jobs).outcomes:
        assert each.state == "TimedOut" or each.worked - each.lost == pytest.approx(each.job.duration)
        assert each.state != "Stuck"
