"""Converting an object between v1beta1 and the current versions. Pure.

It works on JSON and touches only the fields that differ. What has the wrong shape is left for validation to find.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from pykueue.api import domains
from pykueue.api.fields import Doc, Positive
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json, Wire
from pykueue.api.paths import fields, mappings
from pykueue.api.topology import TopologyAssignment
from pykueue.api.v1beta1 import roundtrip

V1BETA1 = "v1beta1"

RENAMED = {
    "ClusterQueue": ("spec", "cohort", "cohortName"),
    "LocalQueue": ("status", "flavorUsage", "flavorsUsage"),
    "Workload": ("status", "accumulatedPastExexcutionTimeSeconds", "accumulatedPastExecutionTimeSeconds"),
}
"""Where the field is, its old name and its new one."""
OLD_WORDS = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}
PRIORITY_SOURCES = {
    "kueue.x-k8s.io/workloadpriorityclass": {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass"},
    "scheduling.k8s.io/priorityclass": {"group": "scheduling.k8s.io", "kind": "PriorityClass"},
}
ASSIGNMENTS = "status.admission.podSetAssignments[].topologyAssignment"

_OBSOLETE = {
    "AdmissionCheck": ("spec.retryDelayMinutes",),
    "ClusterQueue": ("status.pendingWorkloadsStatus", "status.fairSharing.admissionFairSharingStatus"),
    "Cohort": ("status.fairSharing.admissionFairSharingStatus",),
    "LocalQueue": ("status.flavors",),
}


class ConversionError(ValueError):
    """The object has no form in the wanted version. The message names the field and the fix."""


class Domain(Wire, frozen=True):
    """A domain that pods were assigned to."""

    values: Annotated[tuple[str, ...], Doc("Its label value at each of `levels`.", min=1, max=16)]
    count: Annotated[Positive, Doc("How many pods go there.")]


def upgraded(obj: Json, version: str = "v1") -> Json:
    """An object from a user's file at a current version. One of another API group is returned as it is."""
    group, _, given = str(obj.get("apiVersion")).partition("/")
    if group != GROUP:
        return obj
    if not isinstance(obj.get("kind"), str):
        raise ConversionError("kind: is missing or not text; name the kind of the object")
    if obj["kind"] in ("Queue", "LocalQueue") and given in ("v1alpha1", "v1alpha2", V1BETA1):
        obj = {**obj, "apiVersion": f"{GROUP}/{V1BETA1}", "kind": "LocalQueue"}
    return convert(obj, version)


def convert(obj: Json, version: str) -> Json:
    """A copy of one of Kueue's objects at `version`. Going to v1beta1 and back loses nothing."""
    given = obj["apiVersion"].rpartition("/")[2]
    for each in (given, version):
        if each not in ("v1", "v1beta2", V1BETA1):
            raise ConversionError(f"apiVersion: {each[:40]!r} cannot be converted; write it as v1, v1beta2 or v1beta1")
    new: Json = msgspec.to_builtins({**obj, "apiVersion": f"{GROUP}/{version}"})
    if given == V1BETA1 != version:
        _upgrade(new)
    elif given != V1BETA1 == version:
        _downgrade(new)
    return new


def obsolete_fields(obj: Json) -> list[str]:
    """The fields of a v1beta1 object that have no effect, and that converting it therefore drops."""
    paths = _OBSOLETE.get(obj["kind"], ())
    found = [place for path in paths for place, holder, name in fields(obj, path) if name in holder]
    for _, spec in mappings(obj, "spec"):
        if spec.get("priorityClassName") and not spec.get("priorityClassSource"):
            found.append("spec.priorityClassName")
        if spec.get("admissionChecks") and spec.get("admissionChecksStrategy"):
            found.append("spec.admissionChecksStrategy")
    if obj["kind"] in RENAMED:
        path, old, new = RENAMED[obj["kind"]]
        found += [f"{path}.{new}" for _, part in mappings(obj, path) if old in part and new in part]
    return found


def _upgrade(obj: Json) -> None:
    kind = obj["kind"]
    for path in _OBSOLETE.get(kind, ()):
        for _, holder, name in fields(obj, path):
            holder.pop(name, None)
    if kind in RENAMED:
        _rename(obj, *RENAMED[kind])
    for change in _RESHAPED.get(kind, ()):
        for _, part in mappings(obj, change.path):
            change.up(part)
    roundtrip.unpack(obj)


