"""The explanation of a JobArray as a whole."""

from collections.abc import Iterable

from pykueue.api import arrays, conditions, dependencies, keys, state
from pykueue.api.arrays import JobArray
from pykueue.api.explanation import Remedy
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import Workload
from pykueue.explain.preconditions import Finding, dependency_remedies
from pykueue.jobs.job import is_stopped
from pykueue.queueing.arrays import obstacle


def finding(array: JobArray) -> Finding | None:
    """How the array itself stands, or None if that is up to its points."""
    meta, status = array.metadata, array.status
    if conditions.is_true(status.conditions, arrays.COMPLETE):
        return Finding("Finished", "Succeeded", f"It has finished: {arrays.progress(status)}")
    if conditions.is_true(status.conditions, arrays.FAILED):
        again = Remedy(f"Run the failed points again: `pykueue resubmit jobarray/{meta.name} --failed`", "User")
        return Finding("Finished", "Failed", f"It has finished: {arrays.progress(status)}", (again,))
    if is_stopped(meta):
        resume = Remedy(f"Run `pykueue resume job jobarray/{meta.name}`", "User")
        return Finding.of(WaitReason.DEACTIVATED, "It is stopped", resume)
    if waiting := dependencies.why_waiting(meta.annotations):
        return Finding.of(*waiting, *dependency_remedies(meta.annotations))
    if gated := obstacle(array):
        ungate = Remedy(f"Remove the annotation {keys.ADMISSION_GATED_BY}", "User")
        return Finding.of(WaitReason.ADMISSION_GATED, gated.message, ungate)
    return None


def without_points(array: JobArray) -> Finding:
    """How an array stands that has no `telling_point`."""
    if blocked := conditions.find(array.status.conditions, arrays.BLOCKED):
        return Finding("Waiting", blocked.reason, blocked.message)
    return Finding("Starting", "Starting", "Its next points are about to be queued")


def telling_point(array: JobArray, workloads: Iterable[Workload]) -> int | None:
    """The index of the first point that waits, or else of the first that runs."""
    own = (each for each in workloads if each.metadata.labels.get(keys.ARRAY_UID) == array.metadata.uid)
    admitted = {each.metadata.labels.get(keys.ARRAY_INDEX) for each in own if state.is_admitted(each)}
    active = arrays.parse_indexes(array.status.active_indexes)
    return min(active, key=lambda index: str(index) in admitted, default=None)


def notes(array: JobArray) -> list[str]:
    status, limit = array.status, array.spec.max_running
    found = [f"Its {status.points} points: {arrays.progress(status)}."] if status.points else []
    if limit and status.created < status.points:
        found.append(f"It lets {limit} at most be queued or run at one time.")
    if blocked := conditions.find(status.conditions, arrays.BLOCKED):
        found.append(f"{blocked.message.rstrip('.')}.")
    return found
