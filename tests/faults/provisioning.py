"""A provisioning check for a world, the autoscaler that answers its requests, and what the check promises."""

from collections import Counter
from dataclasses import replace

from pykueue.api import autoscaling, keys
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig
from pykueue.api.queues import ClusterQueue
from tests.faults.fields import merged
from tests.faults.nodes import has_room
from tests.faults.oracle import require
from tests.faults.server import key_of
from tests.faults.workloads import admission, charge, holds
from tests.faults.world import manifest

CHECK = "nodes"
REQUESTS = "provisioningrequests"
_MOST_FAILURES = 3


def has_provisioning(seed):
    return seed % 25 in (1, 2, 12)


def with_provisioning(world, rng):
    retries = {"backoffLimitCount": rng.randint(0, 2), "backoffBaseSeconds": 1, "backoffMaxSeconds": 3}
    config = {"provisioningClassName": "atomic", "retryStrategy": retries}
    config |= rng.choice([{}, {"podSetMergePolicy": "IdenticalWorkloadSchedulingRequirements"}])
    parameters = {"apiGroup": keys.GROUP, "kind": "ProvisioningRequestConfig", "name": CHECK}
    check = {"controllerName": "kueue.x-k8s.io/provisioning-request", "parameters": parameters}
    objects = [manifest(ProvisioningRequestConfig, CHECK, spec=config), manifest(AdmissionCheck, CHECK, spec=check)]
    for resource, obj in world.objects:
        if resource == ClusterQueue.resource and (obj["metadata"]["name"] == "cq-0" or rng.random() < 0.5):
            rules = [*obj["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", ()), {"name": CHECK}]
            obj = merged(obj, {"spec": {"admissionChecksStrategy": {"admissionChecks": rules}}})
        objects.append((resource, obj))
    rng.shuffle(objects)
    return replace(world, objects=objects)


class Autoscaler:
    """Accepts each request, then provides its nodes or fails. Now and then it lets them go again."""

    def __init__(self, simulation):
        self._simulation, self._rng, self._failures = simulation, simulation.random("autoscaler"), Counter()

    def observe(self, write):
        if write.plural != REQUESTS or write.old or not write.new:
            return
        rng, workload, at = self._rng, _owner(write.new), 0
        story = rng.choice([["Provisioned"], ["Provisioned", "BookingExpired"]])
        if self._failures[workload] < _MOST_FAILURES and rng.random() < 0.35:
            self._failures[workload] += 1
            story = rng.choice([["Failed"], ["Failed"], ["Provisioned", "CapacityRevoked"]])
        for type in ("Accepted", *story):
            at += rng.uniform(0, 1.5) + (40 if type == "BookingExpired" and rng.random() < 0.7 else 0)
            self._simulation.loop.call_later(at, self._report, write.new, type)

    def _report(self, request, type):
        server, loop = self._simulation.server, self._simulation.loop
        stored = server.objects[REQUESTS].get(key_of(request))
        if stored and stored["metadata"]["uid"] == request["metadata"]["uid"]:
            condition = {"type": type, "status": "True", "reason": type, "message": ""}
            condition["lastTransitionTime"] = loop.timestamp()
            status = {"conditions": [*stored.get("status", {}).get("conditions", ()), condition]}
            server.patch("autoscaler", REQUESTS, key_of(request), {"status": status}, "status")


class ProvisioningOracle:
    def __init__(self, simulation):
        self._server, self._objects = simulation.server, simulation.server.objects
        self._provided = {}
        """By the UID of a Workload, the requests that got their nodes since it last held no quota."""

    def observe(self, write):
        if write.plural == REQUESTS and write.new and holds(write.new, "Provisioned"):
            self._provided.setdefault(_owner(write.new), {})[write.new["metadata"]["name"]] = write.new
        if write.plural != "workloads" or not (write.old and write.new):
            return
        if admission(write.old) and not admission(write.new):
            self._provided.pop(write.new["metadata"]["uid"], None)
        if holds(write.new, "Admitted") and not holds(write.old, "Admitted") and (check := _check(write.new)):
            self._check_provided(write.new, check)

    def _check_provided(self, workload, check):
        pods = sum(each["count"] for each in admission(workload)["podSetAssignments"])
        named = {each["annotations"][autoscaling.CONSUME_REQUEST] for each in check.get("podSetUpdates", ())}
        provided = self._provided.get(workload["metadata"]["uid"], {})
        nodes = sum(each["count"] for name in named & provided.keys() for each in provided[name]["spec"]["podSets"])
        require(nodes >= pods, f"{key_of(workload)} was admitted with nodes for {nodes} of its {pods} pods")

    def check_rest(self):
        requests = self._objects[REQUESTS].values()
        holders = {each["metadata"]["uid"] for each in self._objects["workloads"].values() if admission(each)}
        for owner, count in Counter(map(_owner, requests)).items():
            require(count <= (owner in holders), f"requests outlive their use: {count} of {owner}")
        wanted = {
            f"{request['metadata']['namespace']}/{each['podTemplateRef']['name']}"
            for request in requests
            for each in request["spec"]["podSets"]
        }
        templates = self._objects["podtemplates"]
        require(wanted <= templates.keys(), f"a request lacks its template: {wanted - templates.keys()}")
        for key, workload in self._objects["workloads"].items():
            if admission(workload) and _check(workload) and not holds(workload, "Admitted"):
                full = any(not has_room(self._server, workload, name, n) for (_, name), n in charge(workload).items())
                awaits_room = full and _check(workload)["state"] == "Ready"
                require(awaits_room, f"a Workload holds quota and waits for nothing: {key}")


def _owner(request):
    return request["metadata"]["ownerReferences"][0]["uid"]


def _check(workload):
    return next((each for each in workload["status"].get("admissionChecks", ()) if each["name"] == CHECK), None)
