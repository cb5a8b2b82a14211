"""The service that answers for explanations, previews and queue positions.

The scheduler is read in one go between its cycles. The trials that follow are on private copies, and run in slices.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from pykueue.api import dependencies, keys, quantity, state
from pykueue.api.arrays import JobArray, is_array_type
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.config import Configuration
from pykueue.api.core import ResourceQuota
from pykueue.api.explanation import Allowance, Explanation, Subject, plural_of
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.policies import PerUser
from pykueue.api.queues import LocalQueue
from pykueue.api.reasons import WaitReason
from pykueue.api.resources import POD
from pykueue.api.visibility import PendingWorkloadsSummary
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.explain.lookup import Finder, NotQueued, not_found, refused
from pykueue.controller.explain.sharing import Slices
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.node_cache import NodeCache
from pykueue.controller.request_cache import DeviceCache
from pykueue.explain import arrays
from pykueue.explain.allowance import allowance_of
from pykueue.explain.edits import JobEditor
from pykueue.explain.preconditions import Findings
from pykueue.explain.reader import SchedulerReader
from pykueue.explain.redaction import Viewer, job_of
from pykueue.explain.resource_quotas import with_resource_quota
from pykueue.jobs import JobKind
from pykueue.jobs.additions import slice_chain
from pykueue.jobs.arrays import point_name, queue_name
from pykueue.jobs.templates import dig
from pykueue.kube import Client, Forbidden, KubeError, NotFound, Request, Response
from pykueue.queueing.admitted_pods import NOT_ENDED, read_admitted_pod
from pykueue.scheduler import Scheduler, weight_of

LOOK_EVERY = 5.0


class ExplainService:
    """Answers questions between cycles. Raises `NotFound` and `Invalid`.

    Without `sees_all`, an answer names nothing of other namespaces.
    """

    def __init__(
        self,
        client: Client,
        caches: Caches,
        loop: SchedulerLoop,
        config: Configuration,
        kinds: Sequence[JobKind],
        clock: Clock,
        *,
        passive: bool = False,
    ) -> None:
        """`passive` says that nobody runs `loop`, so that this service keeps it current."""
        self._caches, self._loop, self._kinds, self._clock, self._passive = caches, loop, kinds, clock, passive
        self._client, self._finder = client, Finder(client, caches, config, kinds, clock)
        findings = Findings(loop.assumed.preconditions, caches.local_queues_by_namespace.__getitem__)
        self._reader = SchedulerReader(loop.scheduler, findings, caches.workloads, loop.converter, loop.assumed.record)

    async def catch_up(self) -> None:
        async with self._loop.between_cycles:
            await self._loop.take_in()

    async def pending(self, subject: Subject, offset: int, limit: int) -> PendingWorkloadsSummary:
        async with self._between_cycles():
            items = tuple(self._reader.pending(*self._queue(subject), offset, limit))
        meta = ObjectMeta(subject.name, subject.namespace, creation_timestamp=as_datetime(self._clock()))
        return PendingWorkloadsSummary(meta, items)

    async def positions(self, namespace: str) -> dict[str, int]:
        """The position in its LocalQueue of each pending Workload of a namespace, or of all."""
        caches, prefix, found = self._caches, namespace and f"{namespace}/", dict[str, int]()
        local_queues = caches.local_queues_by_namespace[namespace] if namespace else caches.local_queues.values()
        for name in {each.spec.cluster_queue for each in local_queues}:
            async with self._between_cycles():
                found.update(each for each in self._reader.local_positions(name) if each[0].startswith(prefix))
            await asyncio.sleep(0)
        return found

    async def explain(self, subject: Subject, *, sees_all: bool, user: str = "", brief: bool = False) -> Explanation:
        """A LocalQueue's has the allowance of `user`, the caller. `brief` leaves out a queue's first in line."""
        plural, viewer = plural_of(subject.kind), Viewer(self._caches.workloads, subject.namespace, sees_all)
        if plural in ("localqueues", "clusterqueues"):
            return await self._of_queue(subject, viewer, user, brief=brief)
        if plural == "workloads":
            if (workload := self._caches.workloads.get(f"{subject.namespace}/{subject.name}")) is None:
                raise not_found("Workload", subject)
            return await self._of_workload(job_of(workload), workload, viewer, exists=True)
        if is_array_type(subject.kind):
            if (array := await self._array(subject)) is None:
                raise not_found(JobArray.resource.kind, subject)
            return await self._of_array(array, sees_all=sees_all)
        try:
            found = await self._finder.workloads_of(subject)
        except NotQueued as why:
            return why.explain(subject)
        except NotFound:
            if subject.kind.lower() != "job" or not (array := await self._array(subject)):
                raise
            return await self._of_array(array, sees_all=sees_all)
        if isinstance(found, dict):
            return await self._of_manifest(found, viewer, "", submitted=True)
        answer = await self._of_workload(job_of(found[0]), found[0], viewer, exists=True)
        return _noted(answer, f"This is one of its {len(found)} Workloads.") if len(found) > 1 else answer

    async def preview(self, manifest: Json, namespace: str, *, sees_all: bool, user: str = "") -> Explanation:
        if not isinstance(manifest.get("metadata", {}), dict) or not manifest.get("kind"):
            raise refused("this is not a Kubernetes object; give it an apiVersion, a kind and metadata")
        return await self._of_manifest(
            manifest, Viewer(self._caches.workloads, namespace, sees_all), user, submitted=False
        )

    async def _array(self, subject: Subject) -> JobArray | None:
        with suppress(Forbidden):  # a person who asks without the controller may lack the right
            if found := await self._client.find(JobArray.resource, f"{subject.namespace}/{subject.name}"):
                return msgspec.convert(found, JobArray)
        return None

    async def _of_array(self, array: JobArray, *, sees_all: bool) -> Explanation:
        subject = Subject(JobArray.resource.kind, array.metadata.name, array.metadata.namespace)
        own = arrays.finding(array)
        if own is None and (index := arrays.telling_point(array, self._caches.workloads.outlines())) is not None:
            with suppress(NotFound):  # it has just been cleared away
                point = Subject("Job", point_name(array.metadata, index), subject.namespace)
                answer = await self.explain(point, sees_all=sees_all)
                notes = *answer.notes, f"This is about its point {index}.", *arrays.notes(array)
                return replace(answer, subject=subject, notes=notes)
        return Explanation(subject, **(own or arrays.without_points(array))._asdict(), local_queue=queue_name(array))

    async def _of_manifest(self, manifest: Json, viewer: Viewer, user: str, *, submitted: bool) -> Explanation:
        name = dig(manifest, "metadata", "name") or dig(manifest, "metadata", "generateName") or ""
        subject = Subject(str(manifest["kind"]), str(name), viewer.namespace)
        try:
            workload = await self._finder.draft(manifest, viewer.namespace, submitted=submitted)
        except NotQueued as why:
            return why.explain(subject)
        annotations = dig(manifest, "metadata", "annotations") or {}
        if not submitted and dependencies.is_named(annotations):  # which only the webhook looks up
            summary = "It would be queued once the jobs that it waits for have ended"
            return Explanation(subject, "Waiting", WaitReason.DEPENDENCY.value, summary)
        if user:
            annotations = workload.metadata.annotations | {keys.SUBMITTER: user}
            workload = replace(workload, metadata=replace(workload.metadata, annotations=annotations))
        try:
            answer = await self._of_workload(subject, workload, viewer, exists=False)
        finally:
            self._loop.requests.forget(workload.metadata.key)
        return _noted(answer, "It has no Workload yet." if submitted else "This is as if it were submitted now.")

    async def _of_workload(self, subject: Subject, workload: Workload, viewer: Viewer, *, exists: bool) -> Explanation:
        slices = Slices()
        async with self._between_cycles():
            workload = self._caches.workloads.get(workload.metadata.key) or workload
            classes = {each.value: each.metadata.name for each in self._caches.workload_priorities.values()}
            editor = JobEditor(workload, self._kinds, exists)
            known, case = self._reader.of_workload(subject, editor, viewer, classes, self._clock(), slices)
        if case is not None:
            return await slices.run(partial(case.explain, known))
        lacks_pods = not (state.holds(workload, state.PODS_READY) or workload.status.cluster_name)
        return await self._of_missing_pods(known, workload) if known.state == "Admitted" and lacks_pods else known

    async def _of_missing_pods(self, known: Explanation, workload: Workload) -> Explanation:
        namespace = workload.metadata.namespace
        try:
            quotas = msgspec.convert(await self._client.list(ResourceQuota.resource, namespace), list[ResourceQuota])
            selectors = {"label_selector": keys.PODSET, "field_selector": NOT_ENDED}
            listed = await self._client.list(POD, namespace, **selectors) if quotas else []
        except Forbidden:
            return known  # a person who asks without the controller may lack these rights
        chain = f"{namespace}/{slice_chain(workload)}"
        pods = (read_admitted_pod(msgspec.json.encode(each)) for each in listed)
        existing = Counter(pod.pod_set for pod in pods if chain in pod.workloads)
        ranges = [item for each in self._caches.limit_ranges_by_namespace[namespace] for item in each.spec.limits]
        return with_resource_quota(known, workload, existing, quotas, ranges)

    async def _of_queue(self, subject: Subject, viewer: Viewer, user: str, *, brief: bool) -> Explanation:
        """The state of a queue, and why the first in line waits."""
        async with self._between_cycles():
            name, local = self._queue(subject)
            known, first = self._reader.of_queue(name, local, subject, viewer)
            known = replace(known, allowance=self._allowance(local, user)) if local else known
        workload = self._caches.workloads.get(first.key) if first and viewer.sees(first.key) and not brief else None
        if first is None or workload is None:
            return known
        head = await self._of_workload(subject, workload, viewer, exists=True)
        note = f"First in line is {viewer.name(first)}. {head.summary}."
        known = replace(known, holders=head.holders, holder_count=head.holder_count, remedies=head.remedies)
        return _noted(replace(known, flavors=head.flavors or known.flavors), note)

    def _allowance(self, local: LocalQueue, user: str) -> Allowance:
        caches, key, queue = self._caches, local.metadata.key, local.spec.cluster_queue

        def waiting(local_queue: str) -> int:
            queues = [local_queue] if local_queue else caches.local_queues_by_cluster_queue.keys(queue)
            found = (caches.workloads.outline(key) for each in queues for key in caches.workloads_by_queue.keys(each))
            return sum(state.submitter(w.metadata) == user and state.counts_as_waiting(w) for w in found if w)

        own = policy.spec.per_user if (policy := caches.local_policies.get(key)) else PerUser()
        return allowance_of(self._loop.scheduler, queue, key, own, user, waiting)

    def _queue(self, subject: Subject) -> tuple[str, LocalQueue | None]:
        """The name of the ClusterQueue, and the LocalQueue if it is one that is meant."""
        if plural_of(subject.kind) == "clusterqueues":
            if subject.name not in self._loop.queues.cluster_queues:
                raise not_found("ClusterQueue", subject)
            return subject.name, None
        if (local := self._caches.local_queues.get(f"{subject.namespace}/{subject.name}")) is None:
            raise not_found("LocalQueue", subject)
        return local.spec.cluster_queue, local

    @asynccontextmanager
    async def _between_cycles(self) -> AsyncIterator[None]:
        if self._passive:
            await asyncio.shield(self.catch_up())  # or a caller who hangs up would lose the changes half taken in
        async with self._loop.between_cycles:
            self._loop.scheduler.update_order(self._clock())
            yield


def _noted(explanation: Explanation, note: str) -> Explanation:
    return replace(explanation, notes=(*explanation.notes, note))


@asynccontextmanager
async def observe(
    client: Client, config: Configuration, kinds: Sequence[JobKind], warm: Caches | None = None
) -> AsyncIterator[ExplainService]:
    """Lists the cluster, then watches it. Raises the `KubeError` of the first list that fails.

    What `warm` holds is taken from there instead. Any task may leave the block.
    """
    loaded: asyncio.Future[ExplainService] = asyncio.get_running_loop().create_future()
    watching = asyncio.create_task(_watch(Client(_Reader(client, loaded)), config, kinds, warm, loaded))
    try:
        await asyncio.wait([loaded, watching], return_when=asyncio.FIRST_COMPLETED)
        yield loaded.result() if loaded.done() else watching.result()
    finally:
        watching.cancel()
        await asyncio.wait([watching])


async def _watch(
    client: Client,
    config: Configuration,
    kinds: Sequence[JobKind],
    warm: Caches | None,
    loaded: asyncio.Future[ExplainService],
) -> ExplainService:
    """Load the cluster, resolve `loaded`, and keep the scheduler current for ever."""
    caches, devices = Caches(client, ()), DeviceCache(client, config)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(caches.mirror(warm) if warm else caches.run())
        tasks.create_task(devices.run())
        await caches.synced()
        nodes = NodeCache(client, caches.topologies)
        tasks.create_task(nodes.run())
        loop = SchedulerLoop(caches, devices, nodes, config, time.time)
        await devices.synced()
        await loop.load()
        follow(caches.local_queues, partial(_recall, caches, loop.scheduler), lambda queue: queue.status.fair_sharing)
        service = ExplainService(client, caches, loop, config, kinds, time.time, passive=True)
        if not loaded.done():
            loaded.set_result(service)
        while True:
            await asyncio.sleep(LOOK_EVERY)
            await service.catch_up()


def _recall(caches: Caches, scheduler: Scheduler, version: LocalQueue) -> None:
    """Take a LocalQueue's fair-sharing usage from its status, since only the leader samples it."""
    queue = caches.local_queues.get(version.metadata.key)
    stored = queue and queue.status.fair_sharing and queue.status.fair_sharing.admission_fair_sharing_status
    if queue and stored and scheduler.policy.usage_decay:
        consumed = {name: quantity.parse(value) for name, value in stored.consumed_resources.items()}
        scheduler.fair_usage.forget(queue.metadata.key)
        scheduler.fair_usage.track(queue.metadata.key, weight_of(queue.spec.fair_sharing), consumed, time.time())


class _Reader:
    """A transport that only reads, and ends the first load at a failure that a `Store` would wait out."""

    def __init__(self, client: Client, loaded: asyncio.Future[ExplainService]) -> None:
        self._client, self._loaded = client, loaded

    async def send(self, request: Request) -> Response:
        assert request.method == "GET", request
        try:
            return Response(200, await self._read(request))
        except KubeError as error:
            optional = isinstance(error, NotFound) and not request.path.startswith(f"/apis/{keys.GROUP}/")
            if optional or self._loaded.done():
                raise
            self._loaded.set_exception(error)
            return await asyncio.Future()  # until cancelled, so that the failure is not logged as well

    async def _read(self, request: Request) -> bytes:
        try:
            return await self._client.read(request)
        except Forbidden:  # nobody has rights to a group that is not installed, and this then raises `NotFound`
            await self._client.read(Request("GET", "/".join(request.path.split("/")[:4])))
            raise

    def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        return self._client.watch(request)
