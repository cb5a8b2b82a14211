"""The scheduler's decisions in plain words. No message changes with other Jobs, so each is written once."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pykueue.api import conditions, keys, state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload
from pykueue.queueing.draft import PREVIOUSLY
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
_NAMED = "; preemptor: "
_TERMS = " to make way for "  # in a notice and in a cut, after which the job still runs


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
    """A decision that a Workload must make way, with all that its message names."""

    reason: PreemptionReason
    preemptor: ObjectMeta
    preemptor_path: str
    victim_path: str
    notice_until: float | None = None
    """Set if it is only given notice."""
    shrinks_to: int | None = None
    """Set if it only loses pods."""

    @property
    def beneficiary(self) -> str:
        """The preemptor, by its UIDs, and its ground."""
        job = self.preemptor.labels.get(keys.JOB_UID, "UNKNOWN")
        return f"a Workload (UID: {self.preemptor.uid}, JobUID: {job}) {self.reason.ground}"

    def message(self, namespace: str) -> str:
        """The message of a victim in `namespace`. Its owner may not see other namespaces, so those get only UIDs."""
        meta = self.preemptor
        paths = f"preemptor path: {self.preemptor_path}; preemptee path: {self.victim_path}"
        message = f"It made way for {self.beneficiary}; {paths}"
        name = f"{owner.kind.lower()}/{owner.name}" if (owner := meta.controller) else f"workload/{meta.name}"
        return message + _NAMED + name if meta.namespace == namespace else message


class Preemptor(NamedTuple):
    """What a victim's message says of the Workload that it made way for. No field of a Workload holds this."""

    uid: str
    reason: PreemptionReason | None = None
    name: str = ""
    """Its job as `kind/name`, if that is of the victim's namespace."""

    def sentence(self, who: str) -> str:
        return f"It made way for {who}, {self.reason.ground}" if self.reason else f"It made way for {who}"


def read_preemption(message: str) -> Preemptor | None:
    """The preemptor in a `Preemption.message`, or its UID alone in Kueue's."""
    if _TERMS in message or (found := _PREEMPTOR.search(message)) is None:
        return None
    reason = next((each for each in PreemptionReason if each.ground in message), None)
    return Preemptor(found[1], reason, message.partition(_NAMED)[2])


def with_names(message: str, name_of: Callable[[str], str]) -> str:
    """The message of a notice or a cut, with a name in place of the preemptor's UIDs. Any other stays as it is."""
    return _PREEMPTOR.sub(lambda found: f"{name_of(found[1])},", message) if _TERMS in message else message


class LastEviction(NamedTuple):
    """A Workload's latest eviction. The reason and the time are empty once its conditions no longer show them."""

    reason: str
    message: str
    time: datetime | None


def last_eviction(workload: Workload) -> LastEviction | None:
    """`Evicted` is reset when the Workload has quota again. `Requeued` then still tells of a return made at once."""
    if (evicted := conditions.find(workload.status.conditions, state.EVICTED)) is None:
        return None
    message, requeued = evicted.message.removeprefix(PREVIOUSLY), state.holds(workload, state.REQUEUED)
    telling = evicted if evicted.status == "True" else requeued if requeued and requeued.message == message else None
    if telling is None:
        return LastEviction("", message, None)
    return LastEviction(telling.reason, message, telling.last_transition_time)
