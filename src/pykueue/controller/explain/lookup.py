"""From what a person names, or has written in a file, to a Workload."""

import contextlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, state, validation
from pykueue.api.arrays import JobArray
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.config import Configuration
from pykueue.api.explanation import Explanation, Remedy, State, Subject
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.reasons import WaitReason
from pykueue.api.resources import JOB, POD
from pykueue.api.workload import PodSet, Workload, WorkloadStatus
from pykueue.controller.caches import Caches
from pykueue.controller.jobs.sync import priority_of
from pykueue.controller.ownership import DEFAULT_NAME, MAX_NESTING, Ownership
from pykueue.jobs import Job, JobError, JobKind, compose
from pykueue.jobs.arrays import point_job
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.jobs.pods.group import PodGroup, is_open_to, name_conflict
from pykueue.jobs.pods.pod import Pod, group_name
from pykueue.jobs.templates import dig
from pykueue.kube import Client, Forbidden, Invalid, NotFound

_SHORT_NAMES = {"po": "pod", "deploy": "deployment", "sts": "statefulset", "lws": "leaderworkerset"}


class NotQueued(Exception):
    """A job has no Workload, and would get none."""

    def __init__(self, reason: str, summary: str, *remedies: Remedy) -> None:
        self._reason, self._summary, self._remedies = str(reason), summary, remedies

    def explain(self, subject: Subject) -> Explanation:
        state: State = "Finished" if self._reason == "Finished" else "NotQueued"
        return Explanation(subject, state, self._reason, self._summary, remedies=self._remedies)


def _not_enabled(kind: str) -> NotQueued:
    remedy = Remedy("Enable its kind under integrations in the Configuration, and restart pykueue", "Administrator")
    return NotQueued(WaitReason.KIND_NOT_ENABLED, f"A {kind} is not queued here", remedy)


def not_found(kind: str, subject: Subject) -> NotFound:
    where = f" in namespace {subject.namespace}" if subject.namespace else ""
    return NotFound(404, "NotFound", f"there is no {kind} {subject.name}{where}; check the name")


def refused(problem: str) -> Invalid:
    return Invalid(400, "BadRequest", problem)


