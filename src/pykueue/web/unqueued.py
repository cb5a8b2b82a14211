"""Rows for the jobs of a queue that have no Workload.

Either none can be made, as when the job names a missing priority class, or it was cleared away after the job ended.
"""

import asyncio
import math
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

import msgspec

from pykueue.api import dependencies, keys, state
from pykueue.api.conditions import Condition
from pykueue.api.explanation import Subject
from pykueue.api.meta import Json, ObjectMeta, OwnerReference, Resource, Wire
from pykueue.api.resources import JOB, POD
from pykueue.api.workload import Workload, WorkloadSpec, WorkloadStatus
from pykueue.client.explaining import Explainer
from pykueue.client.rows import JobRow, job_rows
from pykueue.client.summary import type_name
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.kube import Client, KubeError, Store, requests
from pykueue.kube.decoding import Encoded
from pykueue.web.row_index import RowIndex
from pykueue.web.rows import Row, Why

JOB_KINDS = tuple(each for each in KNOWN_OWNERS if each.group not in ("apps", "leaderworkerset.x-k8s.io"))
"""The kinds that are held themselves. Of the others, it is the pods."""
LOOK_EVERY = 1.0
MAX_QUESTIONS = 20
"""For each look, so that a sweep with one mistake does not crowd out the questions of people."""
MAX_NEW_ENDED = 1000
"""For each look, so that no page waits for their rows."""
ASK_AGAIN_AFTER = 60.0
_UNEXPLAINED = Why("NoWorkload", "It has no Workload yet")
_PARENTS = {(each.group, each.kind) for each in KNOWN_OWNERS if each.kind != "ReplicaSet"}


class _Spec(Wire, frozen=True):
    suspend: bool | None = False
    run_policy: Json = {}
    scheduling_gates: tuple[Json, ...] = ()


class _Stored(Wire, frozen=True):
    metadata: ObjectMeta
    spec: _Spec = _Spec()
    status: Json = {}


class _Job(msgspec.Struct, frozen=True):
    """The little that is kept of a job."""

    metadata: ObjectMeta
    held: bool
    ended: JobRow | None = None


def _read_job(resource: Resource, data: Encoded) -> _Job:
    job = msgspec.json.decode(data, type=_Stored)
    meta, spec, owner = job.metadata, job.spec, job.metadata.controller
    held = spec.suspend or spec.run_policy.get("suspend") or {"name": keys.ADMISSION} in spec.scheduling_gates
    is_part = owner is not None and (owner.group, owner.kind) in _PARENTS
    kept = {key: value for key, value in meta.annotations.items() if key == keys.SUBMITTER}
    meta = msgspec.structs.replace(meta, annotations=kept | dependencies.noted(meta.annotations))
    if resource == JOB and not meta.deleting and job.status.get("conditions"):
        for listed in job_rows((), datetime.now(UTC), jobs=[msgspec.json.decode(data)]):
            if listed.has_ended:
                return _Job(meta, False, listed)
    return _Job(meta, bool(held) and not (is_part or meta.deleting))


