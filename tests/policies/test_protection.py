"""The minimum run time."""

import pytest
from msgspec.structs import replace

from pykueue.scheduler import Policy
from pykueue.scheduler.decisions import VictimsProtected
from tests.policies.builders import BY_PRIORITY, one_queue
from tests.support.rehearsal import FAIR, Rehearsal, quotas

RECLAIMS = {"reclaimWithinCohort": "Any"}


@pytest.mark.parametrize("policy", [Policy(), FAIR])
@pytest.mark.parametrize(("preemptors_queue", "at"), [("q", 1030), ("owner", 1060)])
def test_the_preemptor_is_woken_when_the_protection_lapses(policy, preemptors_queue, at):
    cluster = Rehearsal(policy, tick=0)
    cluster.flavor("a")
    cluster.queue("q", cohortName="all", resourceGroups=quotas(a=2), preemption=BY_PRIORITY)
    cluster.queue("owner", cohortName="all", resourceGroups=quotas(a=2), preemption=RECLAIMS)
    cluster.policy("q", minimumRunTime={"withinClusterQueueSeconds": 30, "reclaimWithinCohortSeconds": 60})
    cluster.submit("victim", "q", cpu=4)
    cluster.submit("preemptor", preemptors_queue, cpu=2, priority=1)
    assert cluster.obstacles["preemptor"][-1] == VictimsProtected(at)
    assert cluster.scheduler.next_wake == at
    cluster.wait(100)
    assert cluster.started["preemptor"] == at


def test_an_older_workload_goes_instead_of_a_protected_one():
    cluster = one_queue(2, preemption=BY_PRIORITY)
    cluster.policy("q", minimumRunTime={"withinClusterQueueSeconds": 30})
    cluster.submit("old", "q", cpu=1)
    cluster.wait(30)
    cluster.submit("new", "q", cpu=1)
    cluster.submit("urgent", "q", cpu=1, priority=1)
    assert set(cluster.running) == {"new", "urgent"}


def test_waiting_for_admission_checks_does_not_use_it_up():
    cluster = one_queue(1, preemption=BY_PRIORITY)
    cluster.policy("q", minimumRunTime={"withinClusterQueueSeconds": 30})
    cluster.submit("victim", "q", cpu=1)
    cluster.wait(20)
    cluster.scheduler.put(replace(cluster.scheduler.get("victim"), admitted_at=cluster.now), cluster.now)
    cluster.submit("urgent", "q", cpu=1, priority=1)
    cluster.wait(100)
    assert cluster.started["urgent"] == 1050


@pytest.mark.parametrize("policy", [Policy(), FAIR])
@pytest.mark.parametrize("stream", ["q", "borrower"])
@pytest.mark.parametrize("gives_up", [False, True])
def test_a_stream_of_protected_newcomers_does_not_keep_the_preemptor_out(policy, stream, gives_up):
    cluster = Rehearsal(policy, tick=0)
    cluster.flavor("a")
    cluster.queue("q", cohortName="all", resourceGroups=quotas(a=4), preemption=BY_PRIORITY | RECLAIMS)
    cluster.queue("borrower", cohortName="all", resourceGroups=quotas(a=0))
    cluster.policy(stream, minimumRunTime={"withinClusterQueueSeconds": 100, "reclaimWithinCohortSeconds": 100})
    cluster.submit("first", stream, cpu=1)
    cluster.submit("preemptor", "q", cpu=4, priority=1)
    cluster.wait(50)
    cluster.submit("brief", stream, cpu=2, limit=50)
    cluster.submit("newcomer", stream, cpu=1)
    assert set(cluster.running) == {"first", "brief"}
    if gives_up:
        cluster.finish("preemptor")
        cluster.settle()
    cluster.wait(50)
    assert set(cluster.running) == ({"first", "newcomer"} if gives_up else {"preemptor"})
