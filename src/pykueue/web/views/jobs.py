"""My jobs, and the pages of one array and one pipeline. Each job stands as it does in `pykueue jobs`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Literal, get_args

from pykueue.api import arrays, dependencies, keys, state
from pykueue.api.arrays import JobArray
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.queues import LocalQueue
from pykueue.api.reasons import WaitReason
from pykueue.client.job_list import MOST_ESTIMATES, is_in_line
from pykueue.client.pipelines import Pipeline, Step, pipelines
from pykueue.client.rows import JobRow, State, job_rows
from pykueue.web.errors import Unavailable
from pykueue.web.rows import Row
from pykueue.web.viewer import Visible
from pykueue.web.views import paging
from pykueue.web.views.workloads import Paging, shown

Section = Literal["Running", "Waiting", "Failed", "Stopped", "Succeeded"]

_SECTIONS: tuple[Section, ...] = get_args(Section)
"""A pipeline is in the first that any of its steps is in."""
_BRIEF: dict[Section, int] = {"Running": 10, "Waiting": 10, "Failed": 3, "Stopped": 5, "Succeeded": 5}
PAGE_SIZE = MOST_ESTIMATES
MOST_QUEUES = 4
MOST_STEPS = 8
"""Of a pipeline, in a list."""
_LIVELIEST: tuple[State, ...] = get_args(State)
_NEVER = datetime.min.replace(tzinfo=UTC)


class Query(Paging, frozen=True):
    show: Section | None = None


@dataclass(slots=True)
class _Job:
    """One job, or one array. `rows` has the job's liveliest Workload, or those of the array's points."""

    uid: str
    listed: JobRow
    rows: list[Row]
    array: JobArray | None = None

    @property
    def metadata(self) -> ObjectMeta:
        return (self.array or self.rows[0].workload).metadata

    @property
    def section(self) -> Section:
        return _section(self.listed)

    @property
    def telling(self) -> Row | None:
        """The job's row, or that of the array's first point which waits or has failed as the array does."""
        if self.array is None:
            return self.rows[0]
        alike = (row for row in self.rows if row.listed and row.listed.state == self.listed.state)
        return next(alike, None) if self.section in ("Waiting", "Failed") else None


@dataclass(slots=True)
class _Entry:
    """A line of a list: one job, or a pipeline with those of its jobs that exist."""

    jobs: list[_Job]
    pipeline: Pipeline | None = None
    section: Section = field(init=False)

    def __post_init__(self) -> None:
        self.section = self.jobs[0].section if self.pipeline is None else _section_of_all(self.jobs)

    @property
    def time(self) -> datetime:
        has_ended = self.section in ("Failed", "Succeeded")
        return max((has_ended and job.listed.finished_at) or job.listed.submitted_at or _NEVER for job in self.jobs)


async def mine(cache: Visible, query: Query, me: str) -> Json:
    """The first few of each section or, with `show`, one page of one. Only what waits comes oldest first."""
    own = [row for row in cache.jobs() if row.summary.user == me] if me else []
    own_arrays = [each for each in cache.known(JobArray) if me and state.submitter(each.metadata) == me]
    jobs = _jobs(own, own_arrays)
    by_section: dict[Section, list[_Entry]] = {section: [] for section in _SECTIONS}
    for entry in _entries(cache, jobs):
        by_section[entry.section].append(entry)
    lines, sections = _Lines(cache), {}
    for section, entries in by_section.items():
        entries.sort(key=lambda entry: entry.time, reverse=section != "Waiting")
        offset, size = (query.offset, PAGE_SIZE) if section == query.show else (0, _BRIEF[section])
        is_shown = query.show in (None, section)
        sections[section] = paging.page(entries, lines.entry, offset, size) if is_shown else {"total": len(entries)}
    await lines.add_starts()
    return {"sections": sections, "queues": _queues(cache, jobs.values())}


async def array(cache: Visible, found: JobArray, query: Query) -> Json:
    """An array, and one page of the points that still have a Workload."""
    points = [row for row in cache.rows() if row.array_uid == found.metadata.uid]
    points = [row for row in points if row.summary.namespace == found.metadata.namespace]
    [whole], lines = _jobs(points, [found]).values(), _Lines(cache)
    parts = sorted(_jobs(points, ()).values(), key=lambda job: (_SECTIONS.index(job.section), _index(job.metadata)))
    chosen = [job for job in parts if query.show in (None, job.section)]
    page = {"job": lines.job(whole), "parts": paging.page(chosen, lines.job, query.offset, PAGE_SIZE)}
    await lines.add_starts()
    return page


async def pipeline(cache: Visible, key: str, offset: int) -> Json:
    """The pipeline of the job with a UID, as `namespace/UID`, and one page of its steps."""
    namespace, _, uid = key.partition("/")
    rows = [row for row in cache.jobs() if row.summary.namespace == namespace]
    jobs = _jobs(rows, [each for each in cache.known(JobArray) if each.metadata.namespace == namespace])
    for entry in _entries(cache, jobs):
        if entry.pipeline and any(step.uid == uid for step in entry.pipeline.steps):
            lines = _Lines(cache)
            steps = paging.page(lines.steps(entry), lines.step, offset, PAGE_SIZE)
            await lines.add_starts()
            return {"job": lines.entry(entry), "parts": steps}
    raise Unavailable("NotFound", "No job that you may see is a step of this pipeline.")


def _jobs(rows: Iterable[Row], job_arrays: Iterable[JobArray]) -> dict[tuple[str, str], _Job]:
    """By namespace and UID. The points of an array that is not given are jobs of their own."""
    now, jobs = datetime.now(UTC), dict[tuple[str, str], _Job]()
    for each in job_arrays:
        meta = each.metadata
        jobs[meta.namespace, meta.uid] = _Job(meta.uid, job_rows((), now, job_arrays=[each])[0], [], each)
    for row in rows:
        if (listed := row.listed) is None:
            continue
        if (whole := jobs.get((listed.namespace, row.array_uid))) and whole.array:
            whole.rows.append(row)
        elif not (known := jobs.get(key := (listed.namespace, row.job_uid))) or _is_livelier(listed, known):
            jobs[key] = _Job(row.job_uid, listed, [row])
    return jobs


def _is_livelier(listed: JobRow, known: _Job) -> bool:
    return known.array is None and _LIVELIEST.index(listed.state) < _LIVELIEST.index(known.listed.state)


def _entries(cache: Visible, jobs: dict[tuple[str, str], _Job]) -> list[_Entry]:
    """The jobs, with those that dependencies connect as one. A pipeline also has others' jobs that it needs."""
    linked = set[tuple[str, str]]()
    for key, job in jobs.items():
        if f"{keys.PREDECESSOR_PREFIX}0" in job.metadata.annotations and (job.array or not job.rows[0].array_uid):
            linked |= {key, *((key[0], each.uid) for each in dependencies.predecessors(job.metadata.annotations))}
    entries = [_Entry([job]) for key, job in jobs.items() if key not in linked]
    if others := linked - jobs.keys():
        rows = (row for row in cache.jobs() if (row.summary.namespace, row.array_uid or row.job_uid) in others)
        theirs = [each for each in cache.known(JobArray) if (each.metadata.namespace, each.metadata.uid) in others]
        jobs = _jobs(rows, theirs) | jobs
    members = [jobs[key] for key in sorted(linked & jobs.keys(), key=lambda key: (jobs[key].listed.job, key))]
    workloads = (job.rows[0].workload for job in members if not job.array)
    for each in pipelines(workloads, [job.array for job in members if job.array]):
        found = [jobs[each.namespace, step.uid] for step in each.steps if (each.namespace, step.uid) in jobs]
        entries += [_Entry(found, each)] if found else []
    return entries


