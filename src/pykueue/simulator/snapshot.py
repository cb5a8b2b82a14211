"""Reads from a live cluster all that a simulation starts from."""

import asyncio

from pykueue.api.manifests import Manifest
from pykueue.api.meta import Json, Resource
from pykueue.api.names import DEFAULT_NAMESPACE, SETTINGS
from pykueue.api.resources import CONFIG_MAP, NODE
from pykueue.api.topology import Topology
from pykueue.kube import Client, Forbidden, NotFound
from pykueue.simulator.objects import KINDS

SOURCE = "the cluster"
CONFIG_MAP_KEY = f"{DEFAULT_NAMESPACE}/{SETTINGS}"


async def snapshot(client: Client) -> list[Manifest]:
    lists = await asyncio.gather(*(_listed(client, kind.resource) for kind in KINDS))
    manifests = [manifest for listed in lists for manifest in listed]
    if any(manifest.kind == Topology.resource.kind for manifest in manifests):
        manifests += await _listed(client, NODE)
    try:
        config = await client.get(CONFIG_MAP, CONFIG_MAP_KEY)
    except (NotFound, Forbidden):
        return manifests
    return [*manifests, _manifest(CONFIG_MAP, config)]


async def _listed(client: Client, resource: Resource) -> list[Manifest]:
    try:
        return [_manifest(resource, body) for body in await client.list(resource)]
    except NotFound:  # under Kueue, the policies' kinds do not exist
        return []


def _manifest(resource: Resource, body: Json) -> Manifest:
    return Manifest(body | {"apiVersion": resource.api_version, "kind": resource.kind}, SOURCE)
