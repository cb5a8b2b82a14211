"""Trials on a copy, held against the scheduler that they were copied from, in seeded random worlds."""

import copy

import pytest

from pykueue.api.budgets import BudgetScope, BudgetSpec
from pykueue.explain import changes
from pykueue.explain.search import find_fixes
from pykueue.explain.waiting import binding_limit
from pykueue.explain.what_if import MAX_PARTICIPANTS, Pace, WhatIf
from pykueue.scheduler import FlavorResource, Pending, PlacementDelay, Scheduler
from tests.scheduler.worlds import World
from tests.support.rehearsal import Rehearsal, quotas

SEEDS = range(31)


def settled(seed):
    world = World(seed)
    for _ in range(12):
        world.step()
        world.cluster.settle()
    return world.cluster


def fixes_of(cluster, name):
    what_if = WhatIf(
        cluster.scheduler, cluster.scheduler.get(name), cluster.now, lambda each: cluster.submitted[each.key]
    )
    today = what_if.run()
    return None if today.admitted else list(find_fixes(what_if, today, {}))


def is_admitted_after(fix, cluster, name):
    workload, evictions = cluster.scheduler.get(name), cluster.evictions[name]
    for change in fix.changes:
        if isinstance(change, changes.Departure):
            for each in change.workloads:
                cluster.finish(each.key)
        else:
            workload = change.apply(cluster.scheduler, workload, cluster.now)
    cluster.submitted[name] = workload
    cluster.scheduler.put(workload, cluster.now)
    cluster.settle()
    return name in cluster.grants or cluster.evictions[name] > evictions


@pytest.mark.parametrize("seed", SEEDS)
def test_every_waiting_workload_has_fixes_and_each_admits_it(seed):
    cluster = settled(seed)
    for name in sorted(cluster.submitted.keys() - cluster.grants.keys())[:2]:
        fixes = fixes_of(cluster, name)
        assert fixes, name
        for fix in fixes:
            assert is_admitted_after(fix, settled(seed), name), fix


@pytest.mark.parametrize(
    ("seed", "name"),
    [
        pytest.param(296, "w10", id="it matters how soon victims stop"),
        pytest.param(307, "w12", id="an earlier preemptor is still in front"),
        pytest.param(320, "w13", id="a partly admitted victim comes back whole"),
        pytest.param(674, "w8", id="it has preempted the same victims before"),
        pytest.param(577, "w11", id="it is not about to start by a repeated eviction"),
    ],
)
def test_fixes_hold_around_preemptions(seed, name):
    fixes = fixes_of(settled(seed), name)
    assert fixes and all(is_admitted_after(fix, settled(seed), name) for fix in fixes)


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_asking_changes_no_later_decision(seed):
    asked, left_alone = World(seed), World(seed)
    for _ in range(12):
        for world in (asked, left_alone):
            world.step()
        for name in list(asked.cluster.submitted.keys() - asked.cluster.grants.keys())[:1]:
            fixes_of(asked.cluster, name)
        assert asked.cluster.decide() == left_alone.cluster.decide()
        for world in (asked, left_alone):
            world.cluster.settle()


