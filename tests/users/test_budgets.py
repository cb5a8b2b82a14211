"""Budgets in the scheduler, in estimates and in the simulator."""

import math
import random
from datetime import datetime

import msgspec
import pytest

from pykueue.api.budgets import BudgetSpec
from pykueue.explain.estimates import Never, Unknown, estimate
from pykueue.scheduler import WaitReason
from pykueue.scheduler.budgets import budgets
from pykueue.simulator import simulate
from tests.policies.builders import one_queue, outcome
from tests.scheduler.worlds import World
from tests.simulator import setups
from tests.support.rehearsal import Rehearsal, pod_set, quotas

HOUR, DAY = 3600, 86400
HELD = WaitReason.HELD_BY_BUDGET


def spec_of(hours=1, **fields):
    return msgspec.convert({"scope": {"clusterQueue": "q"}, "resource": "cpu", "hours": hours, **fields}, BudgetSpec)


def with_budget(cluster, hours=1, name="b", **fields):
    cluster.scheduler.set_budget(name, spec_of(hours, **fields), cluster.now)
    cluster.settle()
    return cluster


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("Day", "2026-03-29T00:00+01:00", "2026-03-30T00:00+02:00"),
        ("Week", "2026-03-23T00:00+01:00", "2026-03-30T00:00+02:00"),
        ("Month", "2026-03-01T00:00+01:00", "2026-04-01T00:00+02:00"),
        ("Quarter", "2026-01-01T00:00+01:00", "2026-04-01T00:00+02:00"),
        ("Year", "2026-01-01T00:00+01:00", "2027-01-01T00:00+01:00"),
    ],
)
def test_periods_follow_the_wall_clock(period, start, end):
    times = [datetime.fromisoformat(each).timestamp() for each in ("2026-03-29T23:30+02:00", start, end)]
    assert list(spec_of(period=period, timeZone="Europe/Berlin").period_at(times[0])) == times[1:]


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_two_jobs_are_not_covered_by_the_same_hours(strategy):
    cluster = with_budget(one_queue(queueingStrategy=strategy))
    for name, cpu, limit in (("a", 2, 1000), ("b", 2, 1000), ("exact", 1, 1600), ("huge", 1, 4000), ("open", 1, None)):
        cluster.submit(name, "q", cpu=cpu, limit=limit)
    assert set(cluster.running) == {"a", "exact"}
    assert cluster.reasons == {"b": HELD, "open": HELD, "huge": WaitReason.EXCEEDS_BUDGET}
    assert cluster.obstacles["b"][0].describe() == (
        "its time limit takes 0.5556 cpu hours, more than Budget b has left; it never renews"
    )
    cluster.finish("a")  # at once, so all that it was promised comes back
    cluster.settle()
    assert set(cluster.running) == {"b", "exact"}


@pytest.mark.parametrize(
    ("scope", "running"),
    [
        ({"cohort": "top"}, {"a"}),
        ({"user": "ann"}, {"a", "c"}),
        ({"clusterQueue": "r"}, {"a", "b"}),
        ({"localQueue": {"namespace": "", "name": "main"}}, {"a", "b"}),
    ],
)
def test_a_scope_is_shared_even_by_the_heads_of_one_cycle(scope, running):
    cluster = Rehearsal(tick=0)
    cluster.flavor("a")
    cluster.cohort("middle", parentName="top")
    for name in "qr":
        cluster.queue(name, cohortName="middle", resourceGroups=quotas(a=10))
    with_budget(cluster, scope=scope)
    for name, queue, local, user in (("a", "q", "main", "ann"), ("b", "r", "other", "ann"), ("c", "r", "main", "cy")):
        cluster.enqueue(name, queue, cpu=1, limit=HOUR, local_queue=local, user=user)
    cluster.settle()
    assert set(cluster.running) == running


@pytest.mark.parametrize(
    ("when_spent", "running", "evictions"), [("Warn", {"a", "b"}, 0), ("Hold", {"a"}, 0), ("Evict", set(), 1)]
)
def test_what_happens_when_it_is_spent_and_when_it_renews(when_spent, running, evictions):
    cluster = with_budget(one_queue(), whenSpent=when_spent, period="Day")
    cluster.submit("a", "q", cpu=2)
    cluster.wait(HOUR / 2 - 1)
    assert not cluster.evictions
    cluster.wait(2)
    cluster.submit("b", "q", cpu=1)
    assert (set(cluster.running), cluster.evictions.total()) == (running, evictions)
    cluster.wait(DAY - cluster.now)
    assert set(cluster.running) == {"a", "b"}


def test_a_job_without_a_limit_is_evicted_before_it_spends_what_is_promised():
    cluster = with_budget(one_queue(), whenSpent="Evict")
    cluster.submit("limited", "q", cpu=1, limit=3000)
    cluster.submit("open", "q", cpu=1)
    cluster.wait(2999)
    assert (set(cluster.running), cluster.evictions) == ({"limited"}, {"open": 1})
    assert cluster.scheduler.budgets.account("b").available == 0


