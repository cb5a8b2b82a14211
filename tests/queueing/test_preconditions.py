"""Each precondition, as the scheduler, the condition and an explanation see it."""

import pytest

from pykueue.api import keys, state
from pykueue.explain.edits import JobEditor
from pykueue.explain.preconditions import Findings
from pykueue.queueing.draft import Draft
from pykueue.queueing.lifecycle import Lifecycle
from pykueue.queueing.preconditions import is_blocked
from tests.queueing.world import NOW, World, at, check, workload

GATE = {"annotations": {keys.ADMISSION_GATED_BY: "example.com/budget"}}
HOLD, CLOSED = {"stopPolicy": "Hold"}, {"namespaceSelector": None}
ON_HOLD = "QuotaReserved=False/OnHold"
NO_FLAVOR = {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [{"name": "gone", "resources": []}]}]}

# The world, the Workload, then: the explanation's reason, the condition's reason, and how the scheduler has it.
CASES = {
    "nothing is wrong": ({}, workload(), None, "", "eligible"),
    "being deleted": ({}, workload(metadata={"deletionTimestamp": at(0)}), "Deleting", "", "excluded"),
    "deactivated": ({}, workload(spec={"active": False}), "Deactivated", "Deactivated", "excluded"),
    "about to be deactivated": ({}, workload("DeactivationTarget=True/AdmissionCheck"), "Deactivated", "", "excluded"),
    "on hold": ({}, workload(ON_HOLD), "OnHold", "OnHold", "excluded"),
    "lacks pods": (
        *({}, workload("WaitingForReplacementPods=True/PodsFailed")),
        *("WaitingForReplacementPods", "", "excluded"),
    ),
    "names no queue": ({}, workload(spec={"queueName": ""}), "LocalQueueNotFound", "Misconfigured", "excluded"),
    "no LocalQueue": ({"local": None}, workload(), "LocalQueueNotFound", "Misconfigured", "excluded"),
    "LocalQueue stopped": ({"local": HOLD}, workload(), "LocalQueueStopped", "Suspended", "excluded"),
    "no ClusterQueue": ({"cluster": None}, workload(), "ClusterQueueNotFound", "Misconfigured", "ineligible"),
    "ClusterQueue stopped": ({"cluster": HOLD}, workload(), "ClusterQueueStopped", "Suspended", "eligible"),
    "ClusterQueue inactive": ({"cluster": NO_FLAVOR}, workload(), "ClusterQueueInactive", "Suspended", "eligible"),
    "namespace left out": ({"cluster": CLOSED}, workload(), "NamespaceNotAllowed", "Misconfigured", "ineligible"),
    "unreadable request": ({}, workload(cpu="lots"), "InvalidRequest", "Misconfigured", "eligible"),
    "gated": ({}, workload(metadata=GATE), "AdmissionGated", "AdmissionGated", "excluded"),
    "a check says Retry": (
        *({"checked": True}, workload("QuotaReserved=False/PendingEvaluation", admissionChecks=check("Retry"))),
        *("HeldByAdmissionCheck", "PendingEvaluation", "eligible"),
    ),
    "in back-off": ({}, workload(requeueState={"requeueAt": at(9)}), "BackingOff", "", "ineligible"),
    "not requeued yet": ({}, workload("Requeued=False/PodsReadyTimeout"), None, "", "ineligible"),
    "deactivation goes before a hold": (
        *({}, workload(ON_HOLD, spec={"active": False})),
        *("Deactivated", "Deactivated", "excluded"),
    ),
    "a hold goes before the queue": ({"local": None}, workload(ON_HOLD), "OnHold", "OnHold", "excluded"),
    "the queue goes before a gate": (
        *({"cluster": HOLD}, workload(metadata=GATE)),
        *("ClusterQueueStopped", "Suspended", "excluded"),
    ),
    "a later blocker still counts for the scheduler": (
        *({"cluster": HOLD | CLOSED}, workload()),
        *("ClusterQueueStopped", "Suspended", "ineligible"),
    ),
    "the condition passes over what it has no reason for": (
        *({"local": HOLD}, workload(metadata={"deletionTimestamp": at(0)})),
        *("Deleting", "Suspended", "excluded"),
    ),
}


def written(world, subject):
    draft = Draft(subject, NOW)
    Lifecycle(world.preconditions, None).advance(draft, None)
    return draft.workload


@pytest.mark.parametrize(("setup", "subject", "explained", "shown", "queued"), CASES.values(), ids=CASES)
def test_a_precondition(setup, subject, explained, shown, queued):
    world = World(**setup)
    finding = Findings(world.preconditions, lambda _: ()).of(subject, JobEditor(subject, (), exists=True))
    assert (finding and finding.reason) == explained
    assert finding is None or finding.remedies or explained == "Deleting"
    assert state.waiting_reason(written(world, subject)) == shown
    record = world.assumed().record(subject)
    assert ("excluded" if record is None else "ineligible" if record.ineligible else "eligible") == queued
    assert is_blocked(written(world, subject)) == (queued == "excluded" and subject.spec.active)


def test_one_message_names_a_closed_queue_and_invalid_requests():
    subject = written(World(cluster=CLOSED, countable=False), workload())
    assert state.fails(subject, state.QUOTA_RESERVED).message == (
        "It cannot be admitted: the namespaceSelector of ClusterQueue cq does not match namespace ns; no such device"
    )