def test_a_fork_has_all_that_its_scheduler_was_told():
    cluster = Rehearsal()
    cluster.flavor("a", topologyName="racks", nodeLabels={"pool": "a"})
    cluster.node("n", {"cpu": 4}, pool="a", rack="r")
    cluster.topology("racks", "rack")
    cluster.scheduler.set_check("capacity", PlacementDelay.PROVISIONING)
    cluster.cohort("team", resourceGroups=quotas(a=1))
    cluster.queue("q", cohortName="team", resourceGroups=quotas(a=1))
    cluster.policy("q", backfill={})
    cluster.local_policy(maxRunning=1)
    cluster.reserve("later", 10**6, 2 * 10**6)
    cluster.scheduler.set_budget("b", BudgetSpec(BudgetScope(cluster_queue="q"), "cpu", "1"), cluster.now)
    cluster.scheduler.set_spent("b", 60, cluster.now, cluster.now)
    cluster.settle()
    told = {"flavor", "topology", "check", "cohort", "cluster_queue", "cluster_queue_policy", "local_queue_policy"}
    told |= {"reservation", "budget", "spent"}
    setters = {name.removeprefix("set_") for name in dir(Scheduler) if name.startswith("set_")}
    assert setters - {"awaited"} == told, "call the new setter above, and copy what it sets"

    def state_of(scheduler):
        hierarchy, queue = scheduler.hierarchy, scheduler.cluster_queue("q")
        settings = scheduler.context.flavors, hierarchy.delays, hierarchy.policies, hierarchy.cohort_specs
        calendar, account = hierarchy.reservations, scheduler.budgets.account("b")
        return *settings, queue.spec, queue.policy, queue.topology, list(calendar), account.spec, account.spent

    original = cluster.scheduler
    fork, before = original.fork(original.cluster_queue("q").tree), copy.deepcopy(state_of(original))
    assert state_of(fork) == before
    fork.set_flavor("a", None)
    fork.set_check("capacity", None)
    fork.set_spent("b", 0, cluster.now, cluster.now)
    fork.set_local_queue_policy("/main", None)
    assert state_of(original) == before


def test_far_back_in_a_long_line_it_takes_priority_as_well_as_quota():
    cluster = Rehearsal()
    cluster.flavor("a")
    cluster.queue("q", resourceGroups=quotas(a=1))
    for number in range(2 * MAX_PARTICIPANTS):
        cluster.enqueue(f"w{number}", "q", cpu=1)
    cluster.submit("x", "q", cpu=1)
    (fix,) = fixes_of(cluster, "x")
    assert fix.changes == (changes.Priority(1), changes.MoreQuota(FlavorResource("a", "cpu"), "nominal_quota", 2000))
    assert is_admitted_after(fix, cluster, "x")


@pytest.mark.parametrize(
    ("own", "team", "needed", "expected"),
    [
        ((2, 1), 0, 4, ("q", 2000, 1000, 0)),
        (2, (0, 3), 6, ("team", 2000, 3000, 0)),
        (2, 0, 9, ("root", 8000, None, 4000)),
    ],
)
def test_the_limit_that_binds(own, team, needed, expected):
    cluster = Rehearsal()
    cluster.flavor("a")
    cluster.cohort("team", parentName="root", resourceGroups=quotas(a=team))
    cluster.queue("q", cohortName="team", resourceGroups=quotas(a=own))
    cluster.queue("lender", cohortName="root", resourceGroups=quotas(a=(10, None, 6)))
    cluster.submit("x", "q", cpu=needed)
    (shortage,) = cluster.obstacles["x"]
    limit = binding_limit(cluster.scheduler.cluster_queue("q"), shortage)
    assert (limit.node.name, limit.quota, limit.borrowing, limit.withheld) == expected


def test_the_line_is_in_the_order_of_admission():
    cluster = Rehearsal()
    cluster.flavor("a")
    cluster.queue("q", resourceGroups=quotas(a=0))
    for number, priority in enumerate([0, 5, 0, -1, 5]):
        cluster.submit(f"w{number}", "q", cpu=1, priority=priority)
    line = [each.key for each in cluster.scheduler.cluster_queue("q").in_order()]
    cluster.queue("q", resourceGroups=quotas(a=9))
    assert line == [decision.key for decision in cluster.decide()] == ["w1", "w4", "w0", "w2", "w3"]


def test_the_constructor_puts_nothing_and_trials_pause_after_each_step(monkeypatch):
    cluster = next(each for each in map(settled, SEEDS) if each.grants and each.submitted.keys() - each.grants.keys())
    workload = next(each for each in map(cluster.scheduler.get, cluster.submitted) if isinstance(each, Pending))
    steps, put, pace = [], Scheduler.put, Pace()
    pace.pause = lambda: steps.append(".")
    monkeypatch.setattr(Scheduler, "put", lambda *arguments: (steps.append("p"), put(*arguments)))
    what_if = WhatIf(cluster.scheduler, workload, cluster.now, lambda each: cluster.submitted[each.key], pace)
    assert not steps
    what_if.run()
    assert "p.p." in "".join(steps)
    assert "ppp" not in "".join(steps)
