"""Each rule of a Workload's life: a status, and what one write makes of it."""

from typing import NamedTuple

import pytest

from pykueue.api import state
from pykueue.api.config.settings import RequeuingStrategy, WaitForPodsReady
from pykueue.api.meta import ObjectMeta
from pykueue.api.reasons import PreemptionReason, WaitReason
from pykueue.queueing.draft import Draft
from pykueue.queueing.lifecycle import Lifecycle
from pykueue.queueing.messages import Preemption
from pykueue.scheduler import PlacementFailed, Reserve, Unplaced, Wait
from pykueue.scheduler.decisions import Grant
from tests.queueing.world import NOW, World, admitted, at, check, reserved, workload

RESERVE = Reserve("ns/w", "cq", (Grant("main", 1, {"cpu": "f"}, {"cpu": 1000}),))
WAIT = Wait("ns/w", "cq", WaitReason.WAITING_FOR_QUOTA)
PREEMPTION = Preemption(PreemptionReason.RECLAMATION, ObjectMeta("other", "ns", uid="u"), "/cq", "/cq")
NO_ROOM = Unplaced("main", "f", 1)
CHECKED, HOLD, DRAIN = {"checked": True}, {"stopPolicy": "Hold"}, {"stopPolicy": "HoldAndDrain"}
INACTIVE = {"active": False}
STARTS = "QuotaReserved=True/QuotaReserved Admitted=True/Admitted"
NO_QUOTA = "Admitted=False/NoReservation"


class Rule(NamedTuple):
    name: str
    before: object
    changes: str
    """Every condition whose status or reason changes. One that goes is `Type=`."""
    events: str = ""
    decision: object = None
    world: dict = {}
    pods_ready: WaitForPodsReady | None = None
    again_in: float = float("inf")


# fmt: off
RULES = [
    Rule("a new Workload is left alone until it is tried", workload(), ""),
    Rule("a finished Workload takes no decision", workload("Finished=True/Failed"), "", decision=RESERVE),
    Rule("a reservation admits at once without checks", workload(), STARTS, decision=RESERVE),
    Rule("a reservation ends an eviction", workload("Evicted=True/Preempted", "Preempted=True/InClusterQueue"),
         f"{STARTS} Evicted=False/QuotaReserved Preempted=False/QuotaReserved", decision=RESERVE),
    Rule("a Workload on hold takes no reservation", workload("QuotaReserved=False/OnHold", NO_QUOTA), "",
         decision=RESERVE),
    Rule("a deactivated Workload takes no reservation", workload(spec=INACTIVE),
         f"Evicted=True/Deactivated QuotaReserved=False/Deactivated {NO_QUOTA}", decision=RESERVE),
    Rule("a new reason for waiting is a Warning", workload(),
         f"QuotaReserved=False/WaitingForQuota {NO_QUOTA}", "WaitingForQuota", WAIT),
    Rule("the same reason is no Event", workload("QuotaReserved=False/WaitingForQuota", NO_QUOTA), "", decision=WAIT),
    Rule("the scheduler's reason stands until the next attempt",
         workload("QuotaReserved=False/ExceedsMaxQuota", NO_QUOTA), ""),
    Rule("a precondition's reason goes with its cause", workload("QuotaReserved=False/Suspended", NO_QUOTA),
         "QuotaReserved=False/PendingEvaluation"),
    Rule("a limit's reason goes with its policy", workload("QuotaReserved=False/HeldByLocalQueue", NO_QUOTA),
         "QuotaReserved=False/PendingEvaluation"),
    Rule("a precondition goes before the scheduler's reason", workload(),
         f"QuotaReserved=False/Suspended {NO_QUOTA}", "Suspended", WAIT, {"local": HOLD}),
    Rule("devices that cannot be counted take it out of the queue", workload(),
         f"QuotaReserved=False/Misconfigured Requeued=False/Inadmissible {NO_QUOTA}", "Misconfigured",
         world={"countable": False}),
    Rule("devices that can be counted bring it back", workload("Requeued=False/Inadmissible"),
         "Requeued=True/Admissible"),

    Rule("a reservation waits for its checks", workload(),
         "QuotaReserved=True/QuotaReserved Admitted=False/UnsatisfiedAdmissionChecks", "", RESERVE, CHECKED),
    Rule("ready checks admit", reserved(admissionChecks=check("Ready")), "Admitted=True/Admitted", world=CHECKED),
    Rule("a check that is added later does not undo an admission", admitted(), "", world=CHECKED),
    Rule("a Retry evicts", admitted(admissionChecks=check("Retry")),
         "Evicted=True/AdmissionCheck", "EvictedDueToAdmissionCheck", world=CHECKED),
    Rule("a Retry's delay is waited out", admitted(admissionChecks=check("Retry", requeueAfterSeconds=30)),
         "Evicted=True/AdmissionCheck", "EvictedDueToAdmissionCheck", world=CHECKED, again_in=30),
    Rule("a rejection marks it for deactivation", admitted(admissionChecks=check("Rejected")),
         "DeactivationTarget=True/AdmissionCheck", "AdmissionCheckRejected", world=CHECKED),

    Rule("a preemption evicts, and the quota stays", admitted(),
         "Evicted=True/Preempted Preempted=True/InCohortReclamation",
         "EvictedDueToPreempted Preempted PreemptedWorkload", PREEMPTION),
    Rule("an evicted Workload is not preempted again", admitted("Evicted=True/AdmissionCheck"), "", "", PREEMPTION),
    Rule("a failed node without a replacement evicts", admitted(),
         "Evicted=True/NodeFailures", "EvictedDueToNodeFailures", PlacementFailed("ns/w", NO_ROOM, ("n",), True)),
    Rule("a delayed placement that fails only warns", admitted(),
         "", "SecondPassFailed", PlacementFailed("ns/w", NO_ROOM, ())),

    Rule("a hold leaves the admitted running", admitted(), "", world={"local": HOLD, "cluster": HOLD}),
    Rule("a draining LocalQueue evicts", admitted(),
         "Evicted=True/LocalQueueStopped", "EvictedDueToLocalQueueStopped", world={"local": DRAIN, "cluster": DRAIN}),
    Rule("a draining ClusterQueue evicts", admitted(),
         "Evicted=True/ClusterQueueStopped", "EvictedDueToClusterQueueStopped", world={"cluster": DRAIN}),
    Rule("a hold cancels a reservation", reserved(),
         f"QuotaReserved=False/Suspended {NO_QUOTA}", "Suspended", world={"local": HOLD}),
    Rule("a missing queue cancels a reservation", reserved(),
         f"QuotaReserved=False/Misconfigured {NO_QUOTA}", "Misconfigured", world={"cluster": None}),
    Rule("a restarted LocalQueue requeues", workload("Requeued=False/LocalQueueStopped"),
         "Requeued=True/LocalQueueRestarted"),
    Rule("a restarted ClusterQueue requeues", workload("Requeued=False/ClusterQueueStopped"),
         "Requeued=True/ClusterQueueRestarted"),

    Rule("deactivation evicts", admitted(spec=INACTIVE), "Evicted=True/Deactivated", "EvictedDueToDeactivated"),
    Rule("our own deactivation names its cause", admitted("DeactivationTarget=True/AdmissionCheck", spec=INACTIVE),
         "Evicted=True/DeactivatedDueToAdmissionCheck DeactivationTarget=",
         "EvictedDueToDeactivatedDueToAdmissionCheck"),
    Rule("reactivation requeues", workload("Requeued=False/DeactivatedDueToAdmissionCheck"),
         "Requeued=True/Reactivated"),

    Rule("a time limit sets a timer", admitted(spec={"maximumExecutionTimeSeconds": 130}), "", again_in=30),
    Rule("earlier runs count towards a time limit",
         admitted(spec={"maximumExecutionTimeSeconds": 130}, accumulatedPastExecutionTimeSeconds=30),
         "DeactivationTarget=True/MaximumExecutionTimeExceeded", "MaximumExecutionTimeExceeded"),
    Rule("pods have until the timeout", admitted(), "", pods_ready=WaitForPodsReady(130), again_in=30),
    Rule("ready pods stop the timer", admitted("PodsReady=True/Started"), "", pods_ready=WaitForPodsReady(1)),
    Rule("late pods evict", admitted("PodsReady=False/WaitForStart"),
         "Evicted=True/PodsReadyTimeout", "EvictedDueToPodsReadyTimeout", pods_ready=WaitForPodsReady(100)),
    Rule("pods that do not recover evict", admitted("PodsReady=False/WaitForRecovery"),
         "Evicted=True/PodsReadyTimeout", "EvictedDueToPodsReadyTimeout", pods_ready=WaitForPodsReady(999, 100)),
    Rule("too many timeouts mark it for deactivation", admitted(requeueState={"count": 1}),
         "DeactivationTarget=True/RequeuingLimitExceeded",
         pods_ready=WaitForPodsReady(1, requeuing_strategy=RequeuingStrategy(backoff_limit_count=1))),
    Rule("a back-off is waited out", workload("Requeued=False/PodsReadyTimeout", requeueState={"requeueAt": at(30)}),
         "", again_in=30),
    Rule("the end of a back-off requeues",
         workload("Requeued=False/PodsReadyTimeout", requeueState={"requeueAt": at(0)}),
         "Requeued=True/BackoffFinished"),
]
# fmt: on


