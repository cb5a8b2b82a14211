"""Pods as jobs: alone, in groups, and as the replicas of a Deployment, StatefulSet or LeaderWorkerSet."""

from __future__ import annotations

from collections.abc import Sequence

from pykueue.jobs.job import JobKind
from pykueue.jobs.pods.leader_worker_set import LEADER_WORKER_SET
from pykueue.jobs.pods.pod import PLAIN_POD, SERVED_POD
from pykueue.jobs.pods.serving import DEPLOYMENT
from pykueue.jobs.pods.stateful_set import STATEFUL_SET

__all__ = ["KINDS", "with_implied"]

KINDS = (PLAIN_POD, DEPLOYMENT, STATEFUL_SET, LEADER_WORKER_SET)


def with_implied(kinds: Sequence[JobKind]) -> list[JobKind]:
    """A serving kind switches pods on, though only its own."""
    implied = any(kind.serving for kind in kinds) and PLAIN_POD not in kinds
    return [*kinds, SERVED_POD] if implied else list(kinds)
