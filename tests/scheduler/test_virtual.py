"""The rules of the virtual clock, which the simulator, estimates and what-ifs share."""

import math

import pytest
from msgspec.structs import replace

from pykueue.scheduler import Reserve, Reserved, VirtualCluster
from tests.policies.builders import BY_PRIORITY, one_queue


def cluster_and_jobs(quota, jobs, **spec):
    """An empty cluster at time 0, and a record for each (cpu, time limit, priority), oldest first."""
    source = one_queue(quota, **spec)
    for name, (cpu, limit, priority) in jobs.items():
        source.enqueue(name, "q", cpu=cpu, limit=limit, priority=priority)
    records = [replace(source.submitted[name], queued_at=float(index)) for index, name in enumerate(jobs)]
    return VirtualCluster(one_queue(quota, **spec).scheduler, 0.0), records


def starts(cluster):
    return [(each.key, cluster.now) for cycle in cluster.run() for each in cycle or () if isinstance(each, Reserve)]


@pytest.mark.parametrize("end", [lambda c: c.advance(10), lambda c: c.finish("a")], ids=["by the clock", "as an event"])
def test_of_an_end_and_an_arrival_in_one_instant_the_older_workload_has_the_quota(end):
    cluster, (*early, new) = cluster_and_jobs(4, {"a": (4, 10, 0), "older": (3, 10, 0), "new": (2, 10, 0)})
    for record in early:
        cluster.submit(record)
    cluster.decide()
    end(cluster)
    cluster.submit(new)
    assert [key for key, _ in starts(cluster)] == ["older", "new"]


def test_a_victim_does_not_end_when_its_first_run_would_have():
    jobs = {"victim": (1, 20, 0), "urgent": (1, 5, 1), "last": (1, None, 0)}
    cluster, (victim, *later) = cluster_and_jobs(1, jobs, preemption=BY_PRIORITY)
    cluster.submit(victim)
    cluster.decide()
    cluster.advance(3)
    for record in later:
        cluster.submit(record)
    assert starts(cluster) == [("urgent", 3), ("victim", 8), ("last", 28)]
    assert (cluster.next_event, list(cluster.submitted)) == (math.inf, ["last"])


def test_decisions_are_carried_out_only_once_no_cycle_is_due():
    cluster, records = cluster_and_jobs(2, {"a": (1, None, 0), "b": (1, None, 0)})
    for record in records:
        cluster.submit(record)

    def is_admitted():
        return isinstance(record := cluster.scheduler.get("a"), Reserved) and record.admitted

    assert [is_admitted() for cycle in cluster.run() if cycle] == [False, False]
    assert is_admitted()
