"""The people of the cluster. Their writes pass the controller's real webhooks, and wait while those are down."""

import asyncio
from contextlib import suppress

from pykueue.api import keys
from pykueue.api.access import Caller
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import JOB
from pykueue.api.workload import Workload, WorkloadPriorityClass
from pykueue.controller.webhooks.review import Review
from pykueue.install.webhooks import path_of
from pykueue.kube import merge_patch
from tests.faults import workloads
from tests.faults.fields import merged
from tests.faults.kinds.job import NAMESPACE
from tests.faults.loop import Broken
from tests.faults.server import Refusal, key_of
from tests.faults.world import BUSY_SECONDS, PRIORITIES

USER = "user"


class Users:
    def __init__(self, simulation):
        self._simulation, self._rng = simulation, simulation.random("users")
        self._server, self._world = simulation.server, simulation.world
        self._authors = simulation.random("authors")

    async def work(self, *, set_up=True):
        rng = self._rng
        whims = [self._delete_job, self.resize, self._deactivate, self._delete_workload, self._reprioritize]
        whims += [self._revalue_class, self._move, self._stop_queue, self._replace_queue, self._stir_other_owner]
        favourites = rng.sample(whims, rng.randint(1, 4))
        impatient = self._simulation.random("impatient users")
        async with asyncio.TaskGroup() as tasks:
            for resource, manifest in self._world.objects if set_up else ():
                tasks.create_task(self.create(resource, manifest))
            for plan in self._world.plans:
                tasks.create_task(_after(plan.at, self._submit, plan))
            for _ in range(rng.randint(0, 12)):
                tasks.create_task(_after(rng.triangular(0, BUSY_SECONDS, 2), rng.choice(favourites)))
            for _ in range(impatient.randint(0, 3)):
                tasks.create_task(_after(impatient.uniform(0, BUSY_SECONDS), self._jump_the_queue))

    def observe(self, write):
        """Users see to a Workload that the controller deactivated, and meddle with a job that is between two states."""
        if write.plural != "workloads" or write.author == USER or not (write.old and write.new):
            return
        simulation, rng = self._simulation, self._rng
        if workloads.replaces(write.new) and _awaits_checks(write.new) and not _awaits_checks(write.old):
            whim = rng.choice([self._stop_queue, self._deactivate, self._delete_workload, *[None] * 3])
            if whim:
                simulation.spawn(_after(rng.uniform(0, 0.5), whim))
        elif workloads.is_active(write.old) and not workloads.is_active(write.new):
            simulation.spawn(_after(rng.uniform(0, 6), self._rescue, write.new))
        elif workloads.admission(write.old) and "admission" not in write.new["status"]:
            half_done = "reclaimablePods" in write.new["status"]
            if rng.random() < (0.8 if half_done else 0.1):
                simulation.spawn(_after(rng.uniform(0, 0.3), self.resize, simulation.job_of(write.new)))

    def clear_up(self, *, queues_too):
        for job in self._simulation.jobs.values():
            job.withdraw()
        for resource, manifest in (*self._world.objects, *self._world.policies) if queues_too else ():
            self.delete(resource.plural, key_of(manifest))

    async def _submit(self, plan):
        await self._simulation.add_job(plan).submit()

    async def _rescue(self, workload):
        if "maximumExecutionTimeSeconds" in workload["spec"]:
            self._simulation.job_of(workload).withdraw()
        else:
            await self._edit(Workload.resource, key_of(workload), {"spec": {"active": True}})

    async def _delete_job(self):
        if job := self._some_job():
            job.withdraw()
            namesakes = [each for each in self._simulation.jobs.values() if each.plan.name == job.plan.name]
            if job is namesakes[-1] and not job.objects and self._rng.random() < 0.5:
                await self._submit(job.plan)

    async def resize(self, job=None):
        if job := job or self._some_job():
            await self._edit_job(job, job.resized(self._rng.randint(1, self._world.largest_job)))

    async def _jump_the_queue(self):
        for job in list(self._simulation.jobs.values()):
            if job.resource == JOB and any(each["spec"].get("suspend") for each in job.objects.values()):
                await self._edit_job(job, {"spec": {"suspend": False}})

    async def _reprioritize(self):
        await self._relabel(keys.PRIORITY_CLASS, list(PRIORITIES))

    async def _move(self):
        await self._relabel(keys.QUEUE_NAME, self._world.local_queues)

    async def _relabel(self, label, values):
        if (job := self._some_job()) and (job.movable or label != keys.QUEUE_NAME):
            await self._edit_job(job, {"metadata": {"labels": {label: self._rng.choice(values)}}})

    async def _revalue_class(self):
        name, value = self._rng.choice(list(PRIORITIES)), self._rng.randint(0, 150)
        await self._edit(WorkloadPriorityClass.resource, name, {"value": value})

    async def _deactivate(self):
        await self._for_a_while(Workload.resource, "active", False, True)

    async def _stop_queue(self):
        resource = self._rng.choice([ClusterQueue, LocalQueue]).resource
        await self._for_a_while(resource, "stopPolicy", self._rng.choice(["Hold", "HoldAndDrain"]), "None")

    async def _replace_queue(self):
        resource, manifest = self._rng.choice([each for each in self._world.objects if each[0] == LocalQueue.resource])
        stored = self._server.objects[resource.plural].get(key_of(manifest))
        if stored and not stored["metadata"].get("finalizers"):
            self.delete(resource.plural, key_of(manifest))
            await _after(self._rng.uniform(0, self._rng.choice([0.05, 4])), self.create, resource, manifest)

    async def _for_a_while(self, resource, field, value, usual):
        if key := self._some_key(resource.plural):
            await self._edit(resource, key, {"spec": {field: value}})
            await asyncio.sleep(self._rng.uniform(0, self._rng.choice([0.05, 1, 8])))
            await self._edit(resource, key, {"spec": {field: usual}})

    async def _delete_workload(self):
        self.delete("workloads", self._some_key("workloads"))

    async def _stir_other_owner(self):
        plural = self._rng.choice(
            ["workloads", "workloads", "clusterqueues", self._world.plans[0].kind.resource.plural]
        )
        self._simulation.other_owner.edit(plural, self._some_key(plural))

    def _some_job(self):
        return self._rng.choice([job for job in self._simulation.jobs.values() if job.objects] or [None])

    def _some_key(self, plural):
        return self._rng.choice(list(self._server.objects[plural]) or [""])

    async def _edit_job(self, job, patch):
        for key in list(job.objects):
            await self._edit(job.resource, key, patch)

    async def create(self, resource, manifest, unless=lambda: False):
        """`unless` is asked at the last moment, as the webhooks may have kept its author waiting."""
        manifest = await self.reviewed(resource, manifest)
        if not unless():
            self._server.create(USER, resource.plural, manifest)

    async def reviewed(self, resource, manifest):
        """A new object as the webhooks leave it."""
        answer = await self._review("mutate", resource, manifest, None)
        if answer and answer.violations:
            raise Broken(f"{key_of(manifest)} was refused: {answer.violations}")
        return answer.changed if answer else manifest

    async def _edit(self, resource, key, patch):
        """It may be refused, or the object may be gone. The user then lets it be."""
        await self._webhooks()
        with suppress(Refusal):
            old = self._server.get(resource.plural, key)
            new = merged(old, patch)
            if resource == JOB:
                new = (await self._review("mutate", resource, new, old)).changed or new
            answer = await self._review("validate", resource, new, old)
            if not (answer and answer.violations):
                self._server.patch(USER, resource.plural, key, merge_patch(old, new))

    def delete(self, plural, key):
        with suppress(Refusal):
            self._server.delete(USER, plural, key)

    async def _review(self, verb, resource, new, old):
        reviewer = (await self._webhooks()).get(path_of(verb, resource))
        author = Caller(self._authors.choice(self._world.submitters))
        return reviewer and await reviewer(Review(NAMESPACE if resource.namespaced else "", new, old, author))

    async def _webhooks(self):
        while self._simulation.process.webhooks is None:
            await asyncio.sleep(0.5)
        return self._simulation.process.webhooks


def _awaits_checks(workload):
    return workloads.admission(workload) and not workloads.holds(workload, "Admitted")


async def _after(seconds, action, *arguments):
    await asyncio.sleep(seconds)
    await action(*arguments)
