"""The webhook of `pods/resize`: a pod that is queued, or whose job is, cannot grow beyond its quota."""

from dataclasses import dataclass

from pykueue.api import keys, state
from pykueue.api.config import Configuration
from pykueue.api.core import PodSpec, PodTemplate
from pykueue.api.meta import Untyped
from pykueue.api.validation import Violation
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.ownership import Ownership, job_uid
from pykueue.controller.request_cache import costs_for
from pykueue.controller.webhooks.review import Response, Review
from pykueue.jobs.pods.pod import Pod, group_name
from pykueue.queueing import edits


@dataclass(frozen=True, slots=True)
class ResizeReviewer:
    """The validating webhook of in-place resizes, for the pods of every kind of job. It only reads."""

    caches: Caches
    ownership: Ownership
    config: Configuration

    async def validate(self, review: Review) -> Response:
        await self.caches.synced()
        pod = Pod(Untyped.of(review.old or review.new), self.caches.related)
        meta = pod.metadata
        if pod.gated and not group_name(meta):
            return Response()  # its Workload follows it
        name = group_name(meta) or meta.annotations.get(keys.WORKLOAD)
        workload = self.caches.workloads.get(f"{review.namespace}/{name}")
        charged = workload is not None and state.is_charged(workload)
        if not (charged or keys.MANAGED in meta.labels or keys.WORKLOAD_SLICE_NAME in meta.annotations):
            return Response()  # its template was copied from a job that is over
        template = await self._template(pod, workload) if workload else None
        old, new = (PodTemplate.of({"spec": body["spec"]}).spec for body in (pod.body, review.new))
        problem = edits.resize_problem(old, new, template, costs_for(workload, self.caches, self.config))
        return Response([Violation(f"pod {meta.name}", problem)] if problem else ())

    async def _template(self, pod: Pod, workload: Workload) -> PodSpec | None:
        """The template for which the pod was admitted. None if the Workload that it names is another job's."""
        meta, uid = pod.metadata, job_uid(workload)
        its_own = uid == meta.uid or group_name(meta) == workload.metadata.name
        if not its_own and meta.controller:
            its_own = await self.ownership.descends_from(meta.controller, workload)
        role = meta.labels.get(keys.PODSET) or pod.role
        templates = (each.template for each in workload.spec.pod_sets if its_own and each.name == role)
        return next((PodTemplate.of(each).spec for each in templates), None)
