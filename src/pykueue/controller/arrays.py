"""The reconciler of JobArrays. The rules are in `queueing.arrays`."""

from collections.abc import Iterator, Mapping

import msgspec

from pykueue.api import arrays, conditions, keys, state
from pykueue.api.arrays import JobArray, parse_indexes
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.dependencies import Ending
from pykueue.api.meta import ObjectMeta, Untyped
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.endings import Endings
from pykueue.controller.finalizers import drop_finalizer
from pykueue.controller.ownership import Ownership
from pykueue.controller.workqueue import WorkQueue, for_each, rest_after
from pykueue.jobs import JobError
from pykueue.jobs.arrays import index_of, point_job, point_name, queue_name
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.job import is_stopped
from pykueue.kube import ApiError, Conflict, NotFound, merge_patch
from pykueue.queueing import arrays as rules
from pykueue.queueing.arrays import Obstacle, Point

WORKERS = 8
RETRY_REFUSED = 5.0
POINT_REFUSED = "PointRefused"


class ArrayReconciler:
    """Makes the Jobs of each JobArray, counts them in its status, and clears them away. It keeps no state."""

    def __init__(self, caches: Caches, endings: Endings, ownership: Ownership, clock: Clock) -> None:
        self._caches, self._endings, self._ownership, self._clock = caches, endings, ownership, clock
        self._arrays, self._jobs = caches.arrays, caches.jobs[BATCH_JOB]
        self._jobs_by_array = self._jobs.index(lambda job: _arrays_of(job.metadata))
        self._work = WorkQueue(JobArray.resource.kind, self._reconcile, clock, workers=WORKERS)

    async def run(self) -> None:
        follow(self._arrays, lambda array: self._work.add(array.metadata.key), outlines=True)
        follow(self._jobs, self._part_changed, outlines=True)
        follow(self._caches.workloads, self._part_changed, outlines=True)
        await self._work.run()

    def _part_changed(self, part: Untyped | Workload) -> None:
        for key in _arrays_of(part.metadata):
            self._work.add(key)

    async def _reconcile(self, key: str) -> float | None:
        obj = await self._release_strays(key)
        if obj is None or obj.metadata.deleting:
            return None
        array = msgspec.convert(obj.body, JobArray)
        points = await self._points(array)
        await self._pass_on_stop(array, points)
        refusal = await self._create(array, points)
        status = rules.with_conditions(array, rules.counted(array, points), refusal, as_datetime(self._clock()))
        if status != array.status:
            patch = merge_patch(msgspec.to_builtins(array.status), msgspec.to_builtins(status))
            obj = await self._arrays.patch(obj, {"status": patch}, subresource="status")
            array = msgspec.convert(obj.body, JobArray)
        await self._clear_away(array, make_room=refusal is not None and "exceeded quota" in refusal.message)
        await rest_after(len(points))
        return self._clock() + RETRY_REFUSED if refusal else None

    def _outlines(self, key: str) -> list[ObjectMeta]:
        return [job.metadata for each in self._jobs_by_array.keys(key) if (job := self._jobs.outline(each))]

    async def _release_strays(self, key: str) -> Untyped | None:
        """Take the finalizer off the Jobs whose array is going or has lost them. Returns the array.

        Those of an array that is gone are deleted here, as the garbage collector takes a while to learn of a new kind.
        """

        def strays(array: Untyped | None) -> list[ObjectMeta]:
            owner = array.metadata if array and not array.metadata.deleting else None
            named = (job for job in self._outlines(key) if _holder_of(job) == key)
            others = (job for job in named if owner is None or index_of(job, owner) is None)
            return [job for job in others if keys.ARRAY in job.finalizers or _has_outlived(job, array)]

        async def let_go(seen: ObjectMeta) -> None:
            await self._release(seen.key)
            if (job := self._jobs.outline(seen.key)) and _has_outlived(job.metadata, array):
                await self._jobs.delete(job)

        if strays(array := self._arrays.get(key)):
            try:
                array = await self._arrays.refresh(key)  # the Jobs may be newer than our sight of it
            except NotFound:  # the kind is not served, which may pass
                await for_each([job.key for job in strays(None) if job.deleting], self._release)
                return None
            await for_each(strays(array), let_go)
        return array

    async def _release(self, job_key: str) -> None:
        if job := self._jobs.get(job_key):
            await drop_finalizer(self._jobs, job, keys.ARRAY)

    async def _points(self, array: JobArray) -> dict[int, Point]:
        """The active points, and those whose Jobs were made just before a crash or a failed write."""
        meta, indexes, points = array.metadata, parse_indexes(array.spec.indexes), {}
        for index in parse_indexes(array.status.active_indexes):
            if self._point(meta, index) is None:
                await self._jobs.refresh(_job_key(meta, index))
            points[index] = self._point(meta, index) or Point(Ending.DELETED)  # somebody removed the finalizer
        for position in range(array.status.created, len(indexes)):
            if (point := self._point(meta, indexes[position])) is None:
                break
            points[indexes[position]] = point
        return points

    def _point(self, array: ObjectMeta, index: int) -> Point | None:
        outline = self._jobs.outline(key := _job_key(array, index))
        if outline is None or index_of(outline.metadata, array) is None:
            return None
        workloads = self._endings.workloads_of(self._jobs.resource, outline.metadata)
        queued = [each for each in workloads if each.spec.active and not state.is_finished(each)]
        if queued and not outline.metadata.deleting:  # which spares unpacking every Job at each change of one
            return Point(running=any(map(state.is_admitted, queued)))
        job = self._jobs.get(key)
        assert job is not None
        return Point(self._endings.of(self._jobs.resource, job) or (Ending.DELETED if job.metadata.deleting else None))

    async def _pass_on_stop(self, array: JobArray, points: Mapping[int, Point]) -> None:
        """Stop or resume the active points with their array. At other times each can be stopped by itself."""
        suspended, stop = conditions.is_true(array.status.conditions, arrays.SUSPENDED), is_stopped(array.metadata)

        async def annotate(index: int) -> None:
            if (job := self._jobs.get(_job_key(array.metadata, index))) and is_stopped(job.metadata) != stop:
                await self._jobs.patch(job, {"metadata": {"annotations": {keys.STOPPED: "true" if stop else None}}})

        if suspended:  # which is stored before any point is stopped, and until all are resumed
            await for_each([index for index, point in points.items() if point.ending is None], annotate)

    async def _create(self, array: JobArray, points: dict[int, Point]) -> Obstacle | None:
        """Make the Jobs that are due, one after another, and add them to `points`. Returns what stopped that."""
        meta, due = array.metadata, rules.due(array, rules.counted(array, points))
        if due and not (queue_name(array) and await self._ownership.covers_namespace(meta.namespace)):
            problem = f"It has no label {keys.QUEUE_NAME}, or the jobs of namespace {meta.namespace} are not queued"
            return Obstacle(WaitReason.NO_QUEUE_NAME.value, problem)
        for index in due:
            if (namesake := self._jobs.outline(_job_key(meta, index))) and index_of(namesake.metadata, meta) is None:
                return Obstacle(POINT_REFUSED, f"Job {point_name(meta, index)} exists and is not its own; delete that")
            try:
                await self._jobs.create(point_job(array, index))
            except Conflict:
                raise  # the cache has that Job by now
            except (ApiError, JobError) as error:
                why = error if isinstance(error, JobError) else error.message
                return Obstacle(POINT_REFUSED, f"The Job of point {index} was refused, and is tried again: {why}")
            points[index] = Point()
        return None

    async def _clear_away(self, array: JobArray, *, make_room: bool) -> None:
        """Release the Jobs that the stored status counts as ended, and delete those beyond the history limits."""
        meta, status = array.metadata, array.status
        if not status.created:
            return
        last, active = parse_indexes(array.spec.indexes)[status.created - 1], set(parse_indexes(status.active_indexes))
        by_index = ((index_of(job, meta), job) for job in self._outlines(meta.key))
        ended = {index: job for index, job in by_index if index is not None and index <= last and index not in active}

        async def delete(index: int) -> None:
            if (job := self._jobs.outline(ended[index].key)) and job.metadata.uid == ended[index].uid:
                await self._jobs.delete(job)

        await for_each([job.key for job in ended.values() if keys.ARRAY in job.finalizers], self._release)
        staying = [index for index, job in ended.items() if not job.deleting]
        await for_each(rules.surplus(array, staying, make_room=make_room), delete)


def _job_key(array: ObjectMeta, index: int) -> str:
    return f"{array.namespace}/{point_name(array, index)}"


def _holder_of(job: ObjectMeta) -> str:
    """The key of the array whose point a Job of this name is."""
    return f"{job.namespace}/{job.name.rpartition('-')[0] or job.name}"


def _has_outlived(job: ObjectMeta, array: Untyped | None) -> bool:
    """Whether a Job belongs to an array that is gone. `array` has the name of that now."""
    owner, kind = job.controller, JobArray.resource
    if job.deleting or owner is None or (owner.group, owner.kind) != (kind.group, kind.kind):
        return False
    return f"{job.namespace}/{owner.name}" == _holder_of(job) and (array is None or array.metadata.uid != owner.uid)


def _arrays_of(part: ObjectMeta) -> Iterator[str]:
    """The key of the array that a Job or a Workload concerns."""
    if keys.ARRAY in part.finalizers:
        yield _holder_of(part)
    elif name := part.labels.get(keys.ARRAY):
        yield f"{part.namespace}/{name}"
