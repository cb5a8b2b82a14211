"""Remedies as patches to the objects that people own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from pykueue.api import keys
from pykueue.api.explanation import Edit, Subject
from pykueue.api.meta import Json, Resource
from pykueue.api.queues import ClusterQueue, ClusterQueueSpec
from pykueue.api.workload import Workload
from pykueue.jobs import JobKind


def edit(resource: Resource, key: str, *patch: Json, subresource: str = "") -> Edit:
    namespace, _, name = key.rpartition("/")
    return Edit(resource.api_version, resource.plural, Subject(resource.kind, name, namespace), patch, subresource)


def put(value: object, *path: str | int) -> Json:
    """The JSON patch operation that sets a member of an object, whether or not it exists."""
    return {"op": "add", "path": _pointer(path), "value": value}


def remove(*path: str | int) -> Json:
    return {"op": "remove", "path": _pointer(path)}


def respecify(name: str, old: ClusterQueueSpec, new: ClusterQueueSpec) -> Edit:
    # A field that goes back to its default is left out when encoded, and this is the only one that we so change.
    before, after = ({"queueingStrategy": each.queueing_strategy} | msgspec.to_builtins(each) for each in (old, new))
    return edit(ClusterQueue.resource, name, *_differences(before, after, ("spec",)))


def _differences(old: Any, new: Any, path: tuple[str | int, ...]) -> Iterator[Json]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in new.items():
            yield from _differences(old[name], value, (*path, name)) if name in old else [put(value, *path, name)]
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif old != new:
        yield {"op": "replace", "path": _pointer(path), "value": new}


def _pointer(path: Sequence[str | int]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


@dataclass(frozen=True, slots=True)
class JobEditor:
    """Makes the patches to one Workload or its job. There are none if a change cannot be made in place."""

    workload: Workload
    kinds: Sequence[JobKind]
    exists: bool

    @property
    def is_bare(self) -> bool:
        return not self.workload.metadata.owner_references

    def on_workload(self, *patch: Json, subresource: str = "") -> tuple[Edit, ...]:
        made = edit(Workload.resource, self.workload.metadata.key, *patch, subresource=subresource)
        return (made,) if self.exists else ()

    def on_job(self, *patch: Json) -> tuple[Edit, ...]:
        meta, owner = self.workload.metadata, self.workload.metadata.controller
        return tuple(
            edit(kind.resource, f"{meta.namespace}/{owner.name}", *patch)
            for kind in self.kinds
            if self.exists and owner and not kind.bare_pods
            if (kind.resource.group, kind.resource.kind) == (owner.group, owner.kind)
        )

    def queue(self, name: str) -> tuple[Edit, ...]:
        if self.is_bare:
            return self.on_workload(put(name, "spec", "queueName"))
        return self._label(keys.QUEUE_NAME, name)

    def priority(self, value: int, class_name: str) -> tuple[Edit, ...]:
        if self.is_bare:
            return self.on_workload(put(value, "spec", "priority"))
        return self._label(keys.PRIORITY_CLASS, class_name) if class_name else ()

    def time_limit(self, seconds: int) -> tuple[Edit, ...]:
        if self.is_bare:
            return self.on_workload(put(seconds, "spec", "maximumExecutionTimeSeconds"))
        return self._label(keys.MAX_EXEC_TIME_SECONDS, str(seconds))

    def pods(self, name: str, count: int) -> tuple[Edit, ...]:
        index, pod_set = next(each for each in enumerate(self.workload.spec.pod_sets) if each[1].name == name)
        owner = self.workload.metadata.controller
        if pod_set.min_count is not None:
            return ()
        if self.is_bare:
            return self.on_workload(put(count, "spec", "podSets", index, "count"))
        is_batch = owner is not None and (owner.group, owner.kind) == ("batch", "Job")
        return self.on_job(put(count, "spec", "parallelism")) if is_batch else ()

    def ungate(self) -> tuple[Edit, ...]:
        removal = remove("metadata", "annotations", keys.ADMISSION_GATED_BY)
        return self.on_workload(removal) if self.is_bare else self.on_job(removal)

    def _label(self, key: str, value: str) -> tuple[Edit, ...]:
        """The patch that sets a label of the job. A job that names no queue may have no labels to add to."""
        return self.on_job(put(value, "metadata", "labels", key)) if self.workload.spec.queue_name else ()
