"""Finds a job's Workloads and pods, and a Workload's job."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from pykueue.api import keys
from pykueue.api.arrays import JobArray
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.resources import JOB, JOB_NAME_LABELS, POD
from pykueue.api.workload import Workload
from pykueue.client import objects
from pykueue.client.objects import BadArgument, Target
from pykueue.kube import Client, Forbidden, NotFound
from pykueue.kube.requests import field_equals


@dataclass(frozen=True, slots=True)
class Query:
    """Selectors for the API server, and a test for what those cannot express."""

    labels: str = ""
    fields: str = ""
    accepts: Callable[[ObjectMeta], bool] = lambda _: True

    def narrowed(self, labels: str, fields: str) -> Query:
        return dataclasses.replace(self, labels=_both(self.labels, labels), fields=_both(self.fields, fields))


@dataclass(frozen=True, slots=True)
class FoundJob:
    """A job of any kind as it was when it was read, or a Workload that stands for one."""

    target: Target
    object: Untyped

    @property
    def is_workload(self) -> bool:
        return (self.target.resource.group, self.target.resource.kind) == (keys.GROUP, "Workload")

    @property
    def is_array(self) -> bool:
        return self.target.resource == JobArray.resource

    @property
    def pod_group(self) -> str:
        return _annotation_or_label(self.object.metadata, keys.POD_GROUP_NAME) if self.target.resource == POD else ""

    @property
    def has_queue(self) -> bool:
        labels = self.object.metadata.labels
        return self.is_workload or self.is_array or keys.QUEUE_NAME in labels or keys.MANAGED in labels

    @property
    def workloads(self) -> Query:
        metadata = self.object.metadata
        if self.is_array:
            return Query(f"{keys.ARRAY_UID}={metadata.uid}")
        name = (
            metadata.name
            if self.is_workload
            else _annotation_or_label(metadata, keys.PREBUILT_WORKLOAD_NAME) or self.pod_group
        )
        return Query(fields=field_equals("metadata.name", name)) if name else Query(f"{keys.JOB_UID}={metadata.uid}")


def can_be_job(resource: Resource) -> bool:
    """Whether objects of this kind could be jobs. Only the controller knows which kinds are really queued."""
    return resource.namespaced and (resource.group != keys.GROUP or resource.kind == "Workload")


async def find_job(client: Client, reference: str, namespace: str) -> FoundJob:
    target = await objects.locate(client, reference, namespace)
    if not can_be_job(target.resource):
        raise BadArgument(f"{target} is not a job; name a job of any kind, or a workload")
    return await read_job(client, target)


async def read_job(client: Client, target: Target) -> FoundJob:
    """The job, or the array of that name if a batch Job is meant and there is none."""
    try:
        found = await objects.read(client, target)
    except NotFound as missing:
        if target.resource != JOB:
            raise
        try:
            found = await objects.read(client, target := dataclasses.replace(target, resource=JobArray.resource))
        except (Forbidden, NotFound):
            raise missing from None
    return FoundJob(dataclasses.replace(target, uid=found.metadata.uid), found)


async def workloads_of(client: Client, job: FoundJob, labels: str = "", fields: str = "") -> list[Json]:
    query = job.workloads.narrowed(labels, fields)
    namespace = job.target.namespace
    return await client.list(Workload.resource, namespace, label_selector=query.labels, field_selector=query.fields)


async def owners_of(client: Client, workload: ObjectMeta) -> list[Target]:
    """A Workload's owners, or the Workload itself if it has none. An owner would replace a deleted Workload."""
    return [
        Target(await objects.resource_of(client, each.api_version, each.kind), each.name, workload.namespace, each.uid)
        for each in workload.owner_references
    ] or [Target(Workload.resource, workload.name, workload.namespace, workload.uid)]


async def objects_to_delete(client: Client, job: FoundJob) -> list[Target]:
    """The objects whose deletion cancels a job."""
    if job.has_queue and not (job.is_workload or job.pod_group):
        return [job.target]
    workloads = await workloads_of(client, job)
    if not (workloads or job.has_queue):
        raise BadArgument(f"{job.target} is in no queue; delete it with kubectl if you mean to")
    if job.pod_group and not (workloads or keys.POD_SUSPENDING_PARENT in job.object.metadata.annotations):
        members = await pods_of(client, job.target.namespace, await pods_query(client, job))  # it is still incomplete
        return [Target(POD, pod["metadata"]["name"], job.target.namespace, pod["metadata"]["uid"]) for pod in members]
    targets = await owners_of(client, Untyped.of(workloads[0]).metadata) if workloads else [job.target]
    if not job.is_workload and (
        parents := [each for each in targets if each.resource.kind != job.target.resource.kind]
    ):
        raise BadArgument(f"{job.target} is only a part of {parents[0]}; cancel that")
    return targets


async def pods_query(client: Client, job: FoundJob) -> Query:
    if job.is_workload and (owners := job.object.metadata.owner_references):
        owner, *_ = await owners_of(client, job.object.metadata)
        if len(owners) > 1:  # a pod group, of which any one member may be gone
            return Query(accepts=lambda pod: any(pod.uid == each.uid for each in owners))
        job = FoundJob(owner, await objects.read(client, owner))
    if query := _known_pods(job):
        return query
    names = {workload["metadata"]["name"] for workload in await workloads_of(client, job)}
    return Query(accepts=lambda pod: pod.annotations.get(keys.WORKLOAD) in names or _is_owned(pod, job.target.uid))


async def pods_of(client: Client, namespace: str, query: Query) -> list[Json]:
    pods = await client.list(POD, namespace, label_selector=query.labels, field_selector=query.fields)
    return [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in pods if query.accepts(Untyped.of(pod).metadata)]


def _known_pods(job: FoundJob) -> Query | None:
    resource, name, body = job.target.resource, job.target.name, job.object.body
    if job.is_array:
        return job.workloads  # its pods have the same label
    if group := job.pod_group:
        return Query(accepts=lambda pod: _annotation_or_label(pod, keys.POD_GROUP_NAME) == group)
    if resource == POD:
        return Query(fields=field_equals("metadata.name", name))
    if resource.group in ("batch", "apps") and (labels := body["spec"].get("selector", {}).get("matchLabels")):
        return Query(",".join(f"{key}={value}" for key, value in labels.items()))
    if resource.group == "ray.io":
        status = body.get("status", {})
        cluster = status.get("activeServiceStatus", status).get("rayClusterName")
        return Query(f"ray.io/cluster={cluster or name}")
    return Query(f"{JOB_NAME_LABELS[resource.group]}={name}") if resource.group in JOB_NAME_LABELS else None


def _is_owned(metadata: ObjectMeta, uid: str) -> bool:
    return any(owner.uid == uid for owner in metadata.owner_references)


def _annotation_or_label(metadata: ObjectMeta, key: str) -> str:
    return metadata.annotations.get(key) or metadata.labels.get(key, "")


def _both(one: str, other: str) -> str:
    return ",".join(filter(None, (one, other)))
