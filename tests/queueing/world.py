"""A ClusterQueue `cq` of 4 cpu and its LocalQueue `ns/lq`, around the real scheduler, with no API server."""

from types import SimpleNamespace

import msgspec

from pykueue.api.checks import AdmissionCheck
from pykueue.api.clock import as_datetime
from pykueue.api.config import Configuration
from pykueue.api.core import Namespace
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import Workload
from pykueue.controller.assumed import AssumedDecisions
from pykueue.queueing.convert import converter_of
from pykueue.queueing.preconditions import Preconditions
from pykueue.queueing.registry import QueueRegistry
from pykueue.scheduler import Policy, Scheduler

NOW = 1_800_000_000
ADMISSION = {
    "clusterQueue": "cq",
    "podSetAssignments": [{"name": "main", "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": "1"}, "count": 1}],
}


def at(seconds):
    return as_datetime(NOW + seconds)


def workload(*conditions, name="w", cpu=1, metadata=None, spec=None, **status):
    """Each condition is `Type=Status/Reason`, and has stood for 100 s. Its message is "before"."""
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]}}
    fields = (each.replace("=", "/").split("/") for each in conditions)
    listed = [
        {"type": type, "status": holds, "reason": reason, "message": "before", "lastTransitionTime": at(-100)}
        for type, holds, reason in fields
    ]
    body = {
        "metadata": {"name": name, "namespace": "ns", "uid": f"uid-{name}"} | (metadata or {}),
        "spec": {"queueName": "lq", "podSets": [{"name": "main", "count": 1, "template": template}]} | (spec or {}),
        "status": {"conditions": listed, **status},
    }
    return msgspec.convert(body, Workload)


def reserved(*conditions, **fields):
    return workload("QuotaReserved=True/QuotaReserved", *conditions, admission=ADMISSION, **fields)


def admitted(*conditions, **fields):
    return reserved("Admitted=True/Admitted", *conditions, **fields)


def check(state, **fields):
    return [{"name": "review", "state": state, "lastTransitionTime": at(0), "message": "", **fields}]


class World:
    """`local` and `cluster` are laid over the specs of the queues. With None, that queue is missing."""

    def __init__(self, local=(), cluster=(), *, checked=False, countable=True):
        flavors = [{"name": "f", "resources": [{"name": "cpu", "nominalQuota": "4"}]}]
        spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}
        if checked:
            spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": "review"}]}
        active = {"type": "Active", "status": "True", "reason": "A", "message": "", "lastTransitionTime": at(0)}
        review = {"spec": {"controllerName": "example.com/review"}, "status": {"conditions": [active]}}
        self.objects = SimpleNamespace(
            flavors={"f": ResourceFlavor()},
            checks={"review": msgspec.convert(review, AdmissionCheck)},
            topologies={},
            local_policies={},
            pod_priorities={},
            namespaces={"ns": Namespace()},
            cluster_queues=_one(ClusterQueue, "cq", spec, cluster),
            local_queues=_one(LocalQueue, "ns/lq", {"clusterQueue": "cq"}, local),
        )
        self.converter, self._countable = converter_of(Configuration()), countable
        self.scheduler = Scheduler(Policy())
        self.scheduler.set_flavor("f", ResourceFlavor().spec)
        self.queues = QueueRegistry(self.objects, self.scheduler)
        self.queues.refresh("cq")
        self.preconditions = Preconditions(self.queues, self.requests_of)

    def requests_of(self, workload):
        requests = self.converter.requests(workload, (), lambda _: None)
        return requests if self._countable else requests._replace(problems=("no such device",), countable=False)

    def assumed(self):
        requests = SimpleNamespace(of=self.requests_of, forget=lambda key: None)
        set_aside = SimpleNamespace(level=lambda store, key: 0, of_workload=lambda workload: "")
        return AssumedDecisions({}, self.scheduler, self.converter, self.queues, requests, set_aside, lambda: NOW)


def _one(kind, key, spec, changes):
    if changes is None:
        return {}
    namespace, _, name = key.rpartition("/")
    body = {"metadata": {"name": name, "namespace": namespace}, "spec": spec | dict(changes)}
    return {key: msgspec.convert(body, kind)}
