"""Keeps the fields that v1beta1 lacks in an annotation, so that a client of that version does not erase them.

The annotation exists only in the v1beta1 form of an object, and is never stored.
"""

from typing import Any

import msgspec

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.api.multikueue import QuotaManagement
from pykueue.api.paths import fields
from pykueue.api.queues import ConcurrentAdmissionPolicy
from pykueue.api.topology import SliceConstraint
from pykueue.api.workload import PreemptionGate, PreemptionGateState

NEWER: dict[str, dict[str, Any]] = {
    "ClusterQueue": {"spec.concurrentAdmissionPolicy": ConcurrentAdmissionPolicy},
    "MultiKueueConfig": {"spec.quotaManagement": QuotaManagement},
    "Workload": {
        "spec.podSets[].topologyRequest.podsetSliceRequiredTopologyConstraints": list[SliceConstraint],
        "spec.preemptionGates": list[PreemptionGate],
        "status.preemptionGates": list[PreemptionGateState],
    },
}


def pack(obj: Json) -> None:
    """Move the newer fields into the annotation."""
    _take_annotation(obj)
    packed = {
        place: holder.pop(name)
        for path in NEWER.get(obj["kind"], ())
        for place, holder, name in fields(obj, path)
        if name in holder
    }
    if packed:
        obj.setdefault("metadata", {}).setdefault("annotations", {})[keys.NEWER_FIELDS] = msgspec.json.encode(
            packed
        ).decode()


def unpack(obj: Json) -> None:
    """Restore the newer fields from the annotation, which no schema has checked.

    Values of the wrong type are dropped and not refused, since one object that cannot be converted fails every list.
    """
    try:
        packed = msgspec.json.decode(_take_annotation(obj), type=Json)
    except (msgspec.DecodeError, RecursionError):
        return
    for path, wire_type in NEWER.get(obj["kind"], {}).items():
        for place, holder, name in fields(obj, path):
            if place in packed and _is_a(wire_type, packed[place]):
                holder[name] = packed[place]


def _take_annotation(obj: Json) -> str:
    for _, metadata, name in fields(obj, "metadata.annotations"):
        if isinstance(annotations := metadata.get(name), dict) and keys.NEWER_FIELDS in annotations:
            if len(annotations) == 1:
                del metadata[name]
            return str(annotations.pop(keys.NEWER_FIELDS))
    return "{}"


def _is_a(wire_type: Any, value: Any) -> bool:
    try:
        msgspec.convert(value, wire_type)
    except msgspec.ValidationError:
        return False
    return True
