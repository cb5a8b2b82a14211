"""From a type as people write it (`job`, `rayjobs.ray.io`, `sts`) to where the API server keeps it."""

from pykueue.api.meta import Json, Resource
from pykueue.kube import decoding
from pykueue.kube.client import Client
from pykueue.kube.errors import NotFound
from pykueue.kube.transport import Request

_ALL_GROUPS_AT_ONCE = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


async def find_resource(client: Client, text: str) -> Resource:
    """Of several that go by that name, the one that the server lists first, as kubectl has it."""
    name, _, qualifier = text.lower().partition(".")
    for root in ("/api", "/apis"):
        listing = decoding.decode(await client.read(Request("GET", root, accept=_ALL_GROUPS_AT_ONCE)), Json)
        for entry in listing.get("items") or ():
            group = entry["metadata"].get("name", "")
            for served in entry.get("versions") or ():
                version = served["version"]
                if qualifier not in ("", group, f"{version}.{group}"):
                    continue
                for each in served.get("resources") or ():
                    kind = (each.get("responseKind") or {}).get("kind", "")
                    if kind and name in (kind.lower(), each["resource"], *each.get("shortNames", ())):
                        return Resource(group, version, kind, each["resource"], each["scope"] == "Namespaced")
    raise NotFound(404, "NotFound", f"the cluster has no type {text!r}; `kubectl api-resources` lists its types")