def test_an_eviction_waits_for_the_whole_second_in_which_the_records_will_show_nothing_left():
    cluster = with_budget(one_queue(), "0.01", whenSpent="Evict")
    cluster.submit("a", "q", cpu=8)
    cluster.wait(4.75)
    cluster.scheduler.set_spent("b", 38, cluster.now, cluster.now)
    cluster.settle()
    assert not cluster.evictions
    cluster.wait(0.25)
    assert cluster.reasons == {"a": HELD}


def test_an_edit_takes_effect_at_once():
    cluster = one_queue(1)
    for name in "abc":
        cluster.submit(name, "q", cpu=1, limit=HOUR)
    with_budget(cluster)
    assert cluster.reasons == {"b": HELD, "c": HELD}
    with_budget(cluster, 2)
    assert set(cluster.reasons.values()) == {WaitReason.WAITING_FOR_QUOTA}
    with_budget(cluster, 0, whenSpent="Evict")
    assert not cluster.running
    cluster.scheduler.set_budget("b", None, cluster.now)
    cluster.settle()
    assert set(cluster.running) == {"a"}


def test_a_job_takes_only_the_flavors_that_are_covered():
    cluster = Rehearsal(tick=0)
    for flavor in ("dear", "cheap", "free"):
        cluster.flavor(flavor, nodeLabels={"pool": flavor})
    cluster.queue("q", resourceGroups=quotas(dear=10, cheap=10, free=1))
    with_budget(cluster, "4.5", flavorWeights={"dear": 3, "free": 0})
    for name in "abcd":
        cluster.submit(name, "q", cpu=1, limit=HOUR)
    cluster.submit("picky", "q", pod_set({"cpu": 1}, nodeSelector={"pool": "dear"}), limit=HOUR)
    assert cluster.running == {"a": "dear", "b": "cheap", "c": "free"}
    assert cluster.reasons == {"d": WaitReason.WAITING_FOR_QUOTA, "picky": HELD}
    cluster.finish("b")
    cluster.settle()
    assert cluster.running["d"] == "cheap"


def test_a_job_that_awaits_its_checks_keeps_its_promise_and_spends_nothing():
    cluster = with_budget(one_queue())
    cluster.submit("a", "q", cpu=1, limit=2000)
    cluster.report("a", admitted=False)
    cluster.now += 1500
    cluster.submit("b", "q", cpu=1, limit=2000)
    assert (cluster.reasons, cluster.scheduler.budgets.account("b").spent) == ({"b": HELD}, 0)


def test_what_one_job_gives_back_stirs_only_a_few_of_those_that_are_held(monkeypatch):
    cluster, judged, cover_of = with_budget(one_queue()), [], budgets.cover_of
    monkeypatch.setattr(cluster.scheduler, "validate", lambda: None)
    for number in range(500):
        cluster.enqueue(f"j{number}", "q", cpu=1, limit=HOUR)
    cluster.settle()
    monkeypatch.setattr(budgets, "cover_of", lambda *arguments: judged.append(0) or cover_of(*arguments))
    cluster.finish("j0")
    told = [each.key for each in cluster.decide()]
    assert (told, len(judged) < 50) == (["j1"], True)


@pytest.mark.parametrize("seed", range(6))
def test_jobs_with_limits_never_overspend_and_none_that_is_covered_is_held(seed):
    rng, cluster = random.Random(seed), one_queue(6)
    cluster.policy("q", backfill=rng.choice([None, {}]), perUser=rng.choice([{}, {"maxRunning": 2}]))
    account, costs = with_budget(cluster, "0.3", period="Day").scheduler.budgets.account("b"), {}
    for number in range(40):
        cpu, limit = rng.randint(1, 3), rng.choice([10, 60, 200])
        costs[f"j{number}"] = cpu * limit
        cluster.submit(f"j{number}", "q", cpu=cpu, limit=limit, user=rng.choice("ab"))
        cluster.wait(rng.choice([1, 5, 20, 20, 30_000]))
        for name in [rng.choice(sorted(cluster.running))] if cluster.running and rng.random() < 0.3 else ():
            if name in cluster.submitted:
                cluster.finish(name)
        cluster.settle()
        assert account.available > -1e-6
        entries = cluster.scheduler.cluster_queue("q").pending.entries
        assert {name for name in entries if costs[name] > account.available + 1e-6} == {
            name for name, entry in entries.items() if entry.hold
        }


def test_estimates_know_of_renewals():
    cluster = with_budget(one_queue(), period="Day")
    for name, limit in (("a", HOUR), ("b", HOUR), ("c", HOUR), ("huge", DAY)):
        cluster.submit(name, "q", cpu=1, limit=limit)

    def of(name):
        return outcome(estimate(cluster.scheduler, cluster.submitted[name], cluster.now))

    assert (of("b").at, of("c").at, type(of("huge"))) == (DAY, 2 * DAY, Never)
    with_budget(cluster)
    assert of("b") == Unknown("Budget b will not cover it, unless that is raised")


