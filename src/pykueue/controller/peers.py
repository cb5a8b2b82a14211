"""The headless Services by which the pods of a Job find each other.

Users cannot make these themselves: the right to create a Service is also the right to open a port to the outside.
"""

from pykueue.api import keys, peers
from pykueue.api.clock import Clock
from pykueue.api.meta import Untyped
from pykueue.api.resources import JOB, SERVICE
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import remote
from pykueue.jobs.batch import BATCH_JOB
from pykueue.kube import ApiError, Client, Conflict


class PeerServices:
    """Creates the Service of each Job that asks for one, when it starts in this cluster. The Job owns the Service."""

    def __init__(self, client: Client, caches: Caches, events: EventRecorder, clock: Clock) -> None:
        self._client, self._caches, self._events = client, caches, events
        self._work = WorkQueue("Job", self._reconcile, clock, workers=4, on_refusal=self._warn)

    async def run(self) -> None:
        if (jobs := self._caches.untyped.get(JOB)) is not None:
            follow(jobs, self._job_changed, lambda job: (job.metadata.uid, job.metadata.generation), outlines=True)
            await self._work.run()

    def _job_changed(self, job: Untyped) -> None:
        if keys.PEERS in job.metadata.annotations:
            self._work.add(job.metadata.key)

    async def _reconcile(self, key: str) -> None:
        if (obj := self._caches.untyped[JOB].get(key)) is None or obj.metadata.deleting:
            return
        job, meta = self._caches.view(BATCH_JOB, obj), obj.metadata
        if job.suspended or job.stopping or job.outcome or remote.is_managed_by_multikueue(BATCH_JOB, job):
            return
        name = peers.PREFIX + meta.name
        if (found := await self._client.find(SERVICE, f"{meta.namespace}/{name}")) is None:
            await self._client.create(SERVICE, peers.service_for(meta))
        elif all(owner.uid != meta.uid for owner in Untyped.of(found).metadata.owner_references):
            # That of an earlier Job of this name is about to be collected.
            if not found["metadata"].get("ownerReferences"):
                raise ApiError(422, "Invalid", f"Service {name} is not this Job's; delete it, or rename the Job")
            raise Conflict(409, "Conflict", f"Service {name} has another owner")

    def _warn(self, key: str, error: ApiError) -> None:
        if job := self._caches.untyped[JOB].get(key):
            message = f"Its pods cannot find each other by name: {error.message}"
            self._events.record(JOB, job.metadata, "NoPeerService", message, warning=True)
