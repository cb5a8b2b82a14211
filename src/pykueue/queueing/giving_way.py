"""The gentle forms of preemption, as a Workload and its job show them: checkpoints, notice and shrinking."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from pykueue.api import keys, state
from pykueue.api.clock import as_datetime
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.workload import Workload
from pykueue.jobs import Edit, Job
from pykueue.jobs.job import is_elastic, timestamp
from pykueue.jobs.templates import copy_of, put
from pykueue.queueing.admitted_pods import grace_period
from pykueue.queueing.draft import Draft
from pykueue.queueing.edits import held_pods
from pykueue.queueing.messages import Preemption
from pykueue.scheduler import Elastic, GiveNotice, Preempt, Shrink

SHRINK_TIMEOUT = 60
"""Seconds beyond its pods' grace period that a job has to shrink, before it is evicted whole."""
_NOTICE = re.compile(r"It has notice until (\S+) ")
_SHRUNK = re.compile(r"It is cut to ([0-9]{1,10}) ")


def _time_in(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        at = datetime.fromisoformat(text)
        return at.replace(tzinfo=at.tzinfo or UTC).timestamp() if len(text) <= 40 else None
    return None


# What a job tells its Workload


def checkpointed_at(meta: ObjectMeta) -> float | None:
    """The time of the last checkpoint that a job has reported, if that can be read."""
    return _time_in(text) if (text := meta.annotations.get(keys.CHECKPOINTED_AT)) else None


def reported_by(job: Job, workload: Workload) -> Json:
    """The annotations of the Workload that must change, to show its job's last checkpoint and its minimum size."""
    wanted = {keys.MIN_PARALLELISM: None if job.min_pods is None else str(job.min_pods)}
    if state.is_admitted(workload) and checkpointed_at(job.metadata) is not None:
        wanted[keys.CHECKPOINTED_AT] = job.metadata.annotations[keys.CHECKPOINTED_AT]
    return {key: value for key, value in wanted.items() if workload.metadata.annotations.get(key) != value}


def elastic_of(workload: Workload) -> Elastic | None:
    """How far a Workload that holds quota can shrink. One that runs in a worker cluster cannot."""
    least = workload.metadata.annotations.get(keys.MIN_PARALLELISM)
    if least is None or not re.fullmatch("[1-9][0-9]{0,9}", least) or not is_elastic(workload.metadata):
        return None
    runs_here = not (workload.status.cluster_name or keys.MULTIKUEUE_ORIGIN in workload.metadata.labels)
    if len(workload.spec.pod_sets) != 1 or not (runs_here and state.is_admitted(workload)):
        return None
    return Elastic(sum(held_pods(workload).values()), int(least), shrinks_to(workload))


# What the scheduler tells the Workload. The status has no field for a time or a count, so the messages hold them.


def terms_of(decision: Preemption | Preempt | GiveNotice | Shrink) -> tuple[float | None, int | None]:
    """The end of the notice that a decision gives, and the pods that it leaves. An eviction has neither."""
    if isinstance(decision, Preemption):
        return decision.notice_until, decision.shrinks_to
    until = decision.until if isinstance(decision, GiveNotice) else None
    return until, decision.pods if isinstance(decision, Shrink) else None


def give_notice(draft: Draft, until: float, beneficiary: str) -> None:
    message = f"It has notice until {timestamp(as_datetime(until))} to make way for {beneficiary}"
    draft.set(state.PREEMPTION_NOTICE, True, "PreemptionNotice", message)
    draft.notify("PreemptionNotice", message, warning=True)


def notice_until(workload: Workload) -> float | None:
    notice = state.holds(workload, state.PREEMPTION_NOTICE)
    return _time_in(found[1]) if notice and (found := _NOTICE.match(notice.message)) else None


def shrink(draft: Draft, pods: int, beneficiary: str) -> None:
    message = f"It is cut to {pods} {'pod' if pods == 1 else 'pods'} to make way for {beneficiary}"
    draft.unset(state.SHRUNK)  # so that each cut has its own time
    draft.set(state.SHRUNK, True, "Shrunk", message)
    draft.notify("Shrunk", message)


def shrinks_to(workload: Workload) -> int | None:
    """The pods to which a Workload has been cut, for as long as it holds more."""
    shrunk = state.holds(workload, state.SHRUNK)
    if not (shrunk and state.is_reserved(workload) and (found := _SHRUNK.match(shrunk.message))):
        return None
    return pods if (pods := int(found[1])) < sum(held_pods(workload).values()) else None


def enforce_shrink(draft: Draft) -> None:
    """Evict a Workload whose job has not shrunk in time."""
    shrunk = state.holds(draft.workload, state.SHRUNK)
    if shrunk is None or shrinks_to(draft.workload) is None:
        return
    if draft.is_due(shrunk.last_transition_time.timestamp() + grace_period(draft.workload) + SHRINK_TIMEOUT):
        draft.evict("Preempted", f"{shrunk.message}, but its job did not shrink in time")


# What the Workload tells its job


def notice_edits(job: Job, workload: Workload) -> list[Edit]:
    """The writes that make a job show when its notice ends, or that it has none."""
    until, edits = notice_until(workload), []
    wanted = None if until is None else timestamp(as_datetime(until))
    for obj in job.objects:
        if obj.metadata.annotations.get(keys.PREEMPT_AT) != wanted and not obj.metadata.deleting:
            body = copy_of(obj.body)
            put(body, ("metadata", "annotations", keys.PREEMPT_AT), wanted)
            edits.append(Edit(obj, body))
    return edits