@pytest.mark.parametrize("when_spent", ["Hold", "Evict"])
def test_an_estimate_ends_although_a_job_of_another_tree_spends_every_period(when_spent):
    cluster = with_budget(one_queue(), scope={"user": "ada"}, period="Day", whenSpent=when_spent)
    cluster.queue("other", resourceGroups=quotas(a=1))
    cluster.submit("elsewhere", "other", cpu=1, user="ada")
    cluster.submit("endless", "q", cpu=10)
    cluster.submit("waits", "q", cpu=1, user="ada")
    answer = outcome(estimate(cluster.scheduler, cluster.submitted["waits"], cluster.now, most_steps=10**9))
    assert isinstance(answer, Unknown)


def simulated(jobs, **fields):
    spec = {"scope": {"clusterQueue": "main"}, "resource": "cpu", "hours": "2", "period": "Day", **fields}
    return {
        each.job.name: each for each in simulate(setups.one_queue(setups.manifest("Budget", "b", spec)), jobs).outcomes
    }


def test_the_simulator_holds_jobs_until_the_budget_renews():
    jobs = [setups.job(name, 0, 1800, 2, time_limit=2400) for name in "abc"] + [
        setups.job("d", 0, 9, 1, time_limit=DAY)
    ]
    outcomes = simulated(jobs)
    assert [outcomes[name].runs[0].start for name in "abc"] == [0, DAY, 2 * DAY]
    assert "Budget b has 2 in all" in outcomes["d"].reason


def test_the_simulator_evicts_and_gives_up_on_a_job_that_can_never_end():
    (saved,) = simulated([setups.job("a", 0, 3 * HOUR, 1, checkpoint=60)], whenSpent="Evict").values()
    assert [(run.start, run.end, run.eviction) for run in saved.runs] == [
        (0, 2 * HOUR, "BudgetSpent"),
        (DAY, DAY + HOUR, ""),
    ]
    (endless,) = simulated([setups.job("a", 0, 3 * HOUR, 1)], whenSpent="Evict").values()
    assert (endless.state, endless.runs[-1].end < math.inf) == ("Stuck", True)
    assert "before a Budget evicts it" in endless.reason


def test_the_simulator_names_a_budget_that_applies_to_nothing():
    spec = {"scope": {"clusterQueue": "mian"}, "resource": "cpu", "hours": 1}
    result = simulate(setups.one_queue(setups.manifest("Budget", "b", spec)), [setups.job("a", 0, 1, 1)])
    assert "Budget b has no effect: There is no ClusterQueue mian; correct spec.scope." in result.notes


def test_the_simulator_honours_the_limits_of_users():
    policy = setups.manifest("ClusterQueuePolicy", "main", {"perUser": {"maxRunning": 1, "maxWaiting": 1}})
    jobs = [setups.job(name, 0, 10, 1, user=name[0]) for name in ("a1", "a2", "a3", "b1")]
    outcomes = simulate(setups.one_queue(policy), jobs).outcomes
    assert [each.runs[0].start if each.runs else None for each in outcomes] == [0, 10, None, 0]
    assert "perUser.maxWaiting" in outcomes[2].reason


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 61, 70])
def test_budgets_keep_the_scheduler_sound_among_preemptions_and_edits(seed):
    world = World(seed)
    rng, cluster, enqueue = world.random, world.cluster, world.cluster.enqueue

    def edit_a_budget():
        scope = rng.choice([{"clusterQueue": rng.choice(list(world.specs))}, {"user": "a"}])
        weights = {name: rng.choice([0, 1, 3]) for name in cluster.scheduler.context.flavors if rng.random() < 0.5}
        fields = {"scope": scope, "flavorWeights": weights, "whenSpent": rng.choice(["Hold", "Evict"])}
        spec = rng.choice([None, *(spec_of(hours, **fields) for hours in ("0.01", "0.05", "0.2"))])
        cluster.scheduler.set_budget(rng.choice("xy"), spec, cluster.now)

    def enqueue_as_somebody(name, queue, *pods, **options):
        enqueue(name, queue, *pods, user=rng.choice("ab"), limit=rng.choice([None, 20, 200]), **options)

    for name in world.specs:
        cluster.policy(name, backfill=rng.choice([None, {}]), perUser=rng.choice([{}, {"maxRunning": 3}]))
    cluster.enqueue = enqueue_as_somebody
    for step in range(25):
        if step % 5 == 0:
            edit_a_budget()
        world.step()
        cluster.settle(lambda victims: [rng.choice(sorted(victims))])
        entries = (
            each for queue in cluster.scheduler.hierarchy.queues.values() for each in queue.pending.entries.values()
        )
        for entry in entries:
            told = cluster.reasons.get(entry.workload.key) in (HELD, WaitReason.EXCEEDS_BUDGET)
            assert told == bool(entry.hold)
