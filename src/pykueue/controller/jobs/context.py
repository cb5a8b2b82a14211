"""What the reconcilers of all kinds share."""

from __future__ import annotations

from dataclasses import dataclass

from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.controller.caches import Caches
from pykueue.controller.elastic.ungating import Ungating
from pykueue.controller.events import EventRecorder
from pykueue.controller.jobs.elsewhere import Elsewhere
from pykueue.controller.jobs.ownership import Ownership
from pykueue.controller.jobs.wakeups import Wakeups
from pykueue.controller.workloads.reconciler import WorkloadReconciler


@dataclass(frozen=True, slots=True)
class Context:
    caches: Caches
    ownership: Ownership
    workloads: WorkloadReconciler
    events: EventRecorder
    config: Configuration
    clock: Clock
    wakeups: Wakeups
    elsewhere: Elsewhere
    ungating: Ungating