def _section(listed: JobRow) -> Section:
    return "Running" if listed.state == "Stopping" else listed.state


def _section_of_all(jobs: Sequence[_Job]) -> Section:
    """A step that can never start does not keep a pipeline waiting, if another has failed."""
    sections = {job.section for job in jobs if job.listed.reason != WaitReason.DEPENDENCY_NEVER_SATISFIED}
    return min(sections if sections - {"Succeeded"} else {job.section for job in jobs}, key=_SECTIONS.index)


def _index(point: ObjectMeta) -> tuple[int, str]:
    index = point.labels.get(keys.ARRAY_INDEX, "")
    return len(index), index


def _queues(cache: Visible, jobs: Iterable[_Job]) -> list[str]:
    """The LocalQueues whose limits matter to a user: those of their jobs, or else all, if they see only a few."""
    weights: dict[str, float] = defaultdict(float)
    for job in jobs:
        weights[f"{job.listed.namespace}/{job.listed.queue}"] += 0.001 if job.listed.has_ended else 1
    if used := sorted((key for key in weights if cache.find(LocalQueue, key)), key=lambda key: (-weights[key], key)):
        return sorted(used[:MOST_QUEUES])
    every = sorted(each.metadata.key for each in cache.known(LocalQueue))
    return every if len(every) <= MOST_QUEUES else []


