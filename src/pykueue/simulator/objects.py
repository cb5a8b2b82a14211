"""From a manifest to the object that a cluster would store, or to the reasons for which it would refuse it."""

from dataclasses import replace
from functools import cache

import msgspec

from pykueue.api import crds, keys, validation
from pykueue.api.checks import AdmissionCheck
from pykueue.api.config.decoding import suggestion
from pykueue.api.core import LimitRange, Namespace, PriorityClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.manifests import Manifest
from pykueue.api.meta import Object
from pykueue.api.openapi import admit
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.schema import schema_of
from pykueue.api.topology import Topology
from pykueue.api.v1beta1 import ConversionError, upgraded
from pykueue.api.validation import VALIDATED
from pykueue.api.workload import WorkloadPriorityClass
from pykueue.queueing.nodes import Node, read_node

KINDS: tuple[type[Object], ...] = (
    ResourceFlavor,
    Topology,
    AdmissionCheck,
    Cohort,
    ClusterQueue,
    LocalQueue,
    *crds.POLICY_KINDS,
    WorkloadPriorityClass,
    PriorityClass,
    Namespace,
    LimitRange,
)
"""The kinds that bear on who starts when, besides Nodes."""

_OURS = (*crds.KINDS, *crds.POLICY_KINDS)
_GROUPS = {kind.resource.kind: kind.resource.group for kind in _OURS}
_BY_NAME = {(kind.resource.group, kind.resource.kind): kind for kind in KINDS}
_COMMON_NAMES = ("Topology", "Workload")  # other projects have such kinds too
_MAX_REPORTED = 20
_schema = cache(schema_of)


def object_of(manifest: Manifest, namespace: str) -> Object | Node | None:
    """The stored object, or None for a kind that has no part in a simulation. Raises `ConfigurationError`."""
    try:
        manifest = replace(manifest, body=upgraded(manifest.body))
        if kind := _BY_NAME.get((manifest.group, manifest.kind)):
            return _stored(manifest, kind, manifest.namespace or namespace)
        if (manifest.group, manifest.kind) == ("", "Node"):
            return read_node(msgspec.json.encode(manifest.body))
    except (ConversionError, msgspec.ValidationError) as error:
        raise manifest.error(error) from None
    _refuse_misspelling(manifest)
    return None


def _refuse_misspelling(manifest: Manifest) -> None:
    """Raise for a near miss of one of our kinds: passing over it would give wrong figures that look right."""
    if manifest.kind not in _GROUPS:
        if manifest.group in _GROUPS.values() and manifest.kind != "JobKind":
            raise manifest.error(f"kind: is unknown; {suggestion(manifest.kind, _GROUPS)}")
    elif manifest.group != _GROUPS[manifest.kind] and manifest.kind not in _COMMON_NAMES:
        raise manifest.error(f"apiVersion: has the wrong group; use {_GROUPS[manifest.kind]}")


def _stored(manifest: Manifest, kind: type[Object], namespace: str) -> Object:
    if manifest.group != keys.GROUP and manifest.version != kind.resource.version:
        raise manifest.error(f"apiVersion: has an unknown version; use {kind.resource.api_version}")
    if not validation.is_dns_subdomain(manifest.name) and (kind in _OURS or not manifest.name):
        raise manifest.error("metadata.name: is missing or not valid; use lower-case letters, digits, '-' and '.'")
    if not validation.is_dns_label(namespace):
        raise manifest.error("metadata.namespace: is not valid; use lower-case letters, digits and '-'")
    metadata = {
        "name": manifest.name,
        "namespace": namespace if kind.resource.namespaced else "",
        "labels": manifest.body["metadata"].get("labels", {}),
    }
    body = {name: value for name, value in manifest.body.items() if name not in ("apiVersion", "kind", "status")}
    if not manifest.line:  # a cluster holds it, perhaps under other rules than today's
        return msgspec.convert(body | {"metadata": metadata}, kind)
    violations: list[validation.Violation] = []
    if kind in _OURS:
        body = admit(body, _schema(kind), "", violations)
    if not violations:
        stored = msgspec.convert(body | {"metadata": metadata}, kind)
        violations = VALIDATED[kind](stored, None) if kind in VALIDATED else []
    if violations:
        raise manifest.error(*violations[:_MAX_REPORTED])
    return stored
