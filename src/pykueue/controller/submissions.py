"""Jobs that were submitted to a LocalQueue which keeps their order or counts them, but have no Workload yet.

Workloads are created concurrently and, after a restart, in any order. So a later job's Workload can be there first, and
must wait for the earlier job's.
"""

import contextlib
import math
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow, owner_key
from pykueue.jobs import JobError, JobKind
from pykueue.jobs.pods.pod import group_name

TIMEOUT = 30.0
"""Seconds after which a job is taken to be one for which no Workload can be made."""


class _Awaited(NamedTuple):
    local_queue: str
    submitted_at: float
    until: float
    user: str


class Submissions:
    """Owns the list of jobs whose Workloads are awaited, and when to give up on each."""

    def __init__(self, caches: Caches, clock: Clock, on_change: Callable[[str], None]) -> None:
        """`on_change` gets the key of a LocalQueue."""
        self._caches, self._clock, self._on_change = caches, clock, on_change
        self._awaited: dict[str, _Awaited] = {}
        """By the job's `owner_key`, the first to expire first."""

    def follow(self) -> None:
        for kind, store in self._caches.jobs.items():
            follow(store, partial(self._job_changed, kind), lambda job: job.metadata.deleting, outlines=True)
        self._caches.workloads.subscribe(self._workload_changed)

    def earliest(self, local_queue: str) -> float | None:
        return min(
            (each.submitted_at for each in self._awaited.values() if each.local_queue == local_queue), default=None
        )

    def of(self, user: str, local_queues: Container[str]) -> Iterator[float]:
        """The times of a user's submissions to these LocalQueues."""
        mine = (each for each in self._awaited.values() if each.user == user)
        return (each.submitted_at for each in mine if each.local_queue in local_queues)

    @property
    def next_expiry(self) -> float:
        return next((each.until for each in self._awaited.values()), math.inf)

    def expire(self, now: float) -> None:
        while self.next_expiry <= now:
            self._forget(next(iter(self._awaited)))

    def _job_changed(self, kind: JobKind, version: Untyped) -> None:
        meta = version.metadata
        if (submitted_at := state.submitted_at(meta)) is None:
            return
        key, job = owner_key(kind.resource.group, kind.resource.kind, meta.key), self._caches.jobs[kind].get(meta.key)
        self._forget(key)
        if job is not None and not self._caches.workloads_by_owner.keys(key) and self._expects_workload(kind, job):
            local_queue = f"{meta.namespace}/{meta.labels.get(keys.QUEUE_NAME)}"
            self._awaited[key] = _Awaited(local_queue, submitted_at, self._clock() + TIMEOUT, state.submitter(meta))
            self._on_change(local_queue)

    def _expects_workload(self, kind: JobKind, obj: Untyped) -> bool:
        """Whether a job is about to get a Workload. A pod group counts as submitted only once it has one."""
        if not (obj.metadata.deleting or kind.serving or (kind.bare_pods and group_name(obj.metadata))):
            with contextlib.suppress(JobError):
                job = self._caches.view(kind, obj)
                return job.outcome is None and not job.prebuilt_workload
        return False

    def _workload_changed(self, _: Workload | None, new: Workload | None) -> None:
        if self._awaited and new is not None and (owner := new.metadata.controller):
            self._forget(owner_key(owner.group, owner.kind, f"{new.metadata.namespace}/{owner.name}"))

    def _forget(self, key: str) -> None:
        if awaited := self._awaited.pop(key, None):
            self._on_change(awaited.local_queue)