@dataclass(frozen=True, slots=True)
class Finder:
    """Finds the Workloads of a job, or composes the one that a manifest would get. It only reads."""

    client: Client
    caches: Caches
    config: Configuration
    kinds: Sequence[JobKind]
    clock: Clock

    async def workloads_of(self, subject: Subject) -> list[Workload] | Json:
        """The outlines of the Workloads of a job or its owners, waiting ones first; without any, the job.

        Raises `NotQueued`.
        """
        nearby = [each for each in self.caches.workloads.outlines() if each.metadata.namespace == subject.namespace]
        owned = [(owner, each) for each in nearby for owner in each.metadata.owner_references]
        if resource := _named(subject.kind, [kind.resource for kind in self.kinds]):
            if (job := await self._get(resource, f"{subject.namespace}/{subject.name}")) is None:
                raise not_found(resource.kind, subject)
            uids = await self._family(resource, job)
            if not (found := [each for owner, each in owned if owner.uid in uids]):
                return job.body
        else:  # another controller may make Workloads for it
            found = [w for o, w in owned if o.name == subject.name and _is_called(subject.kind, o.group, o.kind)]
        if not found and (known := _named(subject.kind, KNOWN_OWNERS)):
            raise _not_enabled(known.kind)
        if not found:
            kinds = ", ".join(kind.resource.kind.lower() for kind in self.kinds)
            raise refused(f"{subject.kind!r} cannot be explained; use workload, localqueue, clusterqueue or {kinds}")
        distinct = {each.metadata.name: each for each in found}.values()
        return sorted(distinct, key=lambda each: (state.is_finished(each), state.is_admitted(each), each.metadata.name))

    async def draft(self, manifest: Json, namespace: str, *, submitted: bool) -> Workload:
        """The Workload that a manifest would get now. Raises `NotQueued`."""
        group, kind = str(manifest.get("apiVersion")).rpartition("/")[0], manifest.get("kind")
        try:
            if (group, kind) == (keys.GROUP, Workload.resource.kind):
                workload = replace(msgspec.convert(manifest, Workload), status=WorkloadStatus())
                workload = replace(workload, metadata=replace(workload.metadata, owner_references=()))
            else:
                if (group, kind) == (JobArray.resource.group, JobArray.resource.kind):  # its first point stands for it
                    group, kind, manifest = JOB.group, JOB.kind, point_job(msgspec.convert(manifest, JobArray), 0)
                workload = await self._compose(self._enabled(group, str(kind)), manifest, namespace, submitted)
                workload = msgspec.json.decode(msgspec.json.encode(workload), type=Workload)
        except JobError as error:
            raise NotQueued(error.reason, f"It cannot be queued: {error}") from None
        except msgspec.ValidationError as error:
            raise refused(f"this {kind} is malformed: {error}") from None
        uid, now = str(uuid.uuid4()), as_datetime(self.clock() + 1)  # after all that were created in this second
        meta = replace(workload.metadata, name=f"preview-{uid}", namespace=namespace, uid=uid, creation_timestamp=now)
        workload = replace(workload, metadata=meta)
        if not workload.spec.pod_sets or any(each.count < 0 for each in workload.spec.pod_sets):
            raise refused(f"this {kind} has no pods, or a negative number of them; correct its spec")
        if violations := validation.validate_workload(workload, None):
            raise NotQueued(WaitReason.INVALID_REQUEST, f"Its Workload would be refused: {violations[0]}")
        return workload

    def _enabled(self, group: str, name: str) -> JobKind:
        for kind in self.kinds:
            if (kind.resource.group, kind.resource.kind) == (group, name):
                return kind
        if meant := _named(name.strip(), [kind.resource for kind in self.kinds if group in ("", kind.resource.group)]):
            raise refused(f"there is no such kind; write apiVersion: {meant.api_version} and kind: {meant.kind}")
        raise _not_enabled(name)

    async def _family(self, resource: Resource, job: Untyped) -> set[str]:
        """The UIDs of a job, of its owners and, for a Deployment, of its pods."""
        meta, resources = job.metadata, [*(kind.resource for kind in self.kinds), *KNOWN_OWNERS]
        uids, namespace = {meta.uid}, meta.namespace
        if resource.kind == "Deployment" and (labels := dig(job.body, "spec", "selector", "matchLabels")):
            selector = ",".join(f"{key}={value}" for key, value in labels.items())
            uids |= {pod["metadata"]["uid"] for pod in await self.client.list(POD, namespace, label_selector=selector)}
        for _ in range(MAX_NESTING):
            if (owner := meta.controller) is None:
                break
            uids.add(owner.uid)
            parent = next((r for r in resources if (r.group, r.kind) == (owner.group, owner.kind)), None)
            if parent is None or (found := await self._get(parent, f"{namespace}/{owner.name}")) is None:
                break
            meta = found.metadata
        return uids

    async def _compose(self, kind: JobKind, manifest: Json, namespace: str, submitted: bool) -> Workload:
        ownership = Ownership(self.client, self.caches, self.config)
        defaults = {keys.QUEUE_NAME: DEFAULT_NAME} if await ownership.has_default_queue(namespace) else {}
        if self.caches.workload_priorities.get(DEFAULT_NAME):
            defaults[keys.PRIORITY_CLASS] = DEFAULT_NAME
        meta = msgspec.convert(manifest.get("metadata") or {}, Json)
        labels = ({} if submitted else defaults) | msgspec.convert(meta.get("labels") or {}, dict[str, str])
        obj = Untyped.of({**manifest, "metadata": {**meta, "namespace": namespace, "labels": labels}})
        if not ownership.asks_to_queue(obj.metadata):
            remedy = Remedy(f"Submit it {'again ' * submitted}with the label {keys.QUEUE_NAME}", "User")
            raise NotQueued(WaitReason.NO_QUEUE_NAME, "It names no LocalQueue, so it does not wait for quota", remedy)
        related: dict[tuple[Resource, str], Untyped | None] = {}
        while True:  # until the view has looked up nothing new
            known = set(related)
            try:
                job = kind.read(obj, lambda *wanted: related.setdefault(wanted, None))
                pod_sets = _pod_sets(job)
            except JobError:
                if related.keys() == known:
                    raise
            if related.keys() == known:
                await self._require_queueing(kind, job, submitted)
                return compose.workload_for(kind.resource, job, pod_sets, priority_of(job, pod_sets, self.caches), ())
            for wanted in related.keys() - known:
                related[wanted] = await self._get(*wanted)

    async def _require_queueing(self, kind: JobKind, job: Job, submitted: bool) -> None:
        namespace = job.metadata.namespace
        if submitted and job.outcome:
            raise NotQueued("Finished", "It has finished, and its Workload is gone")
        with contextlib.suppress(Forbidden):  # the command line asks with its user's rights
            if inactive := await self.caches.unwatched.why_inactive(kind):
                raise inactive.error()
        if name := job.prebuilt_workload:
            exists = self.caches.workloads.get(f"{namespace}/{name}")
            remedy = Remedy(f"Ask about workload/{name}" if exists else f"Create Workload {name}", "User")
            raise NotQueued(WaitReason.PREBUILT_WORKLOAD, f"It runs when Workload {name} is admitted", remedy)
        if submitted and job.metadata.controller and not kind.bare_pods:
            ownership = Ownership(self.client, self.caches, self.config)
            await ownership.managed_ancestor(job.metadata, kind.resource)  # raises if too deep
        if submitted and isinstance(job, Pod) and (group := group_name(job.metadata)):
            if (namesake := self.caches.workloads.get(f"{namespace}/{group}")) and not is_open_to(namesake, job):
                raise name_conflict(group)
            nearby = map(Untyped.of, await self.client.list(POD, namespace))
            mates = (kind.read(each, job.related) for each in nearby if group_name(each.metadata) == group)
            pods = [each for each in mates if isinstance(each, Pod)] or [job]
            PodGroup(pods, None, self.clock()).pod_sets()  # raises while the group is incomplete

    async def _get(self, resource: Resource, key: str) -> Untyped | None:
        return Untyped.of(found) if (found := await self.client.find(resource, key)) else None


def _pod_sets(job: Job) -> tuple[PodSet, ...]:
    """The pod sets of a preview. One pod of a group stands for all, and a Deployment's pods queue one by one."""
    if isinstance(job, Pod) and group_name(job.metadata):
        return (job.pod_set("main", job.total_count),)
    return job.pod_sets() or tuple(PodSet("main", template) for template in job.templates_in(job.draft()))


def _named(typed: str, resources: Sequence[Resource]) -> Resource | None:
    return next((each for each in resources if _is_called(typed, each.group, each.kind, each.plural)), None)


def _is_called(typed: str, group: str, kind: str, plural: str = "") -> bool:
    noun, _, suffix = typed.lower().partition(".")
    return _SHORT_NAMES.get(noun, noun) in (kind.lower(), plural or f"{kind.lower()}s") and suffix in ("", group)
