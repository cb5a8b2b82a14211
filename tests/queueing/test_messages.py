"""The one message that is read back, and the wording of an obstacle that no other file knows."""

from typing import NamedTuple

import pytest

from pykueue.api import keys
from pykueue.api.meta import ObjectMeta
from pykueue.api.reasons import PreemptionReason, WaitReason
from pykueue.queueing.messages import Preemption, read_preemption, why_waiting
from pykueue.scheduler import Wait

UID = "0b6f7c1e-5d0a-4c57-9b1e-3f6a2f0c9d11"


@pytest.mark.parametrize("labels", [{}, {keys.JOB_UID: "j"}])
@pytest.mark.parametrize("reason", PreemptionReason)
def test_a_preemption_is_read_back_from_its_message(reason, labels):
    preemption = Preemption(reason, ObjectMeta("urgent", "a", uid=UID, labels=labels), "/root/a", "/root/b")
    assert read_preemption(preemption.message("a")) == (UID, reason, "workload/urgent")
    assert read_preemption(preemption.message("b")) == (UID, reason, "")
    assert "urgent" not in preemption.message("b")


@pytest.mark.parametrize(
    ("message", "read"),
    [
        (
            f"It made way for a Workload (UID: {UID}, JobUID: UNKNOWN) which takes back quota that was lent;"
            " preemptor path: /a; preemptee path: /b",
            (UID, PreemptionReason.RECLAMATION, ""),
        ),
        (f"Preempted to accommodate a workload (UID: {UID}, JobUID: j) due to prioritization", (UID, None, "")),
        ("LocalQueue main is being drained", None),
    ],
    ids=["ours", "Kueue's", "another eviction"],
)
def test_stored_messages_are_understood(message, read):
    assert read_preemption(message) == read


def test_an_obstacle_words_itself():
    class Curfew(NamedTuple):
        hour: int

        def describe(self):
            return f"nothing starts after {self.hour}:00"

    wait = Wait("ns/w", "cq", WaitReason.HELD_BY_LOCAL_QUEUE, (Curfew(22),))
    assert why_waiting(wait) == "It waits for its turn in its LocalQueue: nothing starts after 22:00"
