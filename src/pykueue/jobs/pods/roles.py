"""A pod's role: a hash of the fields that decide what quota it needs and where it can run.

Kueue and pykueue must agree on it, since it names the pod sets of a group that one may take over from the other.
"""

from __future__ import annotations

import hashlib
import json
from typing import Any

from pykueue.api.meta import Json
from pykueue.jobs.templates import dig

_ESCAPES = str.maketrans({character: f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"})


def shape_of(spec: Json) -> Json:
    """Structures keep the order in which the API server wrote their fields, which the hash depends on."""
    shape = {
        "affinity": spec.get("affinity"),
        "containers": _containers(spec.get("containers")),
        "initContainers": _containers(spec.get("initContainers")),
        "nodeSelector": _sorted(spec.get("nodeSelector")),
        "overhead": _sorted(spec.get("overhead")),
        "priority": spec.get("priority"),
        "resourceClaims": spec.get("resourceClaims") or None,
        "resources": _sorted(dig(spec, "resources", "requests")),
        "runtimeClassName": spec.get("runtimeClassName"),
        "tolerations": spec.get("tolerations") or None,
        "topologySpreadConstraints": spec.get("topologySpreadConstraints") or None,
    }
    if spec.get("resources") is None:
        del shape["resources"]
    return shape


def role_hash(spec: Json) -> str:
    text = json.dumps({"spec": shape_of(spec)}, separators=(",", ":"), ensure_ascii=False).translate(_ESCAPES)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _containers(containers: list[Json] | None) -> list[Json] | None:
    return [
        {"ports": each.get("ports") or None, "resources": {"requests": _sorted(dig(each, "resources", "requests"))}}
        for each in containers or ()
    ] or None


def _sorted(mapping: dict[str, Any] | None) -> dict[str, Any] | None:
    return dict(sorted(mapping.items())) if mapping else None
