"""Restating `managedFields` in the stored version, so that each manager keeps what it owns. Pure.

Server-side apply converts an object to every version that these entries name. It fails once its CRD has lost one of
them, as it loses v1 on going back to Kueue, and needs the conversion webhook for as long as one is v1beta1.
"""

import copy
import json

from pykueue.api.fields import STORED_VERSION
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json
from pykueue.api.paths import mappings
from pykueue.api.v1beta1.conversion import RENAMED, V1BETA1

_STORED = f"{GROUP}/{STORED_VERSION}"


def named_versions(obj: Json) -> set[str]:
    return {entry["apiVersion"].rpartition("/")[2] for entry in obj["metadata"].get("managedFields", ())}


def restated(obj: Json) -> list[Json]:
    """The entries of an object that was read at the stored version."""
    entries: dict[tuple[str, ...], Json] = {}
    for entry in copy.deepcopy(obj["metadata"].get("managedFields", ())):
        if entry["apiVersion"] == f"{GROUP}/{V1BETA1}":
            _follow_conversion(entry.get("fieldsV1", {}), obj)
        entry["apiVersion"] = _STORED
        identity = tuple(entry.get(name, "") for name in ("manager", "operation", "subresource"))
        entries[identity] = _union(entries.get(identity, {}), entry)
    return list(entries.values())


def _follow_conversion(owned: Json, obj: Json) -> None:
    spec, status = owned.get("f:spec", {}), owned.get("f:status", {})
    if obj["kind"] in RENAMED:
        part, old, new = RENAMED[obj["kind"]]
        _move(owned.get(f"f:{part}", {}), old, new)
    if spec.pop("f:admissionChecks", None) is not None:
        rules = mappings(obj, "spec.admissionChecksStrategy.admissionChecks[]")
        keys = (json.dumps({"name": rule["name"]}, separators=(",", ":")) for _, rule in rules)
        spec["f:admissionChecksStrategy"] = {"f:admissionChecks": {f"k:{key}": {".": {}, "f:name": {}} for key in keys}}
    spec.pop("f:priorityClassSource", None)
    if spec.pop("f:priorityClassName", None) is not None:
        spec["f:priorityClassRef"] = {"f:group": {}, "f:kind": {}, "f:name": {}}
    for name in ("f:kubeConfig", "f:clusterProfileRef"):
        if name in spec:
            spec.setdefault("f:clusterSource", {})[name] = spec.pop(name)
    if "f:clusters" in spec:  # a set at v1beta1, and atomic now
        spec["f:clusters"] = {}
    for assignment in status.get("f:admission", {}).get("f:podSetAssignments", {}).values():
        _move(assignment.get("f:topologyAssignment", {}), "domains", "slices")


def _move(owned: Json, old: str, new: str) -> None:
    if f"f:{old}" in owned:
        owned[f"f:{new}"] = owned.pop(f"f:{old}")


def _union(left: Json, right: Json) -> Json:
    both = {name for name in left.keys() & right.keys() if isinstance(left[name], dict)}
    return left | right | {name: _union(left[name], right[name]) for name in both}
