"""A Workload as a row of a list. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from typing import Literal

import msgspec

from pykueue.api import keys, quantity, state
from pykueue.api.core import PodTemplate
from pykueue.api.meta import Json
from pykueue.api.workload import Workload
from pykueue.client.summary import WorkloadSummary, summarize
from pykueue.queueing.requests import pod_requests

State = Literal["Waiting", "Reserved", "Running", "Inactive", "Succeeded", "Failed"]

_LONGEST_MESSAGE = 1000
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Row:
    """A Workload with its search text and sort keys, computed once for each change. The rest is computed on demand."""

    workload: Workload
    summary: WorkloadSummary
    key: str
    kind: str
    title: str  # the name that its author knows: usually that of its job
    state: State
    created: datetime
    since: datetime  # when it came into this state
    text: str  # what a search looks through

    @classmethod
    def of(cls, workload: Workload) -> Row:
        summary = summarize(workload)
        (kind, title), standing = _known_as(workload), _state(summary)
        created = summary.created_at or _NEVER
        words = (
            *(workload.metadata.key, kind, title, summary.local_queue, standing),
            *(summary.reason, summary.message[:_LONGEST_MESSAGE], summary.priority_class, summary.worker_cluster),
            *summary.flavors,
            "preempted" if state.holds(workload, state.PREEMPTED) else "",
        )
        since = summary.finished_at or summary.admitted_at or _last_turn(workload) or created
        key, text = workload.metadata.key, " ".join(words).casefold()
        return cls(workload, summary, key, kind, title, standing, created, since, text)

    def as_json(self, cluster_queue: str) -> Json:
        summary, preempted = self.summary, state.holds(self.workload, state.PREEMPTED)
        return {
            "key": self.key,
            "namespace": summary.namespace,
            "name": summary.name,
            "kind": self.kind,
            "title": self.title,
            "state": self.state,
            "reason": "" if summary.reason == self.state else summary.reason,
            "message": summary.message[:_LONGEST_MESSAGE],
            "preempted": preempted.reason if preempted and self.state == "Waiting" else "",
            "evictions": summary.evictions,
            "queue": summary.local_queue,
            "clusterQueue": cluster_queue,
            "worker": summary.worker_cluster,
            "priority": summary.priority,
            "priorityClass": summary.priority_class,
            "pods": summary.pods,
            "requests": self.requests(),
            "created": self.created,
            "since": self.since,
        }

    def requests(self) -> Counter[str]:
        """The total requests of all pods, as amounts. What cannot be parsed is left out; a condition reports it."""
        total: Counter[str] = Counter()
        with suppress(msgspec.ValidationError, quantity.QuantityError):
            for name, value in _requests(self.workload):
                total[name] += quantity.to_amount(name, value)
        return total


def _requests(workload: Workload) -> Iterator[tuple[str, Fraction]]:
    """The requests from the status if it has any, as those include defaults and transformations; else from the spec."""
    status = workload.status
    charged = [each.resource_usage for each in status.admission.pod_set_assignments] if status.admission else []
    if stated := charged or [each.resources for each in status.resource_requests]:
        yield from ((name, quantity.parse(text)) for each in stated for name, text in each.items())
        return
    for pod_set in workload.spec.pod_sets:
        of_one_pod, _ = pod_requests(PodTemplate.of(pod_set.template).spec, (), {})
        yield from ((name, value * pod_set.count) for name, value in of_one_pod.items())


def _known_as(workload: Workload) -> tuple[str, str]:
    metadata = workload.metadata
    if keys.IS_GROUP_WORKLOAD in metadata.annotations:
        return "Pod group", metadata.name
    owner = next(iter(metadata.owner_references), None)
    return (owner.kind, owner.name) if owner else ("Workload", metadata.name)


def _state(summary: WorkloadSummary) -> State:
    match summary.status:
        case "Finished":
            return "Succeeded" if summary.succeeded else "Failed"
        case "Admitted":
            return "Running"
        case "QuotaReserved":
            return "Reserved"
    return "Waiting" if summary.active else "Inactive"


def _last_turn(workload: Workload) -> datetime | None:
    condition = state.holds(workload, state.QUOTA_RESERVED) or state.holds(workload, state.EVICTED)
    return condition.last_transition_time if condition else None
