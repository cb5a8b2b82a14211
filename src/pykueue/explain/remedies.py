"""The changes that admitted a Workload in a trial, in words and as patches."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from pykueue.api import keys
from pykueue.api.explanation import Edit, Remedy
from pykueue.api.quantity import format_clamped
from pykueue.api.topology import TopologyRequest
from pykueue.explain import changes
from pykueue.explain.changes import Change
from pykueue.explain.edits import JobEditor, respecify
from pykueue.explain.redaction import Viewer
from pykueue.explain.search import Fix
from pykueue.explain.what_if import WhatIf, queue_of


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@dataclass(frozen=True, slots=True)
class Adviser:
    """Turns each `Fix` for one Workload into a `Remedy`: its words, who can make it, and its patches."""

    what_if: WhatIf
    editor: JobEditor
    viewer: Viewer

    def remedy(self, fix: Fix) -> Remedy:
        text = ", and ".join(map(self._words, fix.changes))
        if fix.preempts:
            text += f"; it then preempts {counted(fix.preempts, 'job')}"
        own = [self._own_edits(each) for each in fix.changes if not each.makes_room]
        by_hand = not all(own) or any(isinstance(each, changes.Departure) for each in fix.changes)
        edits = () if by_hand else (*chain(*own), *self._queue_edits(fix))
        if any(self._needs_administrator(each) for each in fix.changes):
            return Remedy(text[0].upper() + text[1:], "Administrator", edits)
        return Remedy(text[0].upper() + text[1:], "User" if len(own) == len(fix.changes) else "Others", edits)

    def _needs_administrator(self, change: Change) -> bool:
        if isinstance(change, changes.Priority):
            return not (change.class_name or self.editor.is_bare)
        return change.makes_room and not isinstance(change, changes.Departure)

    def _words(self, change: Change) -> str:
        match change:
            case changes.PodSetChange():
                several = len(self.what_if.workload.shape.pod_sets) > 1
                return _about_pods(change) + (f" in pod set {change.pod_set}" if several else "")
            case changes.QueueChange():
                return _about_queue(change, f"ClusterQueue {self.what_if.workload.cluster_queue}")
            case changes.Priority(value) if self.editor.is_bare:
                return f"raise its priority to {value}"
            case changes.Priority(value, ""):
                return f"give it a new WorkloadPriorityClass of value {value}"
            case changes.Priority(value, name):
                return f"give it the priority class {name} ({value})"
            case changes.TimeLimit(seconds):
                return f"limit its run time to {seconds} s"
            case changes.PolicyChange():
                return change.describe(self.what_if.workload)
            case changes.Departure(workloads):
                return f"wait for {' and '.join(map(self.viewer.name, workloads))} to end"
        raise AssertionError(change)

    def _own_edits(self, change: Change) -> tuple[Edit, ...]:
        match change:
            case changes.Priority(value, name):
                return self.editor.priority(value, name)
            case changes.TimeLimit(seconds):
                return self.editor.time_limit(seconds)
            case changes.FewerPods(pod_set, count):
                return self.editor.pods(pod_set, count)
        return ()

    def _queue_edits(self, fix: Fix) -> Iterator[Edit]:
        queue = queue_of(self.what_if.scheduler, self.what_if.workload)
        spec = queue.spec
        for change in fix.changes:
            if isinstance(change, changes.QueueChange):
                spec = change.alter(spec)
            elif isinstance(change, changes.PolicyChange):
                yield change.edit(self.what_if.workload)
        if spec != queue.spec:
            yield respecify(queue.name, queue.spec, spec)


def _about_pods(change: changes.PodSetChange) -> str:
    match change:
        case changes.FewerPods(_, count):
            return f"run {counted(count, 'pod')} at a time"
        case changes.SmallerPods(_, resource, 0):
            return f"request no {resource}"
        case changes.SmallerPods(_, resource, value):
            return f"request at most {format_clamped(resource, value)} {resource} for each pod"
        case changes.Tolerate(_, taints):
            return f"tolerate the taint {' and '.join(taints)}"
        case changes.Unselect(_, labels):
            return f"drop {' and '.join(labels)} from the node selector"
        case changes.NoAffinity():
            return "drop the required node affinity"
        case changes.OtherTopology(_, None):
            return "drop the topology annotations"
        case changes.OtherTopology(_, TopologyRequest(preferred=level)) if level:
            return f"only prefer one {level}, with {keys.PODSET_PREFERRED_TOPOLOGY} in place of the required one"
    return f'use {keys.PODSET_UNCONSTRAINED_TOPOLOGY}: "true" as the only topology annotation'


def _about_queue(change: changes.QueueChange, queue: str) -> str:
    match change:
        case changes.MoreQuota((flavor, resource), field, value):
            name = "nominalQuota" if field == "nominal_quota" else "borrowingLimit"
            return f"raise the {name} of {queue} for {resource} in flavor {flavor} to {format_clamped(resource, value)}"
        case changes.Reclaim():
            return f"let {queue} take back what it lent, with reclaimWithinCohort: Any"
    return f"set the queueingStrategy of {queue} to BestEffortFIFO"
