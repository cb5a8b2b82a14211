"""A LeaderWorkerSet: one group, and so one Workload, for each replica."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta, Resource
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs.fields import JobError
from pykueue.jobs.job import Job, JobKind
from pykueue.jobs.pods.pod import Pod
from pykueue.jobs.pods.serving import GroupParent
from pykueue.jobs.pods.stateful_set import StatefulSet
from pykueue.jobs.templates import dig, put

MAX_REPLICAS = 1_000_000

_PREFIX = "leaderworkerset.sigs.k8s.io/"
_LEADER = ("spec", "leaderWorkerTemplate", "leaderTemplate")
_WORKER = ("spec", "leaderWorkerTemplate", "workerTemplate")


class LeaderWorkerSet(GroupParent):
    """A LeaderWorkerSet. Each group has the pod sets `leader` and `worker`, or `main` without a leader template."""

    integration = "leaderworkerset.x-k8s.io/leaderworkerset"
    resource = Resource("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets", namespaced=True)
    pod_label = f"{_PREFIX}name"
    template_paths = (_LEADER, _WORKER)
    frees_orphans = True

    @staticmethod
    def name_in(pod: ObjectMeta) -> str:
        return pod.labels.get(LeaderWorkerSet.pod_label, "")

    @property
    def _size(self) -> int:
        return self._root["spec"]["leaderWorkerTemplate"]["size"].integer(1)

    @property
    def _has_leader(self) -> bool:
        return dig(self.body, *_LEADER) is not None

    @property
    def groups(self) -> int:
        """A rollout with a surge runs more groups than the spec asks for."""
        existing, updated = (self._root["status"][field].integer() for field in ("replicas", "updatedReplicas"))
        surge = dig(self.body, "spec", "rolloutStrategy", "rollingUpdateConfiguration", "maxSurge")
        surging = surge not in (None, 0, "0%") and updated < self.replicas
        return min(max(self.replicas, existing if surging else 0), MAX_REPLICAS)

    @property
    def is_partitioned(self) -> bool:
        return bool(dig(self.body, "spec", "rolloutStrategy", "rollingUpdateConfiguration", "partition"))

    def pod_sets(self) -> tuple[PodSet, ...]:
        if not 0 <= self.replicas <= MAX_REPLICAS:
            raise JobError(f"is out of range; use 0 to {MAX_REPLICAS}", field="spec.replicas")
        if self._size < 1:
            raise JobError("counts the leader too; use at least 1", field="spec.leaderWorkerTemplate.size")
        ranks = f"{_PREFIX}worker-index"
        if not self._has_leader:
            return (self.pod_set("main", _WORKER, self._size, ranks),)
        return self.pod_set("leader", _LEADER, 1, ""), self.pod_set("worker", _WORKER, self._size - 1, ranks)

    def workload_names(self, group: int) -> Sequence[str]:
        return self._names_for(f"{self.metadata.name}-{group}", self.original_uid)

    def suspend(self, body: Json) -> None:
        super().suspend(body)
        for template in self.templates_in(body):
            put(template, ("metadata", "annotations", keys.POD_GROUP_SERVING), "true")
            self.pass_labels_to(template)
        if self._has_leader and dig(body, *_WORKER, "metadata", "annotations", keys.PODSET_GROUP_NAME) is None:
            put(body, (*_WORKER, "metadata", "annotations", keys.POD_INDEX_OFFSET), "1")

    def group_and_role(self, pod: Pod) -> tuple[int, str] | None:
        index = pod.metadata.labels.get(f"{_PREFIX}group-index", "")
        if not index.isdecimal() or self.excludes(pod):
            return None
        if not self._has_leader:
            return int(index), "main"
        return int(index), "worker" if f"{_PREFIX}leader-name" in pod.metadata.annotations else "leader"

    def excludes(self, pod: Pod) -> bool:
        name = StatefulSet.name_in(pod.metadata)
        owner = self.related(StatefulSet.resource, f"{self.metadata.namespace}/{name}") if name else None
        return owner is None or self.name_in(owner.metadata) != self.metadata.name

    def violations(self, old: Job | None) -> Iterator[Violation]:
        if isinstance(old, LeaderWorkerSet) and self.marked_by == self.integration:
            yield from self.reshaped_templates(old)
            if self._size != old._size:
                yield Violation("spec.leaderWorkerTemplate.size", "cannot change; create the LeaderWorkerSet anew")


LEADER_WORKER_SET = JobKind(
    LeaderWorkerSet.integration,
    LeaderWorkerSet.resource,
    LeaderWorkerSet,
    reads=(StatefulSet.resource,),
    checks_groups=True,
    serving=True,
)
