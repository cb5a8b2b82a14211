"""Following Workloads as they change, through broken connections and restarts of the API server."""

import asyncio
import dataclasses
import logging
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Literal

from pykueue.api import arrays, keys, state
from pykueue.api.arrays import JobArray
from pykueue.api.conditions import Condition
from pykueue.api.meta import ObjectMeta
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import Workload, WorkloadStatus
from pykueue.client import objects
from pykueue.client.objects import BadArgument, TimedOut, Typed
from pykueue.client.related import FoundJob, Query
from pykueue.client.summary import WorkloadSummary, summarize, type_name
from pykueue.kube import Client, CredentialsError, Forbidden, Invalid, NotFound, Store, Unreachable
from pykueue.kube.requests import field_equals

# A watch's problems are raised here or waited out. Only a program that sets up logging should hear of them as well.
logging.getLogger("pykueue.kube.watcher").addHandler(logging.NullHandler())

Goal = Literal["Admitted", "Finished"]

_TICK = 0.5
_TICKS_OF_REFUSAL = 20  # an API server that is starting refuses what it will soon allow
_PERMANENT_ERRORS = (CredentialsError, Forbidden, Invalid, NotFound)
# Such a Workload is finished, but not because its job is: the job goes on in another Workload, or was deleted.
_NO_OUTCOME = ("WorkloadSliceReplaced", "OwnerNotFound")
_ENDINGS = {"Complete": "Succeeded", "Completed": "Succeeded", "Succeeded": "Succeeded", "Failed": "Failed"}


def changes(client: Client, namespace: str, query: Query) -> AsyncGenerator[list[WorkloadSummary], None]:
    """Batches of summaries: first of every Workload, then of those that changed. An idle tick gives an empty one."""
    store = Store.typed(client, Workload, namespace=namespace, label_selector=query.labels, field_selector=query.fields)
    return _changes(store, summarize)


def changes_of(client: Client, job: FoundJob) -> AsyncGenerator[list[WorkloadSummary], None]:
    """The `changes` of a job's Workloads. An array is summarized as if it had just one."""
    target = job.target
    if not job.is_array:
        return changes(client, target.namespace, job.workloads)
    named = field_equals("metadata.name", target.name)
    store = Store.typed(client, JobArray, namespace=target.namespace, field_selector=named)
    return _changes(store, lambda array: _summarize_array(array) if array.metadata.uid == target.uid else None)


async def _changes(
    store: Store[Typed], summary_of: Callable[[Typed], WorkloadSummary | None]
) -> AsyncGenerator[list[WorkloadSummary], None]:
    batch: list[WorkloadSummary] = []
    arrived = asyncio.Event()

    def note(old: Typed | None, new: Typed | None) -> None:
        before = summary_of(old) if old else None
        after = summary_of(new) if new else before and dataclasses.replace(before, deleted=True)
        if after and after != before:
            batch.append(after)
            arrived.set()

    store.subscribe(note)
    watching = asyncio.create_task(store.run())
    refusals = 0
    try:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK):
                    await (arrived if store.synced.is_set() else store.synced).wait()
            refusals = refusals + (not batch) if isinstance(store.problem, _PERMANENT_ERRORS) else 0
            if store.problem and (refusals > _TICKS_OF_REFUSAL or not store.synced.is_set()):
                raise store.problem
            if store.synced.is_set():
                arrived.clear()
                ready, batch[:] = batch[:], []
                yield ready
    finally:
        watching.cancel()
        await asyncio.wait([watching])


