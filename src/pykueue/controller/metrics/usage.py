"""Feeds the counters of usage."""

from pykueue.accounting import Run
from pykueue.accounting.ledger import charges_of
from pykueue.api import metrics
from pykueue.api.clock import Clock
from pykueue.api.metrics import Metric
from pykueue.controller.metrics.meters import Meters
from pykueue.controller.usage import Accountant


class UsageCounters:
    """Counts a run up to each scrape, and the rest when it ends. It owns the time up to which runs are counted."""

    def __init__(self, meters: Meters, usage: Accountant, clock: Clock) -> None:
        self._meters, self._usage, self._clock = meters, usage, clock
        self._counted_until = int(clock())
        usage.changed.connect(self._run_changed)

    def catch_up(self) -> None:
        since, self._counted_until = self._counted_until, max(self._counted_until, int(self._clock()))
        self._count(metrics.USAGE, self._usage.running(), since)

    def _run_changed(self, run: Run) -> None:
        if run.end is not None:
            self._count(metrics.USAGE, [run], self._counted_until)
            self._count(metrics.USAGE_LOST, [run] if run.is_lost else [], 0)
            self._meters.record(metrics.RUNS, run.cluster_queue, run.outcome)

    def _count(self, metric: Metric, runs: list[Run], since: float) -> None:
        for charge, seconds in charges_of(runs, since, self._counted_until).items():
            labels = charge.cluster_queue, charge.namespace, charge.user, charge.flavor, charge.resource
            self._meters.record(metric, *labels, value=seconds)
