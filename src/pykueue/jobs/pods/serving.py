"""Kinds that serve for ever and cannot be suspended. They mark their pod templates, so that each pod is born gated.

A Deployment's pods then queue one by one. A `GroupParent` has a Workload for each of its groups, and its pods are
added to those.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from fractions import Fraction
from typing import ClassVar

from msgspec.structs import replace

from pykueue.api import dependencies, keys, quantity, resources
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet, Workload
from pykueue.jobs import compose, templates
from pykueue.jobs.fields import Field, FieldPath
from pykueue.jobs.job import Edit, Job, JobKind, Outcome, is_dispatched
from pykueue.jobs.pods.pod import Pod, shape_of
from pykueue.jobs.templates import Additions, dig, put
from pykueue.jobs.topology import topology_request

Path = tuple[str, ...]
_SIZED = ("containers", "initContainers", "resources")


class Parent(Job):
    """An object whose pods are queued in its place. It marks their templates, and is never started or stopped."""

    integration: ClassVar[str]
    template_paths: ClassVar[tuple[Path, ...]] = (("spec", "template"),)
    active = pods_ready = False

    @property
    def replicas(self) -> int:
        return self._root["spec"]["replicas"].integer(1)

    @property
    def marked_by(self) -> str:
        """The integration that its pods will name as their parent."""
        return dig(self.body, *self.template_paths[-1], "metadata", "annotations", keys.POD_SUSPENDING_PARENT) or ""

    @property
    def suspended(self) -> bool:
        return not dig(self.body, "status", "readyReplicas")

    @property
    def outcome(self) -> Outcome | None:
        return None

    def templates_in(self, body: Json) -> Sequence[Json]:
        for path in self.template_paths:
            templates.check_placement(self._root.at(FieldPath(path)))
        return [template for path in self.template_paths if (template := dig(body, *path)) is not None]

    def suspend(self, body: Json) -> None:
        for template in self.templates_in(body):
            put(template, ("metadata", "annotations", keys.POD_SUSPENDING_PARENT), self.integration)

    def pass_labels_to(self, pod: Json) -> None:
        for key in (keys.QUEUE_NAME, keys.PRIORITY_CLASS):
            if value := self.metadata.labels.get(key):
                put(pod, ("metadata", "labels", key), value)

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        return ()

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        return ()

    def status_from(self, remote: Untyped, now: datetime) -> Json | None:
        """It has no `managedBy`, so its own controller keeps writing its status."""
        return None


class Deployment(Parent):
    """A Deployment, whose pods each get a Workload of their own."""

    integration = "deployment"

    def pod_sets(self) -> tuple[PodSet, ...]:
        return ()

    def suspend(self, body: Json) -> None:
        super().suspend(body)
        for template in self.templates_in(body):
            put(template, ("metadata", "labels", keys.MANAGED), "true")
            self.pass_labels_to(template)
            awaited = dependencies.predecessors(dig(body, "metadata", "annotations") or {})
            dependencies.note(template, awaited)


class GroupParent(Parent):
    """A parent whose pods form groups. It decides the name and the pod sets of each group's Workload."""

    resource: ClassVar[Resource]
    pod_label: ClassVar[str]
    """A label that each of its pods has, and few others."""
    frees_orphans: ClassVar[bool] = False
    """Whether a pod that comes after its parent has gone is to run outside the queue."""

    @staticmethod
    @abstractmethod
    def name_in(pod: ObjectMeta) -> str:
        """The name of the parent that a pod belongs to, or ""."""

    @property
    def original_uid(self) -> str:
        """The UID that names its Workloads. In a worker cluster, that is the UID of the manager's object."""
        meta = self.metadata
        return (is_dispatched(meta) and meta.annotations.get(keys.MULTIKUEUE_ORIGIN_UID)) or meta.uid

    @property
    @abstractmethod
    def groups(self) -> int:
        """How many Workloads it should have."""

    @abstractmethod
    def workload_names(self, group: int) -> Sequence[str]:
        """The name for a new Workload, then any other under which an existing one is used."""

    def _names_for(self, name: str, *uids: str) -> list[str]:
        """The names that are made from these. Both lengths count, so that a change of the feature stops no group."""
        lengths = self.features.short_names, not self.features.short_names
        names = (compose.workload_name(self.resource, name, uid, short=short) for uid in uids for short in lengths)
        return list(dict.fromkeys(names))

    @abstractmethod
    def group_and_role(self, pod: Pod) -> tuple[int, str] | None:
        """The group and pod set of one of its pods."""

    def excludes(self, pod: Pod) -> bool:
        """Whether the pod is to run outside the queue. One of an older revision is not: it has the same size."""
        return False

    def pod_set(self, name: str, path: Path, count: int, index_label: str) -> PodSet:
        template = templates.for_workload(self._root.at(FieldPath(path)))
        ranks = TopologyRequest(pod_index_label=index_label)
        return PodSet(name, template, count, None, topology_request(template["metadata"].get("annotations", {}), ranks))

    def as_group(self, composed: Workload, group: int) -> Workload:
        """`composed`, made as if for an ordinary job, as the Workload of one group."""
        annotations = composed.metadata.annotations | {
            keys.IS_GROUP_WORKLOAD: "true",
            keys.JOB_OWNER_GVK: type_name(self.resource),
            keys.JOB_OWNER_NAME: self.metadata.name,
            keys.COMPONENT_WORKLOAD_INDEX: str(group),
        }
        owners = (compose.owner_reference(self.resource, self.metadata, controller=False),)
        name = self.workload_names(group)[0]
        meta = replace(composed.metadata, name=name, annotations=annotations, finalizers=(), owner_references=owners)
        return replace(composed, metadata=meta)

    def add_to_group(self, body: Json, workload: str, role: str, total: int) -> None:
        """Make `body`, a copy of one of its pods, a member of a serving group."""
        put(body, ("metadata", "labels", keys.MANAGED), "true")
        self.pass_labels_to(body)
        for key in (keys.POD_GROUP_NAME, keys.PREBUILT_WORKLOAD_NAME):
            compose.put_identifier(body, key, workload, self.features)
        for key, value in (
            (keys.POD_GROUP_TOTAL_COUNT, str(total)),
            (keys.POD_GROUP_SERVING, "true"),
            (keys.ROLE_HASH, role),
        ):
            put(body, ("metadata", "annotations", key), value)

    @property
    @abstractmethod
    def is_partitioned(self) -> bool:
        """Whether some of its new pods are made from an older revision of its templates."""

    def reshaped_templates(self, old: Job) -> Iterator[Violation]:
        """The edits that its quota would not cover. Pods of the old and the new templates share one Workload."""
        fix = f"create the {self.resource.kind} anew"
        for path in self.template_paths:
            specs, place = [each._root.at(FieldPath(path))["spec"] for each in (self, old)], f"{'.'.join(path)}.spec"
            now, before = map(shape_of, specs)
            for field in now | before:
                if field not in _SIZED and compose.differ(now.get(field), before.get(field)):
                    yield Violation(f"{place}.{field}", f"is what quota is given for, and cannot change; {fix}")
            for field in _SIZED:
                if _grows(*(_requests(spec, field) for spec in specs)):
                    problem = f"is what quota is given for, so its requests can only be lowered; {fix}"
                    yield Violation(f"{place}.{field}", problem)


