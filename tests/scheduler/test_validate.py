"""`Scheduler.validate()` finds planted faults, and no what-if outlives its trial."""

import pytest
from msgspec.structs import replace

from pykueue.api.domains import HOSTNAME
from pykueue.scheduler import CycleError, FlavorResource
from pykueue.scheduler.journal import trial
from pykueue.scheduler.preemption import Search
from tests.support.rehearsal import FAIR, Rehearsal, quotas

CPU = FlavorResource("a", "cpu")


def busy_cluster(*policy):
    """On one node and in one cohort: `low` and `other` run, `urgent` has yet to preempt, and two more wait."""
    cluster = Rehearsal(*policy)
    cluster.flavor("a", topologyName="t")
    cluster.node("n", {"cpu": 8})
    cluster.topology("t", HOSTNAME)
    for name in "qr":
        cluster.queue(
            name, cohortName="c", resourceGroups=quotas(a=4), preemption={"withinClusterQueue": "LowerPriority"}
        )
    for name, queue, cpu in (("low", "q", 4), ("other", "r", 4), ("first", "q", 3), ("second", "q", 2)):
        cluster.submit(name, queue, cpu=cpu)
    cluster.enqueue("urgent", "q", cpu=4, priority=9)
    cluster.enqueue("late", "r", cpu=1)
    return cluster


FAULTS = {
    "account of a queue": (lambda s, q: q.book({CPU: 1}), "accounts of q"),
    "account of a cohort": (lambda s, q: q.parent.accounts[CPU].add(1), "Cohort c"),
    "leaving": (lambda s, q: setattr(q.charges, "leaving", 0), "counts of q"),
    "pending count": (lambda s, q: q.charges.count_pending("/main", 1), "counts of q"),
    "local count": (lambda s, q: setattr(q.charges.local_counts["/main"], "admitted", 7), "counts of q"),
    "claim": (lambda s, q: q.claim("low"), "a claim in q"),
    "leaders": (lambda s, q: q.pending.subqueues[""].leaders.reverse(), "out of order"),
    "ready": (lambda s, q: q.pending.subqueues[""].ready.clear(), "out of order"),
    "index": (lambda s, q: q.pending.subqueues[""].parked.index.discard("second"), "an index of q"),
    "ranking": (lambda s, q: (q.tree.shares.update(()), q.tree.shares.under[q.parent].append(None)), "borrowers"),
    "by priority": (lambda s, q: q.charges.by_priority.clear(), "counts of q"),
    "sub-queue": (lambda s, q: setattr(q.pending.entries["first"], "subqueue", None), "wrong sub-queue"),
    "lost record": (lambda s, q: s._workloads.pop("first"), "misfiled"),
    "old record": (lambda s, q: s._workloads.update(low=replace(s.get("low"), priority=5)), "outdated"),
    "node usage": (lambda s, q: s.capacity.actual.book(s.get("low").placed), "usage of nodes"),
    "node reservation": (lambda s, q: s.node_reservations.reserve("gone", q, ()), "nodes are reserved"),
    "unready": (lambda s, q: setattr(s, "_unready", 0), "unready"),
    "slice": (lambda s, q: s._replaced.keep("low", None), "replaced slice"),
    "run queue": (
        lambda s, q: (s.put(replace(q.pending.entries["urgent"].workload, time_limit=5), 0), s._run_queue.pop(0)),
        "not in the run queue",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    cluster, (plant, message) = busy_cluster(), FAULTS[fault]
    cluster.decide()
    assert list(cluster.leaving) == ["low"]
    plant(cluster.scheduler, cluster.scheduler.cluster_queue("q"))
    with pytest.raises(AssertionError, match=message):
        cluster.scheduler.validate()


def test_trials_nest_and_undo_themselves():
    queue = busy_cluster().scheduler.cluster_queue("q")
    with trial() as outer:
        outer.book(queue, {CPU: 1})
        with trial() as inner:
            inner.book(queue, {CPU: 4000}, -1)
            assert queue.account(CPU).used == 1
        assert queue.account(CPU).used == 4001
    assert queue.account(CPU).used == 4000


@pytest.mark.parametrize("policy", [(), (FAIR,)], ids=["classical", "fair"])
def test_a_failure_in_a_victim_search_names_the_workload_and_leaves_no_booking(policy, monkeypatch):
    cluster = busy_cluster(*policy)
    monkeypatch.setattr(Search, "has_room", lambda *_, **__: 1 // 0)
    with pytest.raises(CycleError) as raised:
        cluster.decide()
    assert (raised.value.key, type(raised.value.__cause__)) == ("urgent", ZeroDivisionError)
    cluster.scheduler.wake("q")
    cluster.scheduler.validate()


@pytest.mark.parametrize("pauses", range(1, 5))
def test_an_abandoned_cycle_leaves_no_booking_and_loses_no_decision(pauses):
    cluster = busy_cluster()
    cycle = cluster.scheduler.cycle(cluster.now)
    assert [next(cycle) for _ in range(pauses)] == [()] * pauses
    cycle.close()
    cluster.scheduler.validate()
    cluster.decide()
    assert (list(cluster.leaving), cluster.reasons["urgent"]) == (["low"], "WaitingForPreemptedWorkloads")


def test_reading_changes_nothing():
    cluster = busy_cluster()
    cluster.queue("q", resourceGroups=quotas(a=9))
    queue = cluster.scheduler.cluster_queue("q")
    assert (queue.account(CPU).nominal, queue.account(FlavorResource("b", "cpu")).free()) == (4000, 0)
    assert list(queue.accounts) == list(queue.parent.accounts) == [CPU]
    cluster.scheduler.rebuild()
    assert queue.account(CPU).nominal == 9000
