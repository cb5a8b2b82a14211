"""The other controllers of the cluster. They act on the server's present state, a little while after they see cause."""

from collections import Counter

from tests.faults import workloads
from tests.faults.server import Refusal

CHECK = "budget"
THEIR_FINALIZER = "example.com/backup"


class GarbageCollector:
    def __init__(self, simulation):
        self._server, self._loop, self._rng = simulation.server, simulation.loop, simulation.random("collector")
        self._gone = set()

    def observe(self, write):
        if write.new is None:
            self._gone.add(write.old["metadata"]["uid"])
        if write.new is None or self._is_garbage(write.new):
            self._loop.call_later(self._rng.uniform(0, 2), self._collect)

    def _is_garbage(self, obj):
        owners = obj["metadata"].get("ownerReferences")
        return owners and all(owner["uid"] in self._gone for owner in owners)

    def _collect(self):
        for plural, objects in list(self._server.objects.items()):
            for key in [key for key, obj in objects.items() if self._is_garbage(obj)]:
                self._server.delete("collector", plural, key)


class CheckController:
    """Answers the admission check of each Workload that holds quota. It objects to one only a few times."""

    def __init__(self, simulation):
        self._simulation, self._rng = simulation, simulation.random("checks")
        self._due = set()
        self._objections = Counter()

    def observe(self, write):
        later = self._simulation.loop.call_later
        if write.plural == "admissionchecks" and write.old is None and write.key == CHECK:
            later(self._rng.uniform(0, 1), self._activate, write.key)
        elif write.plural == "workloads" and write.key not in self._due and _check_in(write.new, "Pending"):
            self._due.add(write.key)
            later(self._rng.uniform(0, 2), self._answer, write.key, "Pending")

    def _activate(self, name):
        active = {"type": "Active", "status": "True", "reason": "Active", "message": "", **self._since_now()}
        self._simulation.server.patch(
            "checker", "admissionchecks", name, {"status": {"conditions": [active]}}, "status"
        )

    def _answer(self, key, expected):
        self._due.discard(key)
        server, rng = self._simulation.server, self._rng
        if not (check := _check_in(server.objects["workloads"].get(key), expected)):
            return
        objects = expected == "Ready" or (self._objections[key] < 2 and rng.random() < 0.3)
        self._objections[key] += objects
        answer = {"state": rng.choice(["Retry", "Retry", "Rejected"]) if objects else "Ready", **self._since_now()}
        if answer["state"] == "Retry":
            answer["requeueAfterSeconds"] = rng.choice([0, 3])
        elif not objects and self._objections[key] < 2 and rng.random() < 0.15:
            self._simulation.loop.call_later(rng.uniform(0, 4), self._answer, key, "Ready")  # it thinks again
        checks = server.get("workloads", key)["status"]["admissionChecks"]
        answered = [check | answer if each is check else each for each in checks]
        server.patch("checker", "workloads", key, {"status": {"admissionChecks": answered}}, "status")

    def _since_now(self):
        return {"lastTransitionTime": self._simulation.loop.timestamp()}


def _check_in(workload, state):
    if not workloads.admission(workload) or workloads.holds(workload, "Evicted"):
        return None
    checks = workload["status"].get("admissionChecks", ())
    return next((check for check in checks if (check["name"], check["state"]) == (CHECK, state)), None)


class OtherOwner:
    """Puts a finalizer of its own on an object for a few seconds."""

    def __init__(self, simulation):
        self._server, self._loop, self._rng = simulation.server, simulation.loop, simulation.random("other owner")

    def edit(self, plural, key):
        """Add the finalizer, or remove it early."""
        if not self._remove(plural, key) and (obj := self._server.objects[plural].get(key)):
            try:
                self._set(plural, key, [*obj["metadata"].get("finalizers", ()), THEIR_FINALIZER])
            except Refusal:
                return  # it is being deleted
            self._loop.call_later(self._rng.uniform(0, 8), self._remove, plural, key)

    def _remove(self, plural, key):
        finalizers = self._server.objects[plural].get(key, {}).get("metadata", {}).get("finalizers", ())
        if THEIR_FINALIZER in finalizers:
            self._set(plural, key, [name for name in finalizers if name != THEIR_FINALIZER])
        return THEIR_FINALIZER in finalizers

    def _set(self, plural, key, finalizers):
        self._server.patch("other-owner", plural, key, {"metadata": {"finalizers": finalizers}})