class UnqueuedJobs:
    """Keeps these rows in a `RowIndex`. It owns a watch of each kind of job that may be listed, and the reasons."""

    def __init__(self, client: Client, namespace: str, index: RowIndex, explainer: Explainer) -> None:
        self._client, self._namespace, self._index, self._explainer = client, namespace, index, explainer
        self._held: dict[str, tuple[Resource, ObjectMeta]] = {}
        self._ended: dict[str, tuple[ObjectMeta, JobRow]] = {}
        self._shown: dict[str, Row] = {}
        self.namespaces: dict[Resource, set[str]] = {}
        """Those that have such rows, by kind."""
        self._reasons: dict[str, tuple[float, Why | None]] = {}
        """By UID: when the controller was asked, and its answer. None: it has a Workload after all."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for resource in JOB_KINDS:
                tasks.create_task(self._watch(resource))
            before: set[str] = set()
            while True:
                await asyncio.sleep(LOOK_EVERY)
                lacking = self._held.keys() - self._index.owners.keys()
                self._show_ended()
                self._show(lasting := lacking & before)  # every job lacks one for a moment
                await self._ask_about(lasting)
                before = lacking

    async def _watch(self, resource: Resource) -> None:
        selectors = keys.QUEUE_NAME, "status.phase=Pending" if resource == POD else ""
        while not await self._is_listable(resource):  # most kinds never are, and a store would ask every few seconds
            await asyncio.sleep(ASK_AGAIN_AFTER)
        store = Store(self._client, resource, partial(_read_job, resource), *selectors, True, self._namespace)
        store.subscribe(partial(self._job_changed, resource))
        await store.run()

    async def _is_listable(self, resource: Resource) -> bool:
        with suppress(KubeError):
            return bool(await self._client.read(requests.collection(resource, self._namespace, limit="1")))
        return False

    def _job_changed(self, resource: Resource, old: _Job | None, new: _Job | None) -> None:
        if old is not None:
            self._held.pop(old.metadata.uid, None)
            self._reasons.pop(old.metadata.uid, None)
            self._ended.pop(old.metadata.uid, None)
        if new is not None and new.ended:
            self._ended[new.metadata.uid] = new.metadata, new.ended
        if new is not None and new.held:
            self._held[new.metadata.uid] = resource, new.metadata

    def _show_ended(self) -> None:
        wanted, rows = self._ended.keys() - self._index.owners.keys(), self._index.ended
        for uid in rows.keys() - wanted:
            del rows[uid]
        for uid in islice(wanted - rows.keys(), MAX_NEW_ENDED):
            job, listed = self._ended[uid]
            rows[uid] = Row.of(_stand_in(JOB, job, _conditions(listed)), resource=JOB)

    def _show(self, uids: set[str]) -> None:
        reasons = {uid: why for uid in uids if (why := self._reasons.get(uid, (0, _UNEXPLAINED))[1])}
        for uid in self._shown.keys() - reasons.keys():
            self._index.drop(self._shown.pop(uid).key)
        for uid, why in reasons.items():
            (resource, job), row = self._held[uid], self._shown.get(uid)
            if row is None or (row.why, row.workload.metadata.resource_version) != (why, job.resource_version):
                row = self._shown[uid] = Row.of(_stand_in(resource, job), "", why, resource)
                self._index.put(row)
        self.namespaces = {}
        for row in (*self._shown.values(), *self._index.ended.values()):
            self.namespaces.setdefault(row.resource, set()).add(row.summary.namespace)

    async def _ask_about(self, uids: set[str]) -> None:
        asked_at = {uid: self._reasons.get(uid, (-math.inf,))[0] for uid in uids}
        due = sorted(
            (uid for uid in uids if asked_at[uid] < time.monotonic() - ASK_AGAIN_AFTER), key=asked_at.__getitem__
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(5 * LOOK_EVERY):
                for uid in due[:MAX_QUESTIONS]:
                    if held := self._held.get(uid):
                        why = await self._why(*held)
                        if self._held.get(uid) is held:
                            self._reasons[uid] = time.monotonic(), why

    async def _why(self, resource: Resource, job: ObjectMeta) -> Why | None:
        try:
            told = await self._explainer.explain(
                Subject(type_name(resource.kind, resource.group), job.name, job.namespace)
            )
        except KubeError:
            return _UNEXPLAINED
        # It was asked with the dashboard's rights, and only this state's words never name another job.
        return None if told.workload else Why(told.reason, told.summary) if told.state == "NotQueued" else _UNEXPLAINED


def _stand_in(resource: Resource, job: ObjectMeta, conditions: tuple[Condition, ...] = ()) -> Workload:
    owner = OwnerReference(resource.api_version, resource.kind, job.name, job.uid, controller=True)
    meta = msgspec.structs.replace(job, name=f"{resource.kind.lower()}:{job.name}", owner_references=(owner,))
    spec = WorkloadSpec(queue_name=job.labels.get(keys.QUEUE_NAME, ""))
    return Workload(meta, spec, WorkloadStatus(conditions=conditions))


def _conditions(ended: JobRow) -> tuple[Condition, ...]:
    """Those that the job's Workload had, as far as the job itself tells."""
    assert ended.finished_at
    finished = Condition(state.FINISHED, "True", ended.reason, ended.message, ended.finished_at)
    if ended.seconds_used is None:
        return (finished,)
    began = ended.finished_at - timedelta(seconds=ended.seconds_used)
    return Condition(state.ADMITTED, "True", state.ADMITTED, "", began), finished