def _downgrade(obj: Json) -> None:
    kind = obj["kind"]
    roundtrip.pack(obj)
    if kind in RENAMED:
        path, old, new = RENAMED[kind]
        _rename(obj, path, new, old)
    for change in _RESHAPED.get(kind, ()):
        for _, part in mappings(obj, change.path):
            change.down(part)


def _rename(obj: Json, path: str, name: str, to: str) -> None:
    for _, part in mappings(obj, path):
        if name in part:
            part[to] = part.pop(name)


def _checks_as_strategy(spec: Json) -> None:
    names = spec.pop("admissionChecks", None)
    if names:
        listed = _read(names, list[str], "spec.admissionChecks")
        spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": name} for name in dict.fromkeys(listed)]}
    elif spec.get("admissionChecksStrategy") in ({}, {"admissionChecks": []}):
        del spec["admissionChecksStrategy"]


def _new_words(fungibility: Json) -> None:
    fungibility |= {name: "MayStopSearch" for name, word in OLD_WORDS.items() if fungibility.get(name) == word}


def _class_as_reference(spec: Json) -> None:
    name, source = spec.pop("priorityClassName", ""), spec.pop("priorityClassSource", "")
    if name and source:
        if str(source) not in PRIORITY_SOURCES:
            raise ConversionError(f"spec.priorityClassSource: is unknown; use {' or '.join(PRIORITY_SOURCES)}")
        spec["priorityClassRef"] = {**PRIORITY_SOURCES[source], "name": name}


def _class_as_name(spec: Json) -> None:
    if reference := spec.pop("priorityClassRef", None):
        spec["priorityClassName"] = reference["name"]
        spec["priorityClassSource"] = f"{reference['group']}/{reference['kind'].lower()}"


def _domains_as_slices(assignment: Json) -> None:
    levels = _read(assignment.get("levels"), tuple[str, ...], f"{ASSIGNMENTS}.levels")
    listed = _read(assignment.pop("domains", ()), tuple[Domain, ...], f"{ASSIGNMENTS}.domains")
    if any(len(domain.values) != len(levels) for domain in listed):
        raise ConversionError(f"{ASSIGNMENTS}.domains: give every domain one value for each level")
    encoded = domains.encode(levels, tuple((domain.values, domain.count) for domain in listed))
    assignment["slices"] = msgspec.json.decode(msgspec.json.encode(encoded.slices))


def _slices_as_domains(assignment: Json) -> None:
    decoded = domains.decode(_read(assignment, TopologyAssignment, ASSIGNMENTS))
    del assignment["slices"]
    assignment["domains"] = [{"values": list(path), "count": count} for path, count in decoded]


def _into_source(spec: Json) -> None:
    source = {name: spec.pop(name) for name in ("kubeConfig", "clusterProfileRef") if name in spec}
    if isinstance(config := source.get("kubeConfig"), dict) and not config.get("location"):
        del source["kubeConfig"]
    if source:
        spec["clusterSource"] = source


def _out_of_source(spec: Json) -> None:
    # v1beta1 requires a kubeConfig, so there an empty location stands for none.
    spec |= {"kubeConfig": {"location": "", "locationType": "Secret"}, **spec.pop("clusterSource", {})}


def _read(value: Any, wire_type: Any, path: str) -> Any:
    try:
        return msgspec.convert(value, wire_type)
    except msgspec.ValidationError as error:
        raise ConversionError(f"{path}: is malformed; correct it ({error})") from None


@dataclass(frozen=True, slots=True)
class _Change:
    """One difference between the versions, as in-place edits of each mapping at `path`.

    There is no edit towards v1beta1 where that version accepts the new form too.
    """

    path: str
    up: Callable[[Json], None]
    down: Callable[[Json], None] = lambda _: None


_RESHAPED = {
    "ClusterQueue": (_Change("spec", _checks_as_strategy), _Change("spec.flavorFungibility", _new_words)),
    "MultiKueueCluster": (_Change("spec", _into_source, _out_of_source),),
    "Workload": (
        _Change("spec", _class_as_reference, _class_as_name),
        _Change(ASSIGNMENTS, _domains_as_slices, _slices_as_domains),
    ),
}
