"""A plain pod as a job, and the role that it has in a pod group."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.resources import POD
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.validation.common import is_dns_subdomain
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.fields import Field, JobError, positive_integer
from pykueue.jobs.job import WORKLOAD_DELETED, Cause, Edit, Job, JobKind, Outcome, Related, timestamp
from pykueue.jobs.templates import Additions, ConflictingAddition, dig, put
from pykueue.jobs.topology import contradictions, topology_request

TERMINATION_TARGET = "TerminationTarget"
_ESCAPES = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"})
_RANKS = TopologyRequest(pod_index_label=keys.POD_GROUP_POD_INDEX)


def group_name(pod: ObjectMeta) -> str:
    return pod.annotations.get(keys.POD_GROUP_NAME) or pod.labels.get(keys.POD_GROUP_NAME, "")


class Pod(Job):
    """One pod. A scheduling gate suspends it, and since a gate cannot be put back, stopping it means deleting it."""

    def __init__(self, obj: Untyped, related: Related) -> None:
        super().__init__(obj, related)
        self.spec: Json = self._root["spec"].mapping()
        self.status: Json = self._root["status"].mapping()
        self.phase = self._root["status"]["phase"].text()
        self.terminated = self.phase in ("Succeeded", "Failed")
        self.gated = any(
            gate["name"].text() == keys.ADMISSION for gate in self._root["spec"]["schedulingGates"].items()
        )
        self.has_finalizer = keys.MANAGED in self.metadata.finalizers

    @property
    def role(self) -> str:
        return self.metadata.annotations.get(keys.ROLE_HASH) or role_hash(self._root["spec"])

    @property
    def total_count(self) -> int:
        key = keys.POD_GROUP_TOTAL_COUNT
        return positive_integer(key, self.metadata.annotations.get(key, ""))

    @property
    def retriable(self) -> bool:
        return self.metadata.annotations.get(keys.RETRIABLE_IN_GROUP) != "false"

    @property
    def serves(self) -> bool:
        """Whether its end is no outcome, and a successor will come, perhaps only once this pod's name is free."""
        owner = self.metadata.controller
        marked = self.metadata.annotations.get(keys.POD_GROUP_SERVING) == "true"
        return marked or (owner is not None and owner.kind == "StatefulSet")

    def condition(self, type: str) -> Json:
        """The pod's condition of that type, or an empty mapping."""
        return self._root["status"].condition(type).mapping()

    def is_true(self, type: str) -> bool:
        return self.condition(type).get("status") == "True"

    def pod_set(self, name: str, count: int) -> PodSet:
        template = {"spec": templates.for_workload(self._root)["spec"]}
        return PodSet(name, template, count, None, topology_request(self.metadata.annotations, _RANKS))

    def pod_sets(self) -> tuple[PodSet, ...]:
        return (self.pod_set("main", 1),)

    @property
    def suspended(self) -> bool:
        return (self.gated or self.terminated) and not self.stopping

    @property
    def stopping(self) -> bool:
        return not self.metadata.deleting and self.is_true(TERMINATION_TARGET)

    @property
    def active(self) -> bool:
        return False

    @property
    def terminating(self) -> bool:
        return self.metadata.deleting

    @property
    def pods_ready(self) -> bool:
        return self.is_true("Ready")

    @property
    def outcome(self) -> Outcome | None:
        return Outcome(self.phase == "Succeeded", self.status.get("message", "")) if self.terminated else None

    def suspend(self, body: Json) -> None:
        meta = self.metadata
        if keys.POD_SUSPENDING_PARENT not in meta.annotations:
            put(body, ("metadata", "labels", keys.MANAGED), "true")
        self._add_finalizer(body)
        # A pod may be a changed copy of another. Only one that is to match a Workload made for it names its own role.
        given = self.prebuilt_workload or keys.POD_SUSPENDING_PARENT in meta.annotations
        put(body, ("metadata", "annotations", keys.ROLE_HASH), self.role if given else role_hash(self._root["spec"]))
        if (source := meta.annotations.get(keys.POD_GROUP_POD_INDEX_LABEL)) in meta.labels:
            put(body, ("metadata", "labels", keys.POD_GROUP_POD_INDEX), meta.labels[source])
        templates.check_placement(self._root)
        templates.add_gates(body, keys.ADMISSION, keys.TOPOLOGY)

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        if not self.gated or self.terminated or self.metadata.deleting:
            return ()
        if len(additions) != 1:
            raise ConflictingAddition(f"a Pod has one pod set, but the admission has {len(additions)}")
        body = self.draft()
        templates.add_to(body, additions[0])
        self._add_finalizer(body)  # it was let go if it came while a finished group still had its group's name
        # The API server lets no gate be added to a pod, so one that has lost the topology gate runs unplaced.
        placed = keys.TOPOLOGY in additions[0].gates and keys.TOPOLOGY in templates.gates_of(self.body)
        templates.remove_gates(body, keys.ADMISSION, *(() if placed else [keys.TOPOLOGY]))
        return [Edit(self.object, body)]

    def forewarn(self, cause: Cause) -> Sequence[Edit]:
        final = cause.reason == WORKLOAD_DELETED
        # A StatefulSet would only make a gated pod again, and it gets another Workload.
        may_wait = not final or (self.serves and keys.POD_SUSPENDING_PARENT in self.metadata.annotations)
        if self.metadata.deleting or self.stopping or (self.suspended and may_wait):
            return ()
        warning = {
            "type": TERMINATION_TARGET,
            "status": "True",
            "reason": cause.reason,
            "message": cause.message,
            "lastTransitionTime": timestamp(cause.at),
        }
        others = [each for each in self.status.get("conditions") or () if each["type"] != TERMINATION_TARGET]
        # A pod's status takes metadata too, which saves a write.
        body = self._without_finalizer() if final else self.body
        return [Edit(self.object, {**body, "status": {**self.status, "conditions": [*others, warning]}}, "status")]

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        return [Edit(self.object, {})] if self.stopping else ()

    def let_go(self) -> Sequence[Edit]:
        return [Edit(self.object, self._without_finalizer())] if self.has_finalizer else ()

    def _add_finalizer(self, body: Json) -> None:
        if not self.has_finalizer and keys.POD_SUSPENDING_PARENT not in self.metadata.annotations:
            put(body, ("metadata", "finalizers"), [*self.metadata.finalizers, keys.MANAGED])

    def _without_finalizer(self) -> Json:
        others = [name for name in self.metadata.finalizers if name != keys.MANAGED]
        return {**self.body, "metadata": {**self.body["metadata"], "finalizers": others or None}}

    def trim(self, body: Json) -> None:
        """The worker works these out from its own PriorityClass, and refuses other values."""
        for field in ("priority", "preemptionPolicy"):
            put(body, ("spec", field), None)

    def status_from(self, remote: Untyped, now: datetime) -> Json | None:
        """The remote pod's status, unless that is evicted: this pod is still gated then, and will be sent again."""
        worker = Pod(remote, self.related)
        if self.metadata.deleting or self.terminated or self.stopping or worker.is_true(TERMINATION_TARGET):
            return None
        if worker.phase == "Pending" and not worker.is_true("PodScheduled"):
            return None
        return worker.status | {"qosClass": self.status.get("qosClass"), "observedGeneration": None}

    def idle_status(self) -> Json | None:
        if self.phase != "Running" or not self.gated:
            return None
        warnings = [each for each in self.status.get("conditions") or () if each["type"] == TERMINATION_TARGET]
        return {"phase": "Pending", "qosClass": self.status.get("qosClass"), "conditions": warnings or None}

    def violations(self, old: Job | None) -> Iterator[Violation]:
        assert old is None or isinstance(old, Pod)
        if self.metadata.labels.get(keys.MANAGED, "true") != "true":
            yield Violation(f"metadata.labels[{keys.MANAGED}]", 'can only be "true"; leave it to pykueue')
        for key, problem in contradictions(self.metadata.annotations, None, self.features):
            yield Violation(_annotation(key), problem)
        yield from self._group_violations()
        if old is not None:
            yield from self._forbidden_changes(old)

    def _group_violations(self) -> Iterator[Violation]:
        group, counted = group_name(self.metadata), keys.POD_GROUP_TOTAL_COUNT in self.metadata.annotations
        if bool(group) != counted:
            problem = f"{keys.POD_GROUP_NAME} and {keys.POD_GROUP_TOTAL_COUNT} go together; set both"
            yield Violation(_annotation(keys.POD_GROUP_TOTAL_COUNT if group else keys.POD_GROUP_NAME), problem)
        elif group:
            try:
                _ = self.total_count
            except JobError as error:
                yield error.violation
            if not is_dns_subdomain(group):
                problem = "is not an object's name; use lower-case letters, digits, '-' and '.'"
                yield Violation(_annotation(keys.POD_GROUP_NAME), problem)
            if self.prebuilt_workload not in ("", group):
                yield Violation(_annotation(keys.PREBUILT_WORKLOAD_NAME), "must be the name of the pod's group")

    def _forbidden_changes(self, old: Pod) -> Iterator[Violation]:
        if group := group_name(old.metadata):
            if group_name(self.metadata) != group:
                yield Violation(_annotation(keys.POD_GROUP_NAME), "cannot change; create a pod in the other group")
            if self.retriable and not old.retriable:
                yield Violation(_annotation(keys.RETRIABLE_IN_GROUP), 'cannot be withdrawn; keep it "false"')
        for key in (keys.ROLE_HASH, keys.SUBMITTED_AT) if old.has_finalizer else ():
            if self.metadata.annotations.get(key) != old.metadata.annotations.get(key):
                yield Violation(_annotation(key), "cannot change; leave it to pykueue")
        if (
            old.has_finalizer
            and self.has_finalizer
            and keys.MANAGED in old.metadata.labels
            and keys.MANAGED not in self.metadata.labels
        ):
            problem = "cannot be removed, or the pod's finalizer would stay for ever; delete the pod instead"
            yield Violation(f"metadata.labels[{keys.MANAGED}]", problem)


