"""Random objects that fit the schema of a kind at an API version."""

import random

import msgspec

from pykueue.api import domains
from pykueue.api.crds import KINDS
from pykueue.api.paths import mappings
from pykueue.api.v1beta1.conversion import ASSIGNMENTS, PRIORITY_SOURCES
from pykueue.api.v1beta1.definitions import (
    definitions_serving_v1beta1,
)

ROUTE = {"url": "https://127.0.0.1:9443/convert"}
CRDS = {crd["spec"]["names"]["kind"]: crd for crd in definitions_serving_v1beta1(ROUTE)}
NAMES = [kind.resource.kind for kind in KINDS]


def schema(kind, version):
    return next(each for each in CRDS[kind]["spec"]["versions"] if each["name"] == version)["schema"]["openAPIV3Schema"]


def drawn(node, rng):
    if "enum" in node:
        return rng.choice(node["enum"])
    if "properties" in node:
        present = [name for name in node["properties"] if rng.random() < 0.8 or name in node.get("required", ())]
        present += [name for name, child in node["properties"].items() if "default" in child]
        return {name: drawn(node["properties"][name], rng) for name in present}
    match node.get("type"):
        case "array":
            return [drawn(node["items"], rng) for _ in range(rng.randint(node.get("minItems", 0), 3))]
        case "object":
            return {"key": drawn(node["additionalProperties"], rng)} if "additionalProperties" in node else {}
        case "integer":
            return rng.randint(1, 1000)
        case "boolean":
            return rng.random() < 0.5
    return "2026-01-02T03:04:05Z" if node.get("format") == "date-time" else f"x{rng.getrandbits(40)}"


def drawn_object(kind, version, seed):
    """It fits the schema, and those of its rules that conversion depends on."""
    rng = random.Random(seed)
    obj = drawn(schema(kind, version), rng) | {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind}
    obj["metadata"] = {"name": "a"} | rng.choice([{}, {"annotations": {"mine": "kept"}}])
    for _, reference in mappings(obj, "spec.priorityClassRef"):
        reference |= rng.choice(list(PRIORITY_SOURCES.values()))
    for _, source in mappings(obj, "spec.clusterSource"):
        source.clear()
        source |= rng.choice(
            [{"kubeConfig": {"location": "a", "locationType": "Path"}}, {"clusterProfileRef": {"name": "b"}}]
        )
    for _, assignment in mappings(obj, ASSIGNMENTS):
        levels = rng.choice([("block", "rack"), (domains.HOSTNAME,)])
        paths = [tuple(f"pool-{rng.randint(0, 2)}-{n}" for _ in levels) for n in range(rng.randint(0, 9))]
        placed = tuple((path, rng.randint(1, 2)) for path in paths)
        if version == "v1beta1":
            assignment |= {"levels": list(levels), "domains": [{"values": list(p), "count": n} for p, n in placed]}
        else:
            assignment |= msgspec.json.decode(msgspec.json.encode(domains.encode(levels, placed)))
    return obj
