"""The queues to simulate, and all else in a cluster that bears on who starts when."""

from __future__ import annotations

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pykueue.api import crds, keys, quantity, validation
from pykueue.api.arrays import JobArray
from pykueue.api.budgets import Budget
from pykueue.api.checks import AdmissionCheck
from pykueue.api.config import Configuration, ConfigurationError
from pykueue.api.config.decoding import suggestion
from pykueue.api.config.loading import configuration_of
from pykueue.api.core import LimitRange, Namespace, PriorityClass
from pykueue.api.crds import schema_of
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.manifests import Manifest, parse_manifests, read_manifests
from pykueue.api.meta import Json, Object, Resource
from pykueue.api.names import CONFIG_KEY, DEFAULT_SETTINGS
from pykueue.api.openapi import admit
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy, quota_faults
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.resources import CONFIG_MAP, NODE
from pykueue.api.topology import Topology
from pykueue.api.v1beta1 import ConversionError, upgraded
from pykueue.api.validation import VALIDATED
from pykueue.api.validation.common import shown
from pykueue.api.workload import WorkloadPriorityClass
from pykueue.kube import Client, Forbidden, NotFound, connect
from pykueue.queueing.node_quota import follows_nodes
from pykueue.queueing.nodes import Node, read_node
from pykueue.simulator import assumptions
from pykueue.simulator.folders import FolderReader

T = TypeVar("T")
Source = str | os.PathLike[str] | Json | Manifest

_LIVE = "the cluster"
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
_GROUPS = {kind.resource.kind: kind.resource.group for kind in _OURS} | {
    JobArray.resource.kind: JobArray.resource.group
}
_BY_NAME = {(kind.resource.group, kind.resource.kind): kind for kind in KINDS}
_COMMON_NAMES = ("Topology", "Workload")  # other projects have such kinds too
_MAX_REPORTED = 20
_LEAST_MEMORY = 2**20
_schema = cache(schema_of)


class Setup:
    """Objects as after `kubectl apply`, with the controller's Configuration.

    A source is a YAML or JSON file, a folder of those, or one object as a dict. A later object replaces an earlier one
    of the same kind and name. `namespace` is for objects that name none.

    Raises `ConfigurationError` for whatever a cluster would refuse.
    """

    def __init__(self, *sources: Source, name: str = "", namespace: str = "default") -> None:
        self.name, self._namespace = name or _name_of(sources), namespace
        folders = FolderReader(kind.resource.kind for kind in KINDS)
        self._manifests = [manifest for source in sources for manifest in _manifests_in(source, folders)]
        self._unread = list(folders.notes())
        self._objects: defaultdict[type, dict[str, Any]] = defaultdict(dict)
        self._ignored: Counter[str] = Counter()
        configs: list[Manifest] = []
        for manifest in self._manifests:
            if found := _configurations_in(manifest):
                configs = found
            elif stored := object_of(manifest, namespace):
                self._objects[type(stored)][stored.metadata.key] = stored
            else:
                self._ignored[shown(manifest.kind)] += 1
        self._config = configuration_of(configs[-1].body, configs[-1].source) if configs else None
        local_queues, cluster_queues, namespaces = (
            self._objects[kind] for kind in (LocalQueue, ClusterQueue, Namespace)
        )
        if not (local_queues or cluster_queues):
            paths = (os.fspath(source) for source in sources if isinstance(source, str | os.PathLike))
            where = next(paths, self._manifests[0].source if self._manifests else self.name)
            problem = "has no LocalQueue or ClusterQueue; give the queues as you would to kubectl apply"
            raise ConfigurationError(where, problem, *self._unread)
        topologies = [] if self._objects[Node] else list(assumptions.ignore_topologies(self._objects[ResourceFlavor]))
        self._ignores_topology = bool(topologies)
        self._assumed = [
            *assumptions.assume_local_queues(local_queues, cluster_queues, namespaces),
            *assumptions.assume_namespaces(namespaces, local_queues, cluster_queues),
            *topologies,
        ]

    @classmethod
    def from_cluster(cls, kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None) -> Setup:
        """A snapshot of the cluster that kubectl would use. It is only read. Raises `pykueue.kube.KubeError`."""

        async def read() -> Setup:
            async with connect(Path(kubeconfig) if kubeconfig else None, context) as client:
                return cls(*await snapshot(client), name="cluster", namespace=client.namespace)

        with ThreadPoolExecutor(1) as thread:  # in a notebook, this one runs an event loop already
            return thread.submit(asyncio.run, read()).result()

    def changed(self, *sources: Source, name: str = "") -> Setup:
        """Another setup: this one after applying the sources."""
        setup = Setup(*self._manifests, *sources, name=name or _name_of(sources), namespace=self._namespace)
        setup._unread[:0] = self._unread
        return setup

    @property
    def ignores_topology(self) -> bool:
        """Whether flavors have a Topology, but there are no Nodes to place pods on."""
        return self._ignores_topology

    @property
    def has_calendar(self) -> bool:
        """Whether dates matter: there are Reservations, Budgets that renew, or quotas for set hours or dates."""
        quotas = (each for policy in self._objects[ClusterQueuePolicy].values() for each in policy.spec.quotas)
        renews = any(each.spec.period != "Never" for each in self._objects[Budget].values())
        return bool(self._objects[Reservation]) or renews or any(each.during for each in quotas)

    @property
    def config(self) -> Configuration:
        return self._config or Configuration()

    def objects(self, kind: type[T]) -> dict[str, T]:
        """The objects of one kind, by `namespace/name` or by name alone."""
        return self._objects[kind]

    def notes(self) -> Iterator[str]:
        """Warnings of where a simulation may differ from what its user expects."""
        yield from self._unread
        yield from self._assumed
        for name, cluster_queue in sorted(self._objects[ClusterQueue].items()):
            if any(0 < quota < _LEAST_MEMORY for quota in _memory_quotas(cluster_queue)):
                yield f"ClusterQueue {name} has a memory quota of under 1Mi. A number without a unit means bytes."
        for policy, queue in ((ClusterQueuePolicy, ClusterQueue), (LocalQueuePolicy, LocalQueue)):
            for key in sorted(self._objects[policy].keys() - self._objects[queue].keys()):
                yield f"{policy.__name__} {key} has no effect, as there is no {queue.__name__} of that name."
        if not self._objects[Node] and any(
            follows_nodes(each.spec) for each in self._objects[ClusterQueuePolicy].values()
        ):
            yield "There are no Nodes among the queues, so each quota with percentOfNodes is left out."
        if self._config is None and self._manifests[0].source == _LIVE:
            yield f"ConfigMap {DEFAULT_SETTINGS} could not be read, so the default Configuration applies."
        if self._objects[AdmissionCheck]:
            yield "Admission checks are taken to pass at once."
        if self._ignored:
            counts = ", ".join(f"{count} {kind}" for kind, count in self._ignored.most_common())
            yield f"Objects among the queues that play no part: {counts}."


