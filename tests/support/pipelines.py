"""The real controller and its webhooks on the in-memory server, with a Job controller that finishes what is started."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

from pykueue.api import keys
from pykueue.api.access import Caller
from pykueue.api.arrays import JobArray
from pykueue.api.resources import JOB
from pykueue.controller.caches import Caches
from pykueue.controller.leader import Leader
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.review import Review
from pykueue.controller.webhooks.server import reviewers
from pykueue.install.webhooks import path_of
from pykueue.jobs import JobError
from pykueue.jobs.registry import enabled_kinds
from pykueue.kube import Client
from tests.faults.calm import CONFIGURATION, NAMESPACE, CalmCluster, template
from tests.faults.fields import merged
from tests.faults.loop import EPOCH
from tests.faults.network import LATEST_LANDING, Network
from tests.faults.server import Refusal


class Site(CalmCluster):
    """A cluster with the LocalQueue `q`, whose controller can be killed. It collects garbage as Kubernetes does."""

    def __init__(self, cpu=4, config=CONFIGURATION, seed=0, **spec):
        super().__init__(config)
        self.rng, self.crash_rate, self.crashes = random.Random(seed), 0, 0
        self.starts, self.on_start = Counter(), lambda name: None
        """How many Jobs of each name were started."""
        self.other_owner = SimpleNamespace(edit=self._overtake)
        self._started, self._life = set(), None
        self.server.observers.append(self._observe)
        self.queue("q", cpu, **spec)
        self.revive()
        self.settle()

    def revive(self):
        self.network = Network(self, self.rng)
        self.server.observers.append(self.network.notice)
        self.client = Client(self.network)
        self.caches = Caches(self.client, enabled_kinds(self.config.integrations, features=self.config.features))
        self.hooks = reviewers(self.caches, Ownership(self.client, self.caches, self.config), config=self.config)
        self._life = self.spawn(self._lead(self.client, self.caches))

    def kill(self):
        self.network.cut = True
        self.server.observers.remove(self.network.notice)
        self._tasks.remove(self._life)
        self._life.cancel()
        self._life = None

    def survives_crash_point(self):
        if self._life is None or self.rng.random() >= self.crash_rate:
            return True
        self.kill()
        self.crashes += 1
        self.loop.call_later(LATEST_LANDING + self.rng.uniform(0, 5), self.revive)
        return False

    async def _lead(self, client, caches):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(caches.run())
            await caches.synced()
            self.leader = Leader(client, caches, self.config, lambda: EPOCH + self.loop.now)
            await self.leader.run()

    def submit(self, name, cpu=1, *, resource=JOB, spec=None, labels=None, annotations=None, **after):
        """Create a job through the mutating webhook. Returns the text of a refusal, or ""."""
        meta = {"name": name, "namespace": NAMESPACE, "labels": {keys.QUEUE_NAME: "q", **(labels or {})}}
        body = {"metadata": meta | {"annotations": _named(after) | (annotations or {})}}
        body["spec"] = spec or {"template": template(cpu)}
        if isinstance(body := self._review(resource, body, None), str):
            return body
        self.server.create("user", resource.plural, body)
        return ""

    def array(self, name, indexes, spec=None, **after):
        spec = {"indexes": indexes, "jobTemplate": {"spec": {"template": template(1)}}, **(spec or {})}
        return self.submit(name, resource=JobArray.resource, spec=spec, **after)

    def annotate(self, name, **after):
        old = self.get("jobs", name)
        if isinstance(new := self._review(JOB, merged(old, {"metadata": {"annotations": _named(after)}}), old), str):
            return new
        annotations = dict.fromkeys(old["metadata"].get("annotations", ())) | new["metadata"]["annotations"]
        self.patch("jobs", name, {"metadata": {"annotations": annotations}})
        return ""

    def _review(self, resource, body, old):
        try:
            answer = self.run(self.hooks[path_of("mutate", resource)](Review(NAMESPACE, body, old, Caller("ada"))))
        except JobError as error:
            return str(error)
        return "; ".join(map(str, answer.violations)) or answer.changed or body

    def finish(self, name, end="Complete"):
        self.patch("jobs", name, {"status": {"conditions": [{"type": end, "status": "True"}]}}, "status")

    def names(self, plural="jobs"):
        return {each["metadata"]["name"] for each in self.server.objects[plural].values()}

    def running(self):
        jobs = self.server.objects["jobs"].values()
        return {each["metadata"]["name"] for each in jobs if not (each["spec"].get("suspend") or each.get("status"))}

    def why(self, name):
        """The reason and message for which a job's Workload has no quota."""
        workloads = self.server.objects["workloads"].values()
        (found,) = (each for each in workloads if each["metadata"]["ownerReferences"][0]["name"] == name)
        condition = self.condition("workloads", found["metadata"]["name"], "QuotaReserved")
        return f"{condition['reason']}: {condition['message']}"

    def _overtake(self, plural, key):
        with suppress(Refusal):
            self.server.patch("other", plural, key, {"metadata": {"labels": {"touched": str(self.server.version)}}})

    def _observe(self, write):
        if write.new is None:
            self.loop.call_later(0.1, self._collect, write.old["metadata"]["uid"])
        elif write.plural == "jobs" and not write.new["spec"].get("suspend"):
            meta = write.new["metadata"]
            if meta["uid"] not in self._started:
                self._started.add(meta["uid"])
                self.starts[meta["name"]] += 1
                self.on_start(meta["name"])

    def _collect(self, uid):
        for plural in ("jobs", "workloads"):
            for key, each in list(self.server.objects[plural].items()):
                if any(owner["uid"] == uid for owner in each["metadata"].get("ownerReferences", ())):
                    with suppress(Refusal):
                        self.server.delete("collector", plural, key)


def _named(after):
    return {f"{keys.OUR_GROUP}/{key.replace('_', '-')}": text for key, text in after.items()}
