"""The v1beta1 schemas, as edits of the current ones.

So they keep the current limits and rules, and what is written through v1beta1 is valid as it is stored.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

from pykueue.api.core import Taint
from pykueue.api.crds import schema_of
from pykueue.api.fields import BY_NAME, Doc, Int64, ObjectName
from pykueue.api.meta import Json, Wire
from pykueue.api.queues import AdmissionFairSharingStatus
from pykueue.api.v1beta1.conversion import ASSIGNMENTS, OLD_WORDS, PRIORITY_SOURCES, RENAMED, Domain
from pykueue.api.v1beta1.roundtrip import NEWER

_RULES = "x-kubernetes-validations"
_UNUSED = Doc("Never set or read, and not stored.")


class _PendingWorkload(Wire, frozen=True):
    name: str
    namespace: str


class _PendingWorkloads(Wire, frozen=True):
    last_change_time: datetime
    cluster_queue_pending_workload: tuple[_PendingWorkload, ...] = ()


class _FlavorTopology(Wire, frozen=True):
    name: ObjectName
    levels: Annotated[tuple[str, ...], Doc(min=1, max=16)]


class _Flavor(Wire, frozen=True):
    name: ObjectName
    resources: Annotated[tuple[str, ...], Doc(max=64, distinct=True)] = ()
    node_labels: Annotated[dict[str, str], Doc(max=8, atomic=True)] = {}
    node_taints: Annotated[tuple[Taint, ...], Doc(max=8)] = ()
    topology: _FlavorTopology | None = None


def make_v1beta1(kind: str, schema: Json) -> None:
    """Edit a kind's current schema in place."""
    for path in NEWER.get(kind, ()):
        _remove(schema, path)
    if kind in RENAMED:
        path, old, new = RENAMED[kind]
        _at(schema, path)["properties"][old] = _remove(schema, f"{path}.{new}")
        for rule in _at(schema, path).get(_RULES, ()):
            rule |= {part: text.replace(new, old) for part, text in rule.items()}
    if kind in _EDITS:
        _EDITS[kind](schema)


def _admission_check(schema: Json) -> None:
    _add(schema, "spec.retryDelayMinutes", Annotated[Int64, _UNUSED], default=15)


def _cohort(schema: Json) -> None:
    _add(schema, "status.fairSharing.admissionFairSharingStatus", Annotated[AdmissionFairSharingStatus, _UNUSED])


def _cluster_queue(schema: Json) -> None:
    _cohort(schema)
    _add(schema, "status.pendingWorkloadsStatus", Annotated[_PendingWorkloads, _UNUSED])
    checks = Doc("Checks for every Workload. They replace admissionChecksStrategy, and read back as one.", max=64)
    _add(schema, "spec.admissionChecks", Annotated[tuple[Annotated[str, Doc(min=1, max=316)], ...], checks])
    strategy = _at(schema, "spec.admissionChecksStrategy")
    del strategy["required"], strategy["properties"]["admissionChecks"]["minItems"]
    for name, word in OLD_WORDS.items():
        _at(schema, f"spec.flavorFungibility.{name}")["enum"].append(word)


def _local_queue(schema: Json) -> None:
    _add(schema, "status.flavors", Annotated[tuple[_Flavor, ...], _UNUSED, Doc(max=64, keys=BY_NAME)])


def _multikueue_cluster(schema: Json) -> None:
    spec = _at(schema, "spec")
    spec["properties"] |= _remove(schema, "spec.clusterSource")["properties"]
    spec["required"] = ["kubeConfig"]
    spec[_RULES] = [
        {
            "rule": "(self.kubeConfig.location != '') != has(self.clusterProfileRef)",
            "message": "set exactly one of kubeConfig.location and clusterProfileRef",
        }
    ]
    _require(schema, "spec.kubeConfig", "locationType")
    del _at(schema, "spec.kubeConfig.location")["minLength"]


def _multikueue_config(schema: Json) -> None:
    _at(schema, "spec.clusters")["x-kubernetes-list-type"] = "set"


def _workload(schema: Json) -> None:
    _remove(schema, "spec.priorityClassRef")
    _add(schema, "spec.priorityClassName", Annotated[ObjectName, Doc("The class that `priority` was taken from.")])
    source = Annotated[str, Doc("The kind of that class. Without it, priorityClassName is not stored.")]
    _add(schema, "spec.priorityClassSource", source, default="", enum=["", *PRIORITY_SOURCES])
    _at(schema, "spec")[_RULES] = [
        {
            "rule": "has(self.priority) || !has(self.priorityClassName)",
            "message": "is needed with priorityClassName; set it to the value of the class",
            "fieldPath": ".priority",
        }
    ]
    for rule in schema[_RULES]:
        if rule.get("fieldPath") == ".spec.priorityClassRef":
            unreserved = rule["rule"][rule["rule"].rindex(" || ") :]
            rule |= {"rule": _keeps_its_class() + unreserved, "fieldPath": ".spec.priorityClassName"}

    _remove(schema, f"{ASSIGNMENTS}.slices")
    _add(schema, f"{ASSIGNMENTS}.domains", Annotated[tuple[Domain, ...], Doc("In the order of the pods' ranks.")])
    del _at(schema, ASSIGNMENTS)[_RULES]
    _require(schema, ASSIGNMENTS, "domains")
    _require(schema, "spec", "podSets")
    _require(schema, "spec.podSets[]", "count")
    _require(schema, "status.admission", "clusterQueue", "podSetAssignments")
    _require(schema, "status.admission.podSetAssignments[]", "name")


def _keeps_its_class() -> str:
    def has_class(obj: str, source: str) -> str:
        name, given = f"{obj}.spec.priorityClassName", f"{obj}.spec.priorityClassSource"
        return f"(has({obj}.spec) && has({name}) && has({given}) && {given} == '{source}')"

    for_workloads, for_pods = PRIORITY_SOURCES
    same_kind = (f"{has_class('self', each)} == {has_class('oldSelf', each)}" for each in (for_workloads, for_pods))
    same_name = "self.spec.priorityClassName == oldSelf.spec.priorityClassName"
    return f"{' && '.join(same_kind)} && (!{has_class('self', for_pods)} || {same_name})"


_EDITS: dict[str, Callable[[Json], None]] = {
    "AdmissionCheck": _admission_check,
    "ClusterQueue": _cluster_queue,
    "Cohort": _cohort,
    "LocalQueue": _local_queue,
    "MultiKueueCluster": _multikueue_cluster,
    "MultiKueueConfig": _multikueue_config,
    "Workload": _workload,
}
CONVERTED = frozenset(_EDITS)
"""The kinds whose fields differ. For the others, the API server changes `apiVersion` by itself."""


def _at(schema: Json, path: str) -> Json:
    for step in path.split("."):
        schema = schema["properties"][step.removesuffix("[]")]
        if step.endswith("[]"):
            schema = schema["items"]
    return schema


def _add(schema: Json, path: str, annotation: Any, **keywords: Any) -> None:
    parent, _, name = path.rpartition(".")
    _at(schema, parent)["properties"][name] = schema_of(annotation) | keywords


def _remove(schema: Json, path: str) -> Json:
    parent, _, name = path.rpartition(".")
    holder = _at(schema, parent)
    if name in holder.get("required", ()):
        holder["required"].remove(name)
    removed: Json = holder["properties"].pop(name)
    return removed


def _require(schema: Json, path: str, *names: str) -> None:
    _at(schema, path).setdefault("required", []).extend(names)