def advanced(subject, decision=None, world=None, pods_ready=None):
    draft = Draft(subject, NOW)
    Lifecycle(World(**(world or {})).preconditions, pods_ready).advance(draft, decision)
    return draft


def conditions_of(subject):
    return {each.type: f"{each.status}/{each.reason}" for each in subject.status.conditions}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule(rule):
    draft = advanced(rule.before, rule.decision, rule.world, rule.pods_ready)
    old, new = conditions_of(rule.before), conditions_of(draft.workload)
    assert {f"{type}={new.get(type, '')}" for type in old | new if old.get(type) != new.get(type)} == set(
        rule.changes.split()
    )
    assert [notice.reason for notice in draft.notices] == rule.events.split()
    assert draft.again_at - NOW == rule.again_in
    assert not advanced(draft.workload, None, rule.world, rule.pods_ready).changed, "one write must carry it all"


@pytest.mark.parametrize(("timeouts", "seconds"), [(0, 60), (1, 120), (5, 1920), (6, 3600)])
def test_the_back_off_doubles_up_to_its_maximum(timeouts, seconds):
    draft = advanced(admitted(requeueState={"count": timeouts}), pods_ready=WaitForPodsReady(1))
    assert state.requeue_at(draft.workload) == at(seconds)


@pytest.mark.parametrize("seconds", [1, 600, 2**31 - 1])
def test_a_default_time_limit_is_read_back_from_its_condition(seconds):
    draft = advanced(workload(), Reserve(RESERVE.key, "cq", RESERVE.grants, seconds))
    assert state.holds(draft.workload, state.TIME_LIMIT).message == f"{seconds} s, its LocalQueue's default"
    assert state.time_limit(draft.workload) == seconds


@pytest.mark.parametrize(
    ("subject", "phase"),
    [
        (workload(), "Pending"),
        (reserved(), "QuotaReserved"),
        (admitted("Evicted=True/Preempted"), "Admitted"),
        (admitted("Finished=True/Succeeded"), "Finished"),
    ],
)
def test_the_phase(subject, phase):
    assert state.phase(subject) == phase
