"""How a job or an array has ended, for the jobs that wait for it and the array that it belongs to."""

from collections.abc import Iterable

from pykueue.api import arrays, conditions, dependencies, state
from pykueue.api.arrays import JobArray
from pykueue.api.dependencies import Ending
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.workload import Workload
from pykueue.jobs.job import Outcome
from pykueue.queueing.lifecycle import DEACTIVATED_BY_US

_JOB_EVENTS = {"Completed": Ending.SUCCEEDED} | dict.fromkeys(
    ("BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"),
    Ending.FAILED,
)


def of_job(meta: ObjectMeta, outcome: Outcome | None, workloads: Iterable[Workload]) -> Ending | None:
    """The ending of a job that exists, or None while it may yet run."""
    if outcome is not None:
        return Ending.SUCCEEDED if outcome.succeeded else Ending.FAILED
    return next(filter(None, map(of_workload, workloads)), None) or _never(meta)


def of_workload(workload: Workload) -> Ending | None:
    """A job that the controller has deactivated, as for its time limit, has failed once its pods are gone."""
    if finished := state.holds(workload, state.FINISHED):
        return Ending(finished.reason) if finished.reason in (Ending.SUCCEEDED, Ending.FAILED) else None
    if workload.spec.active or state.is_reserved(workload) or state.holds(workload, state.REQUEUED):
        return None
    evicted = state.holds(workload, state.EVICTED)
    return Ending.FAILED if evicted and evicted.reason.startswith(DEACTIVATED_BY_US) else None


def of_array(array: JobArray) -> Ending | None:
    if conditions.is_true(array.status.conditions, arrays.COMPLETE):
        return Ending.SUCCEEDED
    return Ending.FAILED if conditions.is_true(array.status.conditions, arrays.FAILED) else _never(array.metadata)


def of_event(event: Json) -> Ending | None:
    """The ending that an Event of Kubernetes' Job controller reports."""
    return _JOB_EVENTS.get(event.get("reason", ""))


def _never(meta: ObjectMeta) -> Ending | None:
    never = any(each.can_never_be_met for each in dependencies.predecessors(meta.annotations))
    return Ending.NEVER_STARTS if never else None