def _requests(spec: Field, field: str) -> list[dict[str, Fraction]]:
    """The requests of each container in `field`, or of the pod as a whole. A limit stands in for a missing one."""
    holders = [spec] if field == "resources" else spec[field].items()
    try:
        listed = (each["resources"]["limits"].mapping() | each["resources"]["requests"].mapping() for each in holders)
        return [{name: quantity.parse(amount) for name, amount in each.items()} for each in listed]
    except quantity.QuantityError as error:
        raise spec[field].error(str(error)) from None


def _grows(now: list[dict[str, Fraction]], before: list[dict[str, Fraction]]) -> bool:
    """Whether any request may have risen. A LimitRange can fill in one that is dropped."""
    return len(now) != len(before) or any(
        new.keys() != old.keys() or any(new[name] > old[name] for name in new)
        for new, old in zip(now, before, strict=True)
    )


def group_parent(kind: JobKind) -> type[GroupParent] | None:
    return kind.view if isinstance(kind.view, type) and issubclass(kind.view, GroupParent) else None


def type_name(resource: Resource) -> str:
    return f"{resource.api_version}, Kind={resource.kind}"


DEPLOYMENT = JobKind(
    Deployment.integration,
    resources.DEPLOYMENT,
    Deployment,
    checks_topology=False,
    serving=True,
    dispatchable=False,  # its pods are sent one by one
)
