"""`perUser.maxWaiting`: counting the jobs that a user has waiting, and refusing one more."""

import asyncio
from datetime import UTC, datetime
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.conditions import find
from pykueue.api.meta import Json, Object, Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.submissions import Submissions
from pykueue.jobs.templates import put
from pykueue.queueing.allowed import WaitingLimit, waiting_limits

SUBMITTED_AT = ("metadata", "annotations", keys.SUBMITTED_AT)
UNSEEN_SECONDS = 10.0
"""For how long a job that was let through counts, if it never turns up: the API server may yet refuse it."""
_PATIENCE, _LOOK_EVERY = 2.0, 0.05
"""Seconds for which a refusal is put off while earlier jobs may be about to start. Some hooks time out after 3."""


class _Accepted(NamedTuple):
    """A job that was let through, and has not been seen since."""

    user: str
    local_queue: str
    group: str


class WaitingJobs:
    """Lets a new job into a LocalQueue, or refuses it. It owns the list of those that the caches have yet to show.

    A job is known by its time of submission, since it may have neither a name nor a UID when it is reviewed.
    """

    def __init__(self, caches: Caches, clock: Clock) -> None:
        self._caches, self._clock = caches, clock
        self._accepted: dict[float, _Accepted] = {}
        self._last = 0.0
        self._waiting = caches.workloads.index(_waits_as)
        self._submissions = Submissions(caches, clock, lambda _: None)
        self._submissions.follow()
        caches.workloads.subscribe(self._seen)
        for kind, store in caches.jobs.items():
            if not (kind.bare_pods or kind.serving):
                store.subscribe(self._seen)

    async def enter(self, body: Json, user: str, local_queue: str, *, dry_run: bool, group: str = "") -> str:
        """Note the time of submission in `body` where a policy needs it. Returns why the job is refused, or "".

        The pods of one `group` count as one job.
        """
        limits, policy = self._limits(user, local_queue), self._caches.local_policies.get(local_queue)
        put(body, SUBMITTED_AT, None)
        if not (limits or (policy is not None and policy.spec.order == "Submission")):
            return ""
        patient_until = self._clock() + _PATIENCE
        while not (began := self._has_begun(user, local_queue, group)) and (full := self._full(user, limits)):
            if self._clock() >= patient_until or not self._has_undecided(user, full):
                return full.refusal(user)
            await asyncio.sleep(_LOOK_EVERY)
        # A creationTimestamp has whole seconds.
        now = datetime.fromtimestamp(max(self._clock(), self._last + 2e-6), UTC)
        put(body, SUBMITTED_AT, now.isoformat(timespec="microseconds"))
        self._last = now.timestamp()
        if limits and not (began or dry_run):
            self._accepted[self._last] = _Accepted(user, local_queue, group)
        return ""

    def move(self, user: str, source: str, target: str) -> str:
        """Why a waiting job may not move from one LocalQueue to another, or ""."""
        full = self._full(user, [each for each in self._limits(user, target) if source not in self._queues(each)])
        return full.refusal(user) if full else ""

    def _limits(self, user: str, key: str) -> list[WaitingLimit]:
        caches, queue = self._caches, self._caches.local_queues.get(key)
        shared = caches.cluster_policies.get(queue.spec.cluster_queue) if queue else None
        return list(waiting_limits(user, caches.local_policies.get(key), shared))

    def _queues(self, limit: WaitingLimit) -> list[str]:
        """The LocalQueues over which a limit counts."""
        of_all = self._caches.local_queues_by_cluster_queue
        return [limit.name] if limit.kind == "LocalQueue" else of_all.keys(limit.name)

    def _full(self, user: str, limits: list[WaitingLimit]) -> WaitingLimit | None:
        for limit in limits:
            queued = sum(self._waiting.count(_index_key(user, each)) for each in self._queues(limit))
            if queued + len(self._arriving(user, limit)) >= limit.most:
                return limit
        return None

    def _arriving(self, user: str, limit: WaitingLimit) -> set[float]:
        """The user's jobs that have no Workload yet, whichever replica let them through."""
        now = self._clock()
        self._submissions.expire(now)
        while self._accepted and (oldest := next(iter(self._accepted))) < now - UNSEEN_SECONDS:
            del self._accepted[oldest]
        queues = self._queues(limit)
        unseen = (at for at, each in self._accepted.items() if each.user == user and each.local_queue in queues)
        return {*unseen, *self._submissions.of(user, queues)}

    def _has_undecided(self, user: str, limit: WaitingLimit) -> bool:
        """Whether any of the jobs that count is so new that the scheduler has yet to say whether it must wait."""
        newest = (key for each in self._queues(limit) for key in self._waiting.keys(_index_key(user, each))[-1:])
        untried = (
            state.submitted_at(workload.metadata) or 0.0
            for workload in filter(None, map(self._caches.workloads.get, newest))
            if find(workload.status.conditions, state.QUOTA_RESERVED) is None
        )
        return any(at > self._clock() - _PATIENCE for at in (*self._arriving(user, limit), *untried))

    def _has_begun(self, user: str, local_queue: str, group: str) -> bool:
        """Whether a pod's group has been let through already."""
        if not group:
            return False
        has_workload = self._caches.workloads.get(f"{local_queue.partition('/')[0]}/{group}") is not None
        return has_workload or (user, local_queue, group) in self._accepted.values()

    def _seen(self, _: Object | Untyped | None, new: Object | Untyped | None) -> None:
        if self._accepted and new is not None:
            self._accepted.pop(state.submitted_at(new.metadata) or 0.0, None)
            if keys.IS_GROUP_WORKLOAD in new.metadata.annotations:  # which has the time of any one of its pods
                self._accepted = {at: each for at, each in self._accepted.items() if each.group != new.metadata.name}


def _index_key(user: str, local_queue: str) -> str:
    return f"{local_queue} {user}"


def _waits_as(workload: Workload) -> list[str]:
    user = state.submitter(workload.metadata)
    return [_index_key(user, state.local_queue_key(workload))] if user and state.counts_as_waiting(workload) else []
