"""The scheduler's decisions in plain words. No message changes with other Jobs, so each is written once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pykueue.api import keys
from pykueue.api.meta import ObjectMeta
from pykueue.scheduler import (
    Mismatch,
    PlacementFailed,
    PreemptionReason,
    Shortage,
    Unplaced,
    Wait,
    WaitReason,
)

_MAX_OBSTACLES = 8
_PREEMPTOR = re.compile(r"a [Ww]orkload \(UID: ([^,)]+)(, JobUID: [^)]+)?\)")  # in our message and in Kueue's


def headline(wait: Wait) -> str:
    """The message for a waiting Workload, without its obstacles."""
    if wait.reason is WaitReason.WAITING_FOR_QUOTA and [type(each) for each in wait.obstacles] == [Unplaced]:
        return f"It waits for other Workloads to leave the nodes of ClusterQueue {wait.cluster_queue}"
    return real_reason(wait).traits.headline.format(wait.cluster_queue)


def why_waiting(wait: Wait) -> str:
    if wait.reason.traits.terse:
        return headline(wait)
    details = [obstacle.describe() for obstacle in wait.obstacles[:_MAX_OBSTACLES]]
    if len(wait.obstacles) > _MAX_OBSTACLES:
        details.append(f"and {len(wait.obstacles) - _MAX_OBSTACLES} more")
    return f"{headline(wait)}: {'; '.join(details) or 'what is free is promised to a Workload ahead of it'}"


def real_reason(wait: Wait) -> WaitReason:
    """The reason that the obstacles bear out. Kueue's can come from a flavor that was passed over."""
    shortages = [each for each in wait.obstacles if isinstance(each, Shortage)]
    if wait.reason not in (WaitReason.NO_MATCHING_FLAVOR, WaitReason.EXCEEDS_MAX_QUOTA) or not shortages:
        return wait.reason
    if not all(isinstance(each, Shortage | Mismatch) for each in wait.obstacles):
        return wait.reason
    too_small = {each.flavor for each in shortages if each.needed > each.most}
    hopeless = too_small.issuperset(each.flavor for each in shortages)
    return WaitReason.EXCEEDS_MAX_QUOTA if hopeless else WaitReason.WAITING_FOR_QUOTA


def why_stranded(stranded: PlacementFailed) -> str:
    opening = (
        f"Node {', '.join(stranded.failed)} failed, and has no replacement" if stranded.failed else "It has no nodes"
    )
    return f"{opening}: {stranded.obstacle.describe()}"


@dataclass(frozen=True, slots=True)
class Preemption:
    """A `Preempt` decision, with all that its message names."""

    reason: PreemptionReason
    preemptor: ObjectMeta
    preemptor_path: str
    victim_path: str

    @property
    def message(self) -> str:
        """The victim's message. It gives only UIDs, as its owner may have no right to see another namespace."""
        job = self.preemptor.labels.get(keys.JOB_UID, "UNKNOWN")
        return (
            f"It made way for a Workload (UID: {self.preemptor.uid}, JobUID: {job}) {self.reason.ground};"
            f" preemptor path: {self.preemptor_path}; preemptee path: {self.victim_path}"
        )


def read_preemption(message: str) -> tuple[str, PreemptionReason | None] | None:
    """The preemptor's UID and the reason in a `Preemption.message`, or the UID alone in Kueue's.

    No field of a Workload holds the UID, nor the reason once the Workload has quota again.
    """
    found = _PREEMPTOR.search(message)
    return (found[1], next((each for each in PreemptionReason if each.ground in message), None)) if found else None


def name_preemptor(message: str, names: Mapping[str, str]) -> str:
    """A message with the preemptor's name, if `names` has its UID, in place of its UIDs."""
    return _PREEMPTOR.sub(lambda found: names.get(found[1], found[0]) if found[2] else found[0], message)
