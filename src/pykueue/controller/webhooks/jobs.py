"""The webhooks of jobs: which are queued and suspended, and what their authors may not choose or undo."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.api import dependencies, keys, state
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.validation import Violation
from pykueue.controller.caches import Caches, owner_key, queue_dispatches
from pykueue.controller.ownership import DEFAULT_NAME, Ownership
from pykueue.controller.webhooks.dependencies import FIXED, Binder, is_edited, refuse
from pykueue.controller.webhooks.review import Response, Review
from pykueue.controller.webhooks.submitters import Submitters
from pykueue.controller.webhooks.waiting import SUBMITTED_AT, WaitingJobs
from pykueue.jobs import Job, JobError, JobKind, remote, rules, tampering
from pykueue.jobs.job import is_elastic
from pykueue.jobs.pods.pod import Pod, group_name
from pykueue.jobs.pods.serving import Deployment, group_parent
from pykueue.jobs.pods.stateful_set import STILL_SCALING_DOWN, StatefulSet
from pykueue.jobs.templates import add_gates, dig, put
from pykueue.queueing import edits
from pykueue.queueing.registry import refusals_of

_STAYS_SUSPENDED = "The job stays suspended: pykueue starts it once its Workload is admitted"


@dataclass(frozen=True, slots=True)
class JobReviewer:
    """The mutating and validating webhooks of one kind of job. It only reads."""

    kind: JobKind
    caches: Caches
    ownership: Ownership
    submitters: Submitters
    waiting: WaitingJobs
    binder: Binder

    async def admit(self, review: Review) -> Response:
        """Default a job. A new one is validated too, which saves the API server a second call."""
        await self.caches.synced()
        if review.old is not None and not self.kind.serving:
            return await self._amend(review, self._view(review.new), self._view(review.old))
        body, waits = await self._defaulted(review)
        user = await self.submitters.stamp(review, body)
        if review.old is not None:
            put(body, SUBMITTED_AT, self._view(review.old).metadata.annotations.get(keys.SUBMITTED_AT))
            return Response(changed=body)
        job, claimed = self._view(body), await self.ownership.claims_unlabelled(review.namespace)
        found = rules.violations(job, None, has_default_queue=False, kind=self.kind, claimed=claimed)
        if found := found or await self._forbidden_claims(review, job, None):
            return Response(found)
        return Response(changed=body, forbidden=await self._enter(review, job, user, body) if waits else "")

    async def validate(self, review: Review) -> Response:
        await self.caches.synced()
        job, old = self._view(review.new), None if review.old is None else self._view(review.old)
        if old is not None and is_edited(job.metadata, old.metadata) and await self._is_top_level(job):
            self.binder.require_bound(job.metadata, old.metadata)
        has_default_queue = await self.ownership.has_default_queue(review.namespace)
        claimed = await self.ownership.claims_unlabelled(review.namespace)
        found = rules.violations(job, old, has_default_queue=has_default_queue, kind=self.kind, claimed=claimed)
        if not found and self._scales_up_too_soon(job, old):
            found = [STILL_SCALING_DOWN]
        refusal = ""
        if old is not None and job.queue_name != old.queue_name:
            queues = (f"{review.namespace}/{each.queue_name}" for each in (old, job))
            refusal = self.waiting.move(state.submitter(job.metadata), *queues)
        return Response(found or await self._forbidden_claims(review, job, old), forbidden=refusal)

    async def _enter(self, review: Review, job: Job, user: str, body: Json) -> str:
        """Why the LocalQueue does not take one more job of this user. Only one that brings a new Workload counts."""
        meta = _meta(review, job)
        # Pods of a Deployment count one by one. A name that is taken is for the API server to refuse.
        parent = meta.annotations.get(keys.POD_SUSPENDING_PARENT, Deployment.integration)
        has_own = parent == Deployment.integration and not (job.prebuilt_workload or isinstance(job, Deployment))
        counted = user if has_own and self.caches.jobs[self.kind].get(meta.key) is None else ""
        group, local_queue = group_name(meta) if self.kind.bare_pods else "", f"{meta.namespace}/{job.queue_name}"
        return await self.waiting.enter(body, counted, local_queue, dry_run=review.dry_run, group=group)

    def _view(self, body: Json) -> Job:
        return self.caches.view(self.kind, Untyped.of(body))

    @property
    def _has_suspend_field(self) -> bool:
        return not (self.kind.bare_pods or self.kind.serving)

    # Defaults

    async def _defaulted(self, review: Review) -> tuple[Json, bool]:
        """The job with its defaults, and whether it is to wait in a queue."""
        job = self._view(review.new)
        body = job.draft()
        if job.exempt or await self._is_unmanaged_pod(job, review.namespace):
            return body, False
        # A default that came while a Deployment serves would be refused, and the user's own edit with it.
        if review.old is None or self._view(review.old).suspended:
            for label, value in (await self._default_labels(review, _meta(review, job))).items():
                put(body, ("metadata", "labels", label), value)
        job = self._view(body)
        waits = self._is_served(job.metadata) or await self._must_wait(_meta(review, job))
        if waits and (inactive := await self.caches.unwatched.why_inactive(self.kind)) and not inactive.can_suspend:
            raise inactive.error()
        body = job.draft()
        await self._bind(review, job, body, queued=waits)
        if waits:
            job.suspend(body)
            if isinstance(job, Pod) and self._fits_named_role(job, review.namespace):
                put(body, ("metadata", "annotations", keys.ROLE_HASH), job.role)
        for template in job.templates_in(body) if job.elastic else ():
            add_gates(template, keys.ELASTIC_JOB)
        local_queue = f"{review.namespace}/{job.queue_name}"
        if waits and job.features.multikueue and queue_dispatches(local_queue, self.caches):
            remote.set_managed_by(self.kind, body)
        put(body, SUBMITTED_AT, None)
        return body, waits

    async def _bind(self, review: Review, job: Job, body: Json, *, queued: bool) -> None:
        """Note the job's predecessors in `body`. A part of another job may have its annotations, and waits with it."""
        meta, old = _meta(review, job), None if review.old is None else self._view(review.old).metadata
        if self._is_served(meta):
            return
        if not queued:
            if meta.controller is None:
                refuse(meta, old, f"works only on a job that is queued; add the label {keys.QUEUE_NAME}")
            dependencies.note(body, ())
            return
        if old is not None and group_parent(self.kind):
            refuse(meta, old, FIXED)
        frozen = ""
        if dependencies.is_named(meta.annotations):
            frozen = "cannot be given to a job that has started or holds quota" if old and self._began(job) else ""
            frozen = "does not go with a prebuilt Workload; put it on that" if job.prebuilt_workload else frozen
        await self.binder.bind(body, self.kind.resource, meta, old, frozen)

    def _began(self, job: Job) -> bool:
        workloads = self.binder.endings.workloads_of(self.kind.resource, job.metadata)
        return not self.kind.serving and (not job.suspended or any(map(state.is_reserved, workloads)))

    def _fits_named_role(self, pod: Pod, namespace: str) -> bool:
        """Whether the Workload of the pod's group has the role that the pod names, and that role pays for it.

        A replacement is often a copy of the failed pod, whose hash differs by what the admission added.
        """
        workload = self.caches.workloads.get(f"{namespace}/{group_name(pod.metadata)}")
        role = next((each for each in workload.spec.pod_sets if each.name == pod.role), None) if workload else None
        if role is None or dig(role.template, "spec", "priorityClassName") != pod.spec.get("priorityClassName"):
            return False
        return not edits.costs_more(role, pod.pod_set(role.name, 1), edits.Costs())

    def _is_served(self, meta: ObjectMeta) -> bool:
        """Whether the object is a pod whose serving parent has decided for it."""
        return self.kind.bare_pods and keys.POD_SUSPENDING_PARENT in meta.annotations

    async def _is_unmanaged_pod(self, job: Job, namespace: str) -> bool:
        plain_pod = self.kind.bare_pods and not self._is_served(job.metadata)
        return plain_pod and not await self.ownership.covers_namespace(namespace)

    async def _default_labels(self, review: Review, meta: ObjectMeta) -> dict[str, str]:
        """The labels that a job lacks. One that a Job or a pod has made goes to their queue."""
        ownership, owner, wanted = self.ownership, meta.controller, {}
        stands_alone = owner is not None and self._has_suspend_field and not await self._follows_owner(review, meta)
        if self._is_served(meta) or (ownership.is_queued_kind(owner) and not stands_alone):
            return {}
        if not meta.labels.get(keys.QUEUE_NAME):
            if stands_alone and (queue := await ownership.queue_of_owner(meta)):
                wanted[keys.QUEUE_NAME] = queue
            elif await ownership.has_default_queue(meta.namespace):
                wanted[keys.QUEUE_NAME] = DEFAULT_NAME
        has_class = self.kind.features.default_priority_class and self.caches.workload_priorities.get(DEFAULT_NAME)
        if has_class and not meta.labels.get(keys.PRIORITY_CLASS):
            wanted[keys.PRIORITY_CLASS] = DEFAULT_NAME
        covered = wanted and self.kind.bare_pods and await ownership.managed_ancestor(meta, self.kind.resource)
        return {} if covered else wanted

    async def _follows_owner(self, review: Review, meta: ObjectMeta) -> bool:
        """Whether the job is one of its owner's own parts, queued with that or not at all."""
        return await self.ownership.may_be_covered(meta, self.kind.resource) and await self._is_operator(review, meta)

    async def _is_operator(self, review: Review, meta: ObjectMeta) -> bool:
        return await self.ownership.is_operator(review.author, meta)

    async def _must_wait(self, meta: ObjectMeta) -> bool:
        if meta.deleting or not self.ownership.asks_to_queue(meta):
            return False
        if not meta.labels.get(keys.QUEUE_NAME) and not await self.ownership.covers_namespace(meta.namespace):
            return False
        await self.ownership.require_owner(meta)
        return await self.ownership.managed_ancestor(meta, self.kind.resource) is None

    # Edits

    async def _amend(self, review: Review, job: Job, old: Job) -> Response:
        """Undo what an edit would take from the controller. Tools that apply a whole manifest mean no harm by it."""
        body, held = job.draft(), tampering.is_held(old) or old.exempt
        if job.exempt or not await self.ownership.covers_namespace(review.namespace):
            return Response()
        put(body, SUBMITTED_AT, old.metadata.annotations.get(keys.SUBMITTED_AT))
        if queue := await self._queue_once_on_its_own(job, old):
            put(body, ("metadata", "labels", keys.QUEUE_NAME), job.queue_name or queue)
            held = True
        await self.submitters.stamp(review, body)
        job = self._view(body)
        body = job.draft()
        if not await self._is_top_level(job):
            return Response(changed=body)
        tampering.restore_marks(job, old, body)
        await self._bind(review, job, body, queued=True)
        resumed = old.suspended and not tampering.is_held(job) and not job.outcome
        if resumed and (found := rules.violations(self._view(body), old, has_default_queue=False, kind=self.kind)):
            return Response(found)  # what could not change with a resumption is refused, though the job stays suspended
        if held and not job.outcome:
            job.suspend(body)
        return Response(changed=body, warnings=[_STAYS_SUSPENDED] if resumed else [])

    async def _queue_once_on_its_own(self, job: Job, old: Job) -> str:
        """The queue for a job that has lost the owner on whose quota it ran, or that has stopped being exempt."""
        if old.exempt:
            return DEFAULT_NAME if await self.ownership.has_default_queue(job.metadata.namespace) else ""
        if _owner_uid(old.metadata) in ("", _owner_uid(job.metadata)) or job.outcome or self._has_workload(job):
            return ""
        with suppress(JobError):  # its owner is gone already
            if await self.ownership.managed_ancestor(old.metadata, self.kind.resource) is None:
                return ""
        if queue := await self.ownership.queue_of_owner(old.metadata):
            return queue
        return DEFAULT_NAME if await self.ownership.has_default_queue(job.metadata.namespace) else ""

    async def _is_top_level(self, job: Job) -> bool:
        """Whether the job is queued itself. A broken chain of owners must not keep it from being edited."""
        with suppress(JobError):
            asks = self.ownership.asks_to_queue(job.metadata)
            return asks and (self._has_workload(job) or await self._must_wait(job.metadata))
        return True

    def _has_workload(self, job: Job) -> bool:
        resource = self.kind.resource
        return bool(self.caches.workloads_by_owner[owner_key(resource.group, resource.kind, job.metadata.key)])

    # What is refused

    async def _forbidden_claims(self, review: Review, job: Job, old: Job | None) -> list[Violation]:
        """The violations of a job that claims its owner's quota, or a priority, to which its author has no right."""
        meta, ancestor = _meta(review, job), None
        if job.exempt or not await self.ownership.covers_namespace(review.namespace):
            return []
        with suppress(JobError):
            if meta.controller and not self.kind.bare_pods:
                ancestor = await self.ownership.managed_ancestor(meta, self.kind.resource)
        if ancestor is None:
            refused = self._not_allowed(job, old, review.namespace) if self.ownership.asks_to_queue(meta) else []
            return [] if refused and await self._is_pod_of_job(meta) else refused
        found = []
        if old is None or _owner_uid(old.metadata) != _owner_uid(meta):
            owner = f"{ancestor.reference.kind} {ancestor.reference.name}"
            problem = f"would have it run on the quota of {owner}, which only an operator may do; remove the controller"
            found = [Violation("metadata.ownerReferences", problem)]
        else:
            with suppress(JobError):
                found = list(tampering.child_violations(job, old, elastic=is_elastic(ancestor.metadata)))
        return found if found and self._has_suspend_field and not await self._is_operator(review, meta) else []

    async def _is_pod_of_job(self, meta: ObjectMeta) -> bool:
        """Whether the object is a pod that runs on its job's Workload. A policy judges the job, not its pods."""
        if self._is_served(meta):
            return meta.annotations[keys.POD_SUSPENDING_PARENT] != Deployment.integration
        with suppress(JobError):
            return self.kind.bare_pods and await self.ownership.managed_ancestor(meta, self.kind.resource) is not None
        return False

    def _not_allowed(self, job: Job, old: Job | None, namespace: str) -> list[Violation]:
        """The violations of the LocalQueue's policy. An edit is refused only for those that it adds."""

        def refusals(job: Job) -> list[str]:
            with suppress(JobError):
                classes = job.metadata.labels.get(keys.PRIORITY_CLASS, ""), job.pod_priority_class
                return refusals_of(self.caches, f"{namespace}/{job.queue_name}", classes, job.pod_sets())
            return []

        found = refusals(job)
        standing = refusals(old) if found and old else ()
        return [Violation(self.kind.resource.kind, problem) for problem in found if problem not in standing]

    def _scales_up_too_soon(self, job: Job, old: Job | None) -> bool:
        """Whether a StatefulSet rises from 0 replicas before its Workload has given up the quota of the old size."""
        if not (isinstance(job, StatefulSet) and old is not None and old.on_hold and not job.on_hold):
            return False
        named = (self.caches.workloads.get(f"{job.metadata.namespace}/{name}") for name in job.workload_names(0))
        return any(each and each.spec.active and not state.is_on_hold(each) for each in named)


def _meta(review: Review, job: Job) -> ObjectMeta:
    """The job's metadata. That of a new object may lack the namespace."""
    return replace(job.metadata, namespace=review.namespace)


def _owner_uid(meta: ObjectMeta) -> str:
    return meta.controller.uid if meta.controller else ""
