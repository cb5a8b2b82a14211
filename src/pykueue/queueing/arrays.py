"""The rules of a JobArray: its status, which points get a Job next, and which Jobs are cleared away.

Jobs are made in the order of their indexes, so the status needs only a count of them, and the indexes of those that are
active or have failed. A Job keeps its finalizer until the status counts it as ended, so no crash makes one twice.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api import arrays, conditions, dependencies, keys
from pykueue.api.arrays import JobArray, JobArrayStatus, format_indexes, parse_indexes
from pykueue.api.dependencies import Ending
from pykueue.api.reasons import WaitReason
from pykueue.jobs.job import is_stopped

LOOKAHEAD = 20
"""The most points of one array that wait in a queue."""


class Point(NamedTuple):
    """How the Job of one point stands."""

    ending: Ending | None = None
    running: bool = False


class Obstacle(NamedTuple):
    """Why no further point gets a Job."""

    reason: str
    message: str


def obstacle(array: JobArray) -> Obstacle | None:
    """The obstacle that is in the array's own annotations."""
    annotations = array.metadata.annotations
    if waiting := dependencies.why_waiting(annotations):
        return Obstacle(waiting[0].value, waiting[1])
    if gates := annotations.get(keys.ADMISSION_GATED_BY):
        return Obstacle(WaitReason.ADMISSION_GATED.value, f"It is gated by {gates}")
    return None


def counted(array: JobArray, points: Mapping[int, Point]) -> JobArrayStatus:
    """The status, given every point that was active and every one that has been given a Job since."""
    status, indexes = array.status, parse_indexes(array.spec.indexes)
    created = status.created + len(points) - len(parse_indexes(status.active_indexes))
    active = [index for index, point in points.items() if point.ending is None]
    if failed := [index for index, point in points.items() if point.ending not in (None, Ending.SUCCEEDED)]:
        all_failed = format_indexes([*parse_indexes(status.failed_indexes), *failed])
        status = replace(status, failed=status.failed + len(failed), failed_indexes=all_failed)
    return replace(
        status,
        points=len(indexes),
        created=created,
        running=sum(points[index].running for index in active),
        succeeded=created - len(active) - status.failed,
        active_indexes=format_indexes(active),
    )


def due(array: JobArray, status: JobArrayStatus) -> Sequence[int]:
    """The indexes to make Jobs for now, in order."""
    if obstacle(array) or is_stopped(array.metadata):
        return ()
    active = status.created - status.succeeded - status.failed
    room = min(LOOKAHEAD + status.running, array.spec.max_running or status.points) - active
    return parse_indexes(array.spec.indexes)[status.created : status.created + max(room, 0)]


def with_conditions(array: JobArray, status: JobArrayStatus, refusal: Obstacle | None, now: datetime) -> JobArrayStatus:
    wanted: dict[str, tuple[str, str]] = {}
    if status.succeeded == status.points:
        wanted[arrays.COMPLETE] = "Succeeded", arrays.progress(status)
    elif status.succeeded + status.failed == status.points:
        wanted[arrays.FAILED] = "PointsFailed", arrays.progress(status)
    else:
        if blocked := obstacle(array) or refusal:
            wanted[arrays.BLOCKED] = blocked
        if is_stopped(array.metadata):
            wanted[arrays.SUSPENDED] = "Stopped", "It is stopped"
    found = tuple(each for each in status.conditions if each.type in wanted)
    for type, (reason, message) in wanted.items():
        found = conditions.put(found, type, True, reason, message, now=now, generation=array.metadata.generation)
    return replace(status, conditions=found)


def surplus(array: JobArray, ended: Collection[int], *, make_room: bool) -> list[int]:
    """The ended points whose Jobs are to go. `make_room` gives up one more success, for a ResourceQuota's sake."""
    failed = sorted(set(ended).intersection(parse_indexes(array.status.failed_indexes)), reverse=True)
    succeeded = sorted(set(ended).difference(failed), reverse=True)
    kept = min(array.spec.successful_jobs_history_limit, max(len(succeeded) - make_room, 0))
    return succeeded[kept:] + failed[array.spec.failed_jobs_history_limit :]