async def wait(client: Client, job: FoundJob, until: Goal, timeout: float | None) -> WorkloadSummary:
    if until not in ("Admitted", "Finished"):
        raise BadArgument(f"cannot wait until {until!r}; wait until 'Admitted' or 'Finished'")
    if job.target.resource.kind == "Deployment":
        raise BadArgument(f"each pod of {job.target} is queued by itself; name one as pod/NAME")
    current: dict[str, WorkloadSummary] = {}
    try:
        # The clock starts once we have looked, so that even a timeout of 0 sees a job that is already there.
        async with (
            asyncio.timeout(None) as limit,
            aclosing(changes_of(client, job)) as feed,
        ):
            async for batch in feed:
                if found := _awaited(current, batch, until) or (not current and await _without_workload(client, job)):
                    return found
                if timeout is not None and limit.when() is None:
                    limit.reschedule(asyncio.get_running_loop().time() + timeout)
    except TimeoutError:
        pass
    now = next((f"it is {each.status}" for each in current.values()), "it has no Workload yet")
    raise TimedOut(
        f"{job.target} was not {until.lower()} within {timeout:g} s: {now}; try `pykueue explain {job.target}`"
    )


def _awaited(
    current: dict[str, WorkloadSummary], batch: Collection[WorkloadSummary], until: Goal
) -> WorkloadSummary | None:
    """The Workload that ends the wait, if any. Updates `current`; one may finish and be deleted in one batch."""
    for each in batch:
        if each.reason in _NO_OUTCOME or (each.deleted and each.status != "Finished"):
            current.pop(each.name, None)
        else:
            current[each.name] = each
    if stopped := [each for each in current.values() if has_stopped(each)]:
        return stopped[0]
    if all(each.status in (until, "Finished") for each in current.values()):
        return min(current.values(), key=lambda each: each.succeeded, default=None)
    return None


def has_stopped(workload: WorkloadSummary) -> bool:
    """Whether a Workload will never start, or is deactivated and its conditions already say why."""
    if workload.reason == WaitReason.DEPENDENCY_NEVER_SATISFIED:
        return True
    caught_up = workload.status == "Pending" or workload.reason.startswith("Deactivated")
    return not workload.active and caught_up


def _summarize_array(array: JobArray) -> WorkloadSummary:
    meta, status, kind = array.metadata, array.status, JobArray.resource
    holding = {each.type: each for each in status.conditions if each.status == "True"}
    ended, blocked = holding.get(arrays.COMPLETE) or holding.get(arrays.FAILED), holding.get(arrays.BLOCKED)
    return dataclasses.replace(
        summarize(Workload(meta)),
        jobs=(f"{type_name(kind.kind, kind.group)}/{meta.name}",),
        local_queue=meta.labels.get(keys.QUEUE_NAME, ""),
        status="Finished" if ended else "Admitted" if status.running else "Pending",
        reason=_ENDINGS[ended.type] if ended else blocked.reason if blocked else "",
        message="; ".join(filter(None, (arrays.progress(status), blocked.message if blocked else ""))),
        active=meta.annotations.get(keys.STOPPED) != "true",
        finished_at=ended.last_transition_time if ended else None,
    )


async def _without_workload(client: Client, job: FoundJob) -> WorkloadSummary | None:
    """The outcome of a job whose Workload is gone, or None if one may yet come. Raises if none will."""
    try:
        found = await objects.read(client, job.target)
    except NotFound:
        found = None
    except Unreachable:
        return None
    if found is None or found.metadata.uid != job.target.uid:
        raise NotFound(404, "NotFound", f"{job.target} was deleted before it finished; submit it again")
    status = found.body.get("status") or {}
    facts = [each["type"] for each in status.get("conditions") or () if each.get("status") == "True"]
    if ending := next((_ENDINGS[fact] for fact in (*facts, status.get("phase")) if fact in _ENDINGS), None):
        finished = Condition(state.FINISHED, "True", ending, "", datetime.now(UTC))
        placeholder = Workload(ObjectMeta(namespace=job.target.namespace), status=WorkloadStatus((finished,)))
        return dataclasses.replace(summarize(placeholder), jobs=(str(job.target),), finished_at=None)
    if (owner := found.metadata.controller) and not job.has_queue:
        parent = f"{type_name(owner.kind, owner.group)}/{owner.name}"
        raise BadArgument(f"{job.target} has no Workload of its own; name its owner, {parent}")
    if not (job.has_queue or found.body.get("spec", {}).get("suspend")):  # a cluster may queue unlabelled jobs too
        raise BadArgument(f"{job.target} is in no queue; submit it again with one")
    return None