class _Lines:
    """Makes the JSON of the lines on one page. It owns those that are yet to be given their expected start."""

    def __init__(self, cache: Visible) -> None:
        self._cache, self._now = cache, datetime.now(UTC)
        self._waiting: list[tuple[Json, Row]] = []

    def entry(self, entry: _Entry) -> Json:
        if entry.pipeline is None:
            return self.job(entry.jobs[0])
        steps, namespace = self.steps(entry), entry.pipeline.namespace
        alike = [job for job in entry.jobs if job.section == entry.section]
        names = [step.job.partition("/")[2] for step, _ in steps]
        return {
            "page": "pipelines",
            "key": f"{namespace}/{steps[0][0].uid}",
            "kind": "Pipeline",
            "namespace": namespace,
            "title": f"{names[0]} → {names[-1]}",
            "state": entry.section,
            "total": len(steps),
            "steps": [
                {"title": name, "state": job.listed.state if job else "Gone"}
                for name, (_, job) in islice(zip(names, steps, strict=True), MOST_STEPS)
            ],
            "current": self.job(min(alike, key=lambda job: not is_in_line(job.listed))),
        }

    @staticmethod
    def steps(entry: _Entry) -> list[tuple[Step, _Job | None]]:
        by_uid = {job.uid: job for job in entry.jobs}
        return [(step, by_uid.get(step.uid)) for step in (entry.pipeline.steps if entry.pipeline else ())]

    def step(self, pair: tuple[Step, _Job | None]) -> Json:
        step, job = pair
        line: Json = self.job(job) if job else {"key": step.uid, "title": step.job.partition("/")[2], "state": "Gone"}
        line["after"] = [each.job.partition("/")[2] for each in step.after]
        return line

    def job(self, job: _Job) -> Json:
        row = job.telling
        [listed] = job_rows([row.workload], self._now) if row else [job.listed]
        line = self._array(job.array, job.listed, row) if job.array else shown(self._cache, job.rows[0])
        line |= {"state": job.listed.state, "cause": listed.cause, "finished": job.listed.finished_at}
        line |= {"telling": row.key if row and row.state != "NotQueued" else None}
        if job.array is None:
            line |= {"page": "workloads", "used": listed.seconds_used, "left": listed.seconds_left}
        if row and row.state == "Waiting" and is_in_line(listed):
            self._waiting.append((line, row))
        return line

    @staticmethod
    def _array(array: JobArray, listed: JobRow, point: Row | None) -> Json:
        """A point's words are those of its row, which name nothing of other namespaces."""
        meta, status, progress = array.metadata, array.status, arrays.progress(array.status)
        why = point.why if point else (listed.reason, listed.message.removeprefix(progress).removeprefix("; "))
        return {
            "page": "jobarrays",
            "key": meta.key,
            "uid": meta.uid,
            "kind": "Array",
            "namespace": meta.namespace,
            "title": meta.name,
            "queue": listed.queue,
            "created": meta.creation_timestamp,
            "reason": why[0],
            "message": why[1],
            "progress": progress,
            "points": {
                "total": status.points,
                "Succeeded": status.succeeded,
                "Failed": status.failed,
                "Running": status.running,
            },
        }

    async def add_starts(self) -> None:
        waiting = self._waiting[:MOST_ESTIMATES]
        starts = await self._cache.expected_starts([row for _, row in waiting])
        for line, row in waiting:
            line["start"] = starts.get(row.key)
