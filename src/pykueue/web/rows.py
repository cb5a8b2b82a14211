"""A Workload as a row of a list. Pure."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec

from pykueue.api import keys, quantity, state
from pykueue.api.clock import as_datetime
from pykueue.api.core import PodTemplate
from pykueue.api.meta import Json, Resource
from pykueue.api.workload import Workload
from pykueue.client.rows import JobRow, job_rows
from pykueue.client.summary import WorkloadSummary, summarize, type_name
from pykueue.explain.redaction import job_of
from pykueue.queueing.convert import charges
from pykueue.queueing.messages import read_preemption, with_names
from pykueue.queueing.requests import pod_requests
from pykueue.web.rights import scope

State = Literal["NotQueued", "Waiting", "Reserved", "Running", "Inactive", "Succeeded", "Failed"]

_LONGEST_MESSAGE = 1000
_NEVER = datetime.min.replace(tzinfo=UTC)


class Why(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True)
class Row:
    """A Workload with its search text and sort keys, computed once for each change. The rest is computed on demand.

    A job that has no Workload has a row too, for which one is made up. `resource` is then the job's.
    """

    workload: Workload
    summary: WorkloadSummary
    resource: Resource
    scope: str  # what a viewer must be allowed to list
    key: str
    job: str  # the key under which its job finds it: `namespace/kind:name`
    kind: str
    title: str  # the name that its author knows: usually that of its job
    state: State
    why: Why
    cluster_queue: str  # where it holds quota, or else where its LocalQueue leads
    created: datetime
    since: datetime  # when it came into this state
    text: str  # what a search looks through

    @classmethod
    def of(
        cls, workload: Workload, fed: str = "", presumed: Why | None = None, resource: Resource = Workload.resource
    ) -> Row:
        """`fed` is its LocalQueue's ClusterQueue, and `presumed` why it waits if its status does not say."""
        summary, key = summarize(workload), workload.metadata.key
        (kind, title), namespace = _known_as(workload), summary.namespace
        standing = _state(summary) if resource is Workload.resource or summary.finished_at else "NotQueued"
        reason, message = presumed or (summary.reason, summary.message)
        why = Why(reason, in_plain_words(message[:_LONGEST_MESSAGE]))
        created, queue = summary.created_at or _NEVER, summary.cluster_queue or fed
        words = (
            *(key, f"{namespace}/{title}", f"{namespace}/{kind}/{title}", *summary.jobs[:1], summary.user),
            *(summary.local_queue, queue, standing, *why, summary.priority_class, summary.worker_cluster),
            *summary.flavors,
            "preempted" if state.holds(workload, state.PREEMPTED) else "",
        )
        since = summary.finished_at or summary.admitted_at or _last_turn(workload) or created
        names = scope(resource, namespace), key, f"{namespace}/{kind.lower()}:{title}", kind, title
        return cls(
            workload, summary, resource, *names, standing, why, queue, created, since, " ".join(words).casefold()
        )

    @property
    def name(self) -> str:
        """The name of the object of `resource`."""
        return self.summary.name if self.resource is Workload.resource else self.title

    @property
    def reference(self) -> str:
        """That object as the SDK names it."""
        return f"{type_name(self.resource.kind, self.resource.group)}/{self.name}"

    @cached_property
    def listed(self) -> JobRow | None:
        """Its row in `pykueue jobs` as of the start of its run, or None if that passes over this Workload."""
        since = state.running_since(self.workload)
        return next(iter(job_rows([self.workload], as_datetime(since or 0))), None)

    @cached_property
    def ends_by(self) -> datetime | None:
        """When the time limit of a running job is over."""
        since, left = state.running_since(self.workload), self.listed.seconds_left if self.listed else None
        return None if since is None or left is None else as_datetime(since) + timedelta(seconds=left)

    @cached_property
    def job_uid(self) -> str:
        """The UID by which other jobs depend on it."""
        meta = self.workload.metadata
        return next((owner.uid for owner in meta.owner_references), meta.uid)

    @cached_property
    def array_uid(self) -> str:
        return self.workload.metadata.labels.get(keys.ARRAY_UID, "")

    @cached_property
    def as_json(self) -> Json:
        summary, preempted = self.summary, state.holds(self.workload, state.PREEMPTED)
        return {
            "key": self.key,
            "uid": self.workload.metadata.uid,
            "namespace": summary.namespace,
            "name": self.name,
            "hasWorkload": self.resource is Workload.resource,
            "kind": self.kind,
            "title": self.title,
            "user": summary.user,
            "state": self.state,
            "reason": "" if self.why.reason == self.state else self.why.reason,
            "message": self.why.message,
            "preempted": preempted.reason if preempted and self.state == "Waiting" else "",
            "evictions": summary.evictions,
            "queue": summary.local_queue,
            "clusterQueue": self.cluster_queue,
            "worker": summary.worker_cluster,
            "priority": summary.priority,
            "priorityClass": summary.priority_class,
            "pods": summary.pods,
            "requests": self.requests,
            "created": self.created,
            "since": self.since,
        }

    @cached_property
    def requests(self) -> Counter[str]:
        """What its pods take or ask for together. What cannot be parsed is left out; a condition reports it."""
        with suppress(msgspec.ValidationError, quantity.QuantityError):
            return _requests(self.workload)
        return Counter()


def in_plain_words(message: str) -> str:
    """A condition's message without the UIDs and paths of a preemption. It names nothing of another namespace."""
    if preemptor := read_preemption(message):
        return preemptor.sentence(preemptor.name or "another job")
    return with_names(message, lambda _: "another job")


def _requests(workload: Workload) -> Counter[str]:
    """What the scheduler charges, or else the requests in the status, or else those in the spec."""
    status, total = workload.status, Counter[str]()
    done = () if state.is_finished(workload) else status.reclaimable_pods
    if status.admission:
        for pair, amount in charges(workload, status.admission, done, frozenset()).items():
            total[pair.resource] += amount
    elif status.resource_requests:
        for name, text in (pair for each in status.resource_requests for pair in each.resources.items()):
            total[name] += quantity.to_amount(name, quantity.parse(text))
    else:
        for pod_set in workload.spec.pod_sets:
            count = max(0, pod_set.count - sum(each.count for each in done if each.name == pod_set.name))
            for name, value in pod_requests(PodTemplate.of(pod_set.template).spec, (), {})[0].items():
                total[name] += quantity.to_amount(name, value * count)
    return total


def _known_as(workload: Workload) -> tuple[str, str]:
    metadata = workload.metadata
    if keys.IS_GROUP_WORKLOAD in metadata.annotations:
        return "Pod group", metadata.name
    if (job := job_of(workload)).kind != "Workload":  # as explanations name it, so that their links lead here
        return job.kind, job.name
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
    return "Waiting" if summary.waits else "Inactive"


def _last_turn(workload: Workload) -> datetime | None:
    condition = state.holds(workload, state.QUOTA_RESERVED) or state.holds(workload, state.EVICTED)
    return condition.last_transition_time if condition else None