def _memory_quotas(queue: ClusterQueue) -> Iterator[Fraction]:
    for flavor in (flavor for group in queue.spec.resource_groups for flavor in group.flavors):
        yield from (quantity.parse(each.nominal_quota) for each in flavor.resources if each.name == "memory")


def _configurations_in(manifest: Manifest) -> list[Manifest]:
    data = manifest.body.get("data")
    if manifest.kind == "ConfigMap" and isinstance(data, dict) and CONFIG_KEY in data:
        return parse_manifests(str(data[CONFIG_KEY]).encode(), f"{manifest.source}: {manifest.place}")
    return [manifest] if manifest.kind == "Configuration" and "kueue" in manifest.group else []


def _name_of(sources: tuple[Source, ...]) -> str:
    return next((Path(source).stem for source in sources if isinstance(source, str | os.PathLike)), "") or "queues"


def _manifests_in(source: Source, folders: FolderReader) -> Iterator[Manifest]:
    if isinstance(source, Manifest):
        yield source
    elif isinstance(source, dict):
        yield from parse_manifests(msgspec.json.encode(source), "a dict")
    elif (path := Path(source)).is_dir():
        yield from folders.read(path)
    else:
        yield from read_manifests(path)


async def snapshot(client: Client) -> list[Manifest]:
    """The objects of a live cluster that a simulation starts from."""
    lists = await asyncio.gather(*(_listed(client, kind.resource) for kind in KINDS))
    manifests = [manifest for listed in lists for manifest in listed]
    if any(map(_needs_nodes, manifests)):
        manifests += await _listed(client, NODE)
    try:
        config = await client.get(CONFIG_MAP, DEFAULT_SETTINGS)
    except (NotFound, Forbidden):
        return manifests
    return [*manifests, _manifest(CONFIG_MAP, config)]


def _needs_nodes(manifest: Manifest) -> bool:
    if manifest.kind == ClusterQueuePolicy.resource.kind:
        return any("percentOfNodes" in each for each in manifest.body.get("spec", {}).get("quotas", ()))
    return manifest.kind == Topology.resource.kind


async def _listed(client: Client, resource: Resource) -> list[Manifest]:
    try:
        return [_manifest(resource, body) for body in await client.list(resource)]
    except NotFound:  # under Kueue, the policies' kinds do not exist
        return []


def _manifest(resource: Resource, body: Json) -> Manifest:
    return Manifest(body | {"apiVersion": resource.api_version, "kind": resource.kind}, _LIVE)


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
    if kind is Reservation:
        metadata["creationTimestamp"] = manifest.body["metadata"].get("creationTimestamp")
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
    if faults := list(_faults(stored)):
        raise manifest.error(*faults[:_MAX_REPORTED])
    return stored


def _faults(stored: Object) -> Iterable[str]:
    """What a cluster would take, but report in the object's status."""
    if isinstance(stored, ClusterQueuePolicy):
        return quota_faults(stored.spec.quotas)
    return stored.spec.faults() if isinstance(stored, Reservation) else ()
