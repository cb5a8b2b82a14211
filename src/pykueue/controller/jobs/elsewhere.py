"""What the reconcilers and webhooks of jobs know of dispatching to worker clusters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pykueue.api.queues import checks_of
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.controller.caches import Caches
from pykueue.multikueue.health import dispatches


@dataclass(slots=True)
class Elsewhere:
    has_stopped: Callable[[Workload], bool] = lambda workload: False
    """Whether no worker cluster still runs an evicted Workload's job. The dispatcher answers, once it has started."""


def dispatch_check(workload: Workload, caches: Caches) -> AdmissionCheckState | None:
    return next((each for each in workload.status.admission_checks if dispatches(caches.checks.get(each.name))), None)


def queue_dispatches(local_queue_key: str, caches: Caches) -> bool:
    local = caches.local_queues.get(local_queue_key)
    queue = caches.cluster_queues.get(local.spec.cluster_queue) if local else None
    return queue is not None and any(dispatches(caches.checks.get(name)) for name in checks_of(queue.spec))
