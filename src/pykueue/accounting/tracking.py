"""From the changes of Workloads to runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import accumulate

from msgspec.structs import replace

from pykueue.accounting.records import still_running
from pykueue.accounting.runs import Held, Run, Step
from pykueue.api import keys, state
from pykueue.api.quantity import QuantityError, units
from pykueue.api.usage import Outcome
from pykueue.api.workload import Workload
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.lifecycle import DEACTIVATED, TIMED_OUT

MAX_LABELS = 12
MAX_LABEL_BYTES = 1000
"""Of one run, so that no job can make a record too large to store."""
_OUTCOMES: dict[str, Outcome] = {"Succeeded": "Succeeded", "OwnerNotFound": "Deleted"}
_OUTCOMES["WorkloadSliceReplaced"] = "Resized"
_MACHINE_LABEL = re.compile(
    r"(?!app\.kubernetes\.io/)([^/]*\.)?(kubernetes\.io|k8s\.io|x-k8s\.io)/.*|job-name|.*(-uid|-hash|-index)"
)


class Tracker:
    """Follows Workloads, and reports each run as it starts, changes size and ends. It owns the runs that go on."""

    def __init__(
        self,
        converter: WorkloadConverter,
        job_labels: Callable[[Workload], Mapping[str, str]],
        report: Callable[[Run], None],
    ) -> None:
        self._converter, self._job_labels, self._report = converter, job_labels, report
        self.running: dict[str, Run] = {}
        """By the UID of the Workload."""
        self._uids: dict[str, str] = {}
        self.backlog: list[Workload] = []
        """Workloads that finished unrecorded, for `observe` to take as new. At the first start they may be many."""

    def load(
        self,
        recorded: Iterable[Run],
        complete_before: float,
        outlines: Iterable[Workload],
        whole: Callable[[Workload], Workload],
        ended_unseen: Callable[[Run, Workload], tuple[float, Outcome] | None],
        now: float,
    ) -> list[Run]:
        """Catch up with all that happened since the last record. Returns the runs whose Workloads are gone.

        `ended_unseen` tells when and how a Workload's job ended, if that was while no controller led.
        """
        recorded = list(recorded)
        for run in still_running(recorded).values():
            self.running[run.workload_uid], self._uids[f"{run.namespace}/{run.workload}"] = run, run.workload_uid
        # A run that gave its admission back shows no more, so one that starts in the same second is another.
        ended = {run.id for run in recorded if run.end is not None and (run.end > run.start or not _may_return(run))}
        relevant, gone = [], dict(self.running)
        for outline in outlines:
            uid, start = outline.metadata.uid, _start(outline)
            known = gone.pop(uid, None)
            if known and known.start == start:
                shown = self._begin(whole(outline), known.start)
                if not _is_admitted_alike(known, shown):
                    self._put(shown)
            is_new = start is not None and start >= complete_before and f"{uid}/{start}" not in ended
            if is_new and not known and state.is_finished(outline) and not outline.metadata.finalizers:
                self.backlog.append(outline)
            elif known or is_new:
                relevant.append((start or 0, is_new, whole(outline)))
        self.backlog.sort(key=lambda each: -(_start(each) or 0))
        relevant.sort(key=lambda each: (each[0], bool(state.replaced_key(each[2]))))
        for _, is_new, workload in relevant:  # all starts first, since a slice's start is the end of the one before
            self._follow(workload, now, is_new=is_new, changed_at=now)
        for *_, workload in relevant:
            if (known := self.running.get(workload.metadata.uid)) and (ending := ended_unseen(known, workload)):
                self.end(workload.metadata.uid, *ending)
            self._note_end(workload)
        return [run for uid, run in gone.items() if uid in self.running]

    def observe(self, old: Workload | None, new: Workload | None, now: float) -> None:
        if new is not None:
            is_new = old is None or _start(old) != _start(new)
            if is_new or new.metadata.uid in self.running:
                self._follow(new, now, is_new=is_new, changed_at=0 if old and is_new else now)
                self._note_end(new)
        elif old is not None:
            self.end(old.metadata.uid, now, "Deleted")

    def end(self, uid: str, at: float, outcome: Outcome, reason: str = "") -> None:
        if run := self.running.pop(uid, None):
            if self._uids.get(key := f"{run.namespace}/{run.workload}") == uid:
                del self._uids[key]
            self._report(run.ended(at, outcome, reason))

    def note_deletion(self, uid: str, now: float) -> None:
        """Note that the controller is about to delete the Workload. The run goes on if that should fail."""
        if run := self.running.get(uid):
            self._put(replace(run, deleted_at=int(now)))

    def _follow(self, workload: Workload, now: float, *, is_new: bool, changed_at: float) -> None:
        """`changed_at` is when the Workload took its present size, or 0 if it has had that from its start."""
        uid, start = workload.metadata.uid, _start(workload)
        if (run := self.running.get(uid)) and run.start != start:
            self.end(uid, _released_at(run, workload, start or now), *_why_released(workload))
            run = None
        if start is None or not (run or is_new):
            return
        if run is None:
            run = self._begin(workload, start)
            self._uids[workload.metadata.key] = uid
        if replaced := self._uids.get(state.replaced_key(workload)):
            self.end(replaced, start, "Resized")
        if (held := self._held(workload)) != run.held:
            run = run.resized(int(changed_at), held)
        ran_before = workload.status.accumulated_past_execution_time_seconds or 0
        run = replace(run, origin=int(state.running_since(workload) or start) - ran_before, deleted_at=0)
        if run != self.running.get(uid):
            self._put(run)

    def _note_end(self, workload: Workload) -> None:
        uid = workload.metadata.uid
        if finished := state.holds(workload, state.FINISHED):
            outcome = _OUTCOMES.get(finished.reason, "Failed")
            reason = finished.reason if outcome == "Failed" and finished.reason != outcome else ""
            self.end(uid, finished.last_transition_time.timestamp(), outcome, reason)
        elif (evicted := state.holds(workload, state.EVICTED)) and not state.is_charged(workload):
            self.end(uid, evicted.last_transition_time.timestamp(), *_why_released(workload))

    def _put(self, run: Run) -> None:
        self.running[run.workload_uid] = run
        self._report(run)

    def _begin(self, workload: Workload, start: int) -> Run:
        meta, admission, owner = workload.metadata, workload.status.admission, workload.metadata.controller
        assert admission is not None
        as_admitted = replace(workload, spec=replace(workload.spec, pod_sets=()))  # whatever it has given back since
        counts = {each.name: each.count for each in workload.spec.pod_sets}
        counts |= {each.name: each.count for each in admission.pod_set_assignments if each.count is not None}
        created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else start
        return Run(
            meta.uid,
            meta.namespace,
            owner.name if owner else meta.name,
            (Step(start, self._held(as_admitted)),),
            kind=owner.kind if owner else "Pod" if keys.IS_GROUP_WORKLOAD in meta.annotations else "Workload",
            uid=owner.uid if owner else "",
            workload=meta.name,
            user=state.submitter(meta),
            local_queue=workload.spec.queue_name,
            cluster_queue=admission.cluster_queue,
            labels=_chosen({**self._job_labels(workload), **meta.labels}),
            pods=sum(counts.values()),
            priority=workload.spec.priority or 0,
            time_limit=state.time_limit(workload),
            submitted=int(created),
        )

    def _held(self, workload: Workload) -> Held:
        held: Held = {}
        with suppress(QuantityError):  # the scheduler sets such a Workload aside, and charges nothing either
            for (flavor, resource), amount in self._converter.reserved(workload).usage.items():
                held.setdefault(flavor, {})[resource] = units(resource, amount)
        return held


def _chosen(labels: Mapping[str, str]) -> dict[str, str]:
    own = [(key, value) for key, value in sorted(labels.items()) if value and not _MACHINE_LABEL.fullmatch(key)]
    sizes = accumulate(len(key) + len(value) for key, value in own[:MAX_LABELS])
    return dict(pair for pair, size in zip(own, sizes, strict=False) if size <= MAX_LABEL_BYTES)


def _start(workload: Workload) -> int | None:
    """The start of the run that a Workload shows, which may have finished. A variant's run is its parent's."""
    if workload.status.admission is None or state.parent_key(workload):
        return None
    reserved = state.holds(workload, state.QUOTA_RESERVED)
    # A slice pays for its job's pods as soon as it takes over, while its admission checks may still be open.
    began = reserved and (reserved if state.holds(workload, state.CONTINUED) else state.holds(workload, state.ADMITTED))
    return int(began.last_transition_time.timestamp()) if began else None


def _is_admitted_alike(one: Run, other: Run) -> bool:
    """An admission never changes, so False tells that a Workload lost one and got another within a second."""
    flavors = one.steps[0].held.keys()
    return (one.cluster_queue, one.pods) == (other.cluster_queue, other.pods) and flavors <= other.held.keys()


def _released_at(run: Run, workload: Workload, latest: float) -> float:
    # A slice may have run without ever being admitted, and then says from its start that it is not.
    is_slice = bool(state.replaced_key(workload))
    denied, earliest = state.fails(workload, state.QUOTA_RESERVED) if is_slice else None, run.start
    if denied is None:
        denied, earliest = state.fails(workload, state.ADMITTED), run.start + is_slice
    if denied and (denied_at := denied.last_transition_time.timestamp()) >= earliest:
        return min(denied_at, latest)
    ran = workload.status.accumulated_past_execution_time_seconds
    return latest if ran is None else min(run.origin + ran, latest)


def _why_released(workload: Workload) -> tuple[Outcome, str]:
    if evicted := state.holds(workload, state.EVICTED):
        if evicted.reason == TIMED_OUT:
            return "TimedOut", ""
        return "Stopped" if evicted.reason == DEACTIVATED else "Evicted", evicted.reason
    return ("Stopped", "OnHold") if state.is_on_hold(workload) else ("Evicted", "")


def _may_return(run: Run) -> bool:
    return run.outcome in ("Evicted", "Stopped", "TimedOut")
