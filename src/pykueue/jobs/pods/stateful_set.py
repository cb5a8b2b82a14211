"""A StatefulSet: one group, whose Workload outlives its pods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pykueue.api import keys, resources
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs.job import Job, JobKind
from pykueue.jobs.pods.pod import Pod
from pykueue.jobs.pods.serving import GroupParent
from pykueue.jobs.templates import dig, put


class StatefulSet(GroupParent):
    """A StatefulSet. Its pods are one group with the pod set `main`, which is on hold at 0 replicas."""

    integration = "statefulset"
    resource = resources.STATEFUL_SET
    pod_label = "apps.kubernetes.io/pod-index"

    @staticmethod
    def name_in(pod: ObjectMeta) -> str:
        return owner.name if (owner := pod.controller) and owner.kind == "StatefulSet" else ""

    @property
    def exempt(self) -> bool:
        """A LeaderWorkerSet runs its pods through StatefulSets."""
        return self.marked_by not in ("", self.integration)

    @property
    def groups(self) -> int:
        return 1

    @property
    def on_hold(self) -> str:
        return "" if self.replicas else "Its StatefulSet is scaled to 0"

    @property
    def is_partitioned(self) -> bool:
        return bool(dig(self.body, "spec", "updateStrategy", "rollingUpdate", "partition"))

    def pod_sets(self) -> tuple[PodSet, ...]:
        return (self.pod_set("main", ("spec", "template"), self.replicas, self.pod_label),)

    def workload_names(self, group: int) -> Sequence[str]:
        """Older versions of Kueue left the UID out."""
        return self._names_for(self.metadata.name, self.original_uid, "")

    def group_and_role(self, pod: Pod) -> tuple[int, str] | None:
        owner = pod.metadata.controller
        return (0, "main") if owner and owner.uid == self.metadata.uid else None

    def add_to_group(self, body: Json, workload: str, role: str, total: int) -> None:
        super().add_to_group(body, workload, role, total)
        put(body, ("metadata", "annotations", keys.POD_GROUP_FAST_ADMISSION), "true")

    def violations(self, old: Job | None) -> Iterator[Violation]:
        if not isinstance(old, StatefulSet) or self.marked_by != self.integration:
            return
        yield from self.reshaped_templates(old)
        if 0 < old.replicas < self.replicas:
            yield Violation("spec.replicas", "can rise only from 0, as more pods need more quota; scale to 0 first")
        elif self.replicas and not old.replicas and dig(old.body, "status", "replicas"):
            yield STILL_SCALING_DOWN


STILL_SCALING_DOWN = Violation("spec.replicas", "cannot rise while the scale-down is under way; try again shortly")
STATEFUL_SET = JobKind(StatefulSet.integration, StatefulSet.resource, StatefulSet, checks_topology=False, serving=True)
