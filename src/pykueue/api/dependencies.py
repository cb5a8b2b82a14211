"""Dependencies between jobs: the annotations in which users name predecessors, and those that track each one.

The webhook turns each name into a `Predecessor`, which is bound to a UID. The controller adds how that job ended, and
never changes that again. Each has an annotation of its own, so that an outline keeps them however many there are.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from pykueue.api import keys
from pykueue.api.fields import DNS_SUBDOMAIN
from pykueue.api.meta import Json
from pykueue.api.reasons import WaitReason

MAX_PREDECESSORS = 100
_MOST_NAMED = 5
_REFERENCE = re.compile(rf"(?:([A-Za-z][-A-Za-z0-9.]*)/)?({DNS_SUBDOMAIN})")
_NOTED = re.compile("[a-z][-a-z0-9.]*/[a-z0-9][-a-z0-9.]*")  # on a job that is not queued, anybody can write the note
_LONGEST_REFERENCE = 512


class Ending(StrEnum):
    """How a job ended. The values are stored."""

    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    DELETED = "Deleted"
    NEVER_STARTS = "NeverStarts"


_WORDS = {
    Ending.SUCCEEDED: "succeeded",
    Ending.FAILED: "failed",
    Ending.DELETED: "was deleted before it was seen to finish",
    Ending.NEVER_STARTS: "will never start",
}


class _Rule(NamedTuple):
    verb: str
    met_by: tuple[Ending, ...]


RULES = {
    keys.AFTER: _Rule("succeed", (Ending.SUCCEEDED,)),
    keys.AFTER_ANY: _Rule("end", tuple(Ending)),
    keys.AFTER_FAILURE: _Rule("fail", (Ending.FAILED, Ending.DELETED)),
}
"""By the annotation that users write."""


class Predecessor(NamedTuple):
    """One job that another waits for."""

    key: str
    """The annotation that names it."""
    job: str
    """As kubectl prints it, such as `job.batch/prepare`."""
    uid: str
    ending: Ending | None = None

    @property
    def is_met(self) -> bool:
        return self.ending in RULES[self.key].met_by

    @property
    def can_never_be_met(self) -> bool:
        return self.ending is not None and not self.is_met


def parse_references(text: str) -> list[tuple[str, str]]:
    """The type and name of each job in a list like `job/a,rayjob/b`. Raises `ValueError`."""
    found = []
    for part in map(str.strip, text.split(",")):
        if len(part) > _LONGEST_REFERENCE or not (match := _REFERENCE.fullmatch(part)):
            raise ValueError(f"{part[:80]!r} names no job; write TYPE/NAME, such as job/prepare, with commas between")
        found.append(((match[1] or "job").lower(), match[2]))
    return found


def is_named(annotations: Mapping[str, str]) -> bool:
    return any(key in annotations for key in RULES)


def predecessors(annotations: Mapping[str, str]) -> list[Predecessor]:
    """Those that the webhook has noted. One that cannot be read is passed over."""
    found = []
    for number in itertools.count():
        if (text := annotations.get(f"{keys.PREDECESSOR_PREFIX}{number}")) is None:
            break
        match text.split():
            case [rule, job, uid, *rest] if (key := f"{keys.OUR_GROUP}/{rule}") in RULES and _NOTED.fullmatch(job):
                found.append(Predecessor(key, job, uid, next((each for each in Ending if each in rest), None)))
    return found


def noted(annotations: Mapping[str, str]) -> dict[str, str]:
    """The annotations that hold predecessors."""
    return {key: text for key, text in annotations.items() if key.startswith(keys.PREDECESSOR_PREFIX)}


def without(annotations: Mapping[str, str]) -> dict[str, str]:
    """The annotations that have nothing to do with dependencies."""
    return {k: text for k, text in annotations.items() if k not in RULES and not k.startswith(keys.PREDECESSOR_PREFIX)}


def changes(annotations: Mapping[str, str], wanted: Sequence[Predecessor]) -> Json:
    """The merge patch of the annotations after which they hold just these predecessors."""
    texts = (f"{each.key.partition('/')[2]} {each.job} {each.uid} {each.ending or ''}".rstrip() for each in wanted)
    after = dict.fromkeys(noted(annotations)) | {f"{keys.PREDECESSOR_PREFIX}{n}": text for n, text in enumerate(texts)}
    return {key: text for key, text in after.items() if annotations.get(key) != text}


def note(body: Json, wanted: Sequence[Predecessor]) -> None:
    """Make these the predecessors in an object or a pod template."""
    annotations = (body.get("metadata") or {}).get("annotations") or {}
    if changed := changes(annotations, wanted):
        kept = {key: text for key, text in (annotations | changed).items() if text is not None}
        body["metadata"] = (body.get("metadata") or {}) | {"annotations": kept}


def following(workload: Mapping[str, str], job: Mapping[str, str]) -> Json:
    """The merge patch that gives a Workload's annotations the predecessors in its job's. Either may be told first."""
    told = {(each.key, each.uid): each for each in predecessors(workload) if each.ending}
    return changes(workload, [told.get((each.key, each.uid), each) for each in predecessors(job)])


def why_waiting(annotations: Mapping[str, str]) -> tuple[WaitReason, str] | None:
    """The reason and the sentence for a job that its predecessors hold back."""
    unmet = [each for each in predecessors(annotations) if not each.is_met]
    for each in unmet:
        if each.ending is not None:
            needs = f"It will never start: it needs {each.job} to {RULES[each.key].verb}"
            return WaitReason.DEPENDENCY_NEVER_SATISFIED, f"{needs}, and that {_WORDS[each.ending]}"
    if not unmet:
        return None
    awaited = [f"{each.job} to {RULES[each.key].verb}" for each in unmet[:_MOST_NAMED]]
    more = [f"{len(unmet) - _MOST_NAMED} more"] if len(unmet) > _MOST_NAMED else []
    return WaitReason.DEPENDENCY, f"It waits for {', and for '.join(awaited + more)}"