class ServedPod(Pod):
    """A pod where only the serving kinds are enabled. It is queued only if such a parent has marked it."""

    @property
    def exempt(self) -> bool:
        return dig(self.body, "metadata", "annotations", keys.POD_SUSPENDING_PARENT) is None


def shape_of(spec: Field) -> Json:
    """The fields of a pod spec that decide its quota and nodes. Their order is part of `role_hash`."""
    shape = {
        "affinity": spec["affinity"].value,
        "containers": _containers(spec["containers"]),
        "initContainers": _containers(spec["initContainers"]),
        "nodeSelector": _sorted(spec["nodeSelector"]),
        "overhead": _sorted(spec["overhead"]),
        "priority": spec["priority"].value,
        "resourceClaims": spec["resourceClaims"].value or None,
        "resources": _sorted(spec["resources"]["requests"]),
        "runtimeClassName": spec["runtimeClassName"].value,
        "tolerations": spec["tolerations"].value or None,
        "topologySpreadConstraints": spec["topologySpreadConstraints"].value or None,
    }
    if not spec["resources"].present:
        del shape["resources"]
    return shape


def role_hash(spec: Field) -> str:
    """The name of a pod's pod set in its group. Kueue computes the same, so either can take a group over."""
    text = json.dumps({"spec": shape_of(spec)}, separators=(",", ":"), ensure_ascii=False).translate(_ESCAPES)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _containers(containers: Field) -> list[Json] | None:
    return [
        {"ports": each["ports"].value or None, "resources": {"requests": _sorted(each["resources"]["requests"])}}
        for each in containers.items()
    ] or None


def _sorted(field: Field) -> Json | None:
    return dict(sorted(field.mapping().items())) or None


def _annotation(key: str) -> str:
    return f"metadata.annotations[{key}]"


PLAIN_POD = JobKind("pod", POD, Pod)
SERVED_POD = JobKind("pod", POD, ServedPod)
