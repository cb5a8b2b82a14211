"""Status conditions, and edits to a tuple of them that tell by identity whether anything changed."""

from datetime import datetime
from typing import Annotated, Literal

from pykueue.api.fields import Doc, Int64, QualifiedName
from pykueue.api.meta import Wire

MAX_MESSAGE_BYTES = 32 * 1024

Status = Literal["True", "False", "Unknown"]
Reason = Annotated[str, Doc(min=1, max=1024, pattern="^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$")]


class Condition(Wire, frozen=True):
    """One fact about an object, and since when it has held."""

    type: Annotated[QualifiedName, Doc("Which fact this is.")]
    status: Annotated[Status, Doc("Whether it holds.")]
    reason: Annotated[Reason, Doc("Why, as one CamelCase word that programs can rely on.")]
    message: Annotated[str, Doc("Why, for people. The wording may change.", max=MAX_MESSAGE_BYTES)]
    last_transition_time: Annotated[datetime, Doc("When `status` last changed.")]
    observed_generation: Annotated[Int64, Doc("The `metadata.generation` that this was written for.", min=0)] = 0


# Atomic, because the owners of each field would otherwise be a sixth of a Workload, which every write must decode.
Conditions = Annotated[tuple[Annotated[Condition, Doc(atomic=True)], ...], Doc(max=16, keys=("type",))]


def find(conditions: Conditions, type: str) -> Condition | None:
    for condition in conditions:
        if condition.type == type:
            return condition
    return None


def is_true(conditions: Conditions, type: str) -> bool:
    condition = find(conditions, type)
    return condition is not None and condition.status == "True"


def put(
    conditions: Conditions, type: str, status: bool, reason: str, message: str, *, now: datetime, generation: int
) -> Conditions:
    """Set a condition in place or append it. Returns `conditions` itself if status, reason and message stand.

    The time moves only when the status flips, and is cut to whole seconds like every Kubernetes timestamp.
    """
    state: Status = "True" if status else "False"
    message = _cut(message)
    old = find(conditions, type)
    if old is not None and (old.status, old.reason, old.message) == (state, reason, message):
        return conditions
    since = old.last_transition_time if old is not None and old.status == state else now.replace(microsecond=0)
    new = Condition(type, state, reason, message, since, generation)
    if old is None:
        return (*conditions, new)
    return tuple(new if condition is old else condition for condition in conditions)


def without(conditions: Conditions, type: str) -> Conditions:
    """Remove a condition. Returns `conditions` itself if there is none of that type."""
    if find(conditions, type) is None:
        return conditions
    return tuple(condition for condition in conditions if condition.type != type)


def _cut(message: str) -> str:
    encoded = message.encode()
    return message if len(encoded) <= MAX_MESSAGE_BYTES else encoded[:MAX_MESSAGE_BYTES].decode(errors="ignore")
