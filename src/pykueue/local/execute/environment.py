"""What a pod's spec gives its containers: variables, command, fields of the downward API and host names. Pure."""

import base64
import json
import math
import re
from collections.abc import Iterator, Mapping

from pykueue.api import peers, quantity
from pykueue.api.meta import Json
from pykueue.local.sandbox import LOOPBACK

Sources = Mapping[tuple[str, str], Json | None]
"""ConfigMaps and Secrets by kind and name. One that does not exist is None."""

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
_WHOLE = {"configMapRef": "ConfigMap", "secretRef": "Secret"}
_KEYED = {"configMapKeyRef": "ConfigMap", "secretKeyRef": "Secret"}
_INDEX = "batch.kubernetes.io/job-completion-index"
_MOST_PEERS = 1000


class ConfigError(Exception):
    """Something that a container or a volume refers to is missing or unusable. A kubelet waits, and tries again."""


def expand(text: str, variables: Mapping[str, str]) -> str:
    """`text` with each `$(NAME)` that is defined replaced, and `$$` turned into `$`."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


def command(container: Json, variables: Mapping[str, str]) -> list[str]:
    return [expand(word, variables) for word in (*container.get("command", ()), *container.get("args", ()))]


def references(container: Json) -> set[tuple[str, str]]:
    """The kind and name of each object that the container's variables come from."""
    holders = [*container.get("envFrom", ()), *(each.get("valueFrom", {}) for each in container.get("env", ()))]
    return {(kind, each[key]["name"]) for each in holders for key, kind in (_WHOLE | _KEYED).items() if key in each}


def variables(
    pod: Json, container: Json, sources: Sources, allocatable: Json, given: Mapping[str, str]
) -> dict[str, str]:
    """The container's variables, on top of those that every container is `given`."""
    found = dict(given)
    for source in container.get("envFrom", ()):
        for key, kind in _WHOLE.items():
            if key in source:
                values = _texts(kind, source[key], sources)
                found |= {source.get("prefix", "") + name: value for name, value in values.items()}
    for variable in container.get("env", ()):
        if "valueFrom" not in variable:
            found[variable["name"]] = expand(variable.get("value", ""), found)
        elif (value := _value_from(variable["valueFrom"], pod, container, sources, allocatable)) is not None:
            found[variable["name"]] = value
    return found


def _value_from(source: Json, pod: Json, container: Json, sources: Sources, allocatable: Json) -> str | None:
    for key, kind in _KEYED.items():
        if reference := source.get(key):
            value = _texts(kind, reference, sources).get(reference["key"])
            if value is None and not reference.get("optional"):
                where = f"{kind} {pod['metadata']['namespace']}/{reference['name']}"
                raise ConfigError(f"couldn't find key {reference['key']} in {where}")
            return value
    return downward(source, pod, container["name"], allocatable)


def _texts(kind: str, reference: Json, sources: Sources) -> dict[str, str]:
    body = sources[kind, reference["name"]]
    text_only = body and {"data": body.get("data", {})}
    values = contents(kind, reference["name"], text_only, optional=reference.get("optional", False))
    return {key: value.decode(errors="surrogateescape") for key, value in values.items()}


def contents(kind: str, name: str, body: Json | None, *, optional: bool) -> dict[str, bytes]:
    """The keys of a ConfigMap or a Secret."""
    if body is None and not optional:
        raise ConfigError(f'{kind.lower()} "{name}" not found')
    data, binary = (body or {}).get("data", {}), (body or {}).get("binaryData", {})
    if kind == "Secret":
        data, binary = {}, data
    return {key: text.encode() for key, text in data.items()} | {
        key: base64.b64decode(text or "") for key, text in binary.items()
    }


def downward(source: Json, pod: Json, container: str, allocatable: Json) -> str:
    """The value of a `fieldRef` or a `resourceFieldRef`."""
    if "fieldRef" in source:
        return _field(pod, source["fieldRef"]["fieldPath"])
    if not (reference := source.get("resourceFieldRef")):
        raise ConfigError(f"the local cluster does not support {', '.join(source)}")
    name = reference.get("containerName") or container
    named = [each for each in containers(pod) if each["name"] == name]
    if not named:
        raise ConfigError(f"container {name} not found")
    side, _, resource = reference["resource"].partition(".")
    amount = named[0].get("resources", {}).get(side, {}).get(resource)
    if amount is None:
        amount = allocatable.get(resource, "0") if side == "limits" else "0"
    return str(math.ceil(quantity.parse(amount) / (quantity.parse(reference.get("divisor", "1")) or 1)))


def _field(pod: Json, path: str) -> str:
    if subscript := _SUBSCRIPT.fullmatch(path):
        return str(pod["metadata"].get(subscript[1], {}).get(subscript[2], ""))
    part, _, name = path.partition(".")
    if name in ("labels", "annotations"):
        pairs = sorted(pod[part].get(name, {}).items())
        return "\n".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in pairs)
    if part == "status":  # of which only addresses can be asked for
        return LOOPBACK
    return str(pod[part].get(name, "default" if name == "serviceAccountName" else ""))


def containers(pod: Json) -> list[Json]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def hostname(pod: Json) -> str:
    return str(pod["spec"].get("hostname") or pod["metadata"]["name"])[:63].rstrip("-.")


def indexed_job(pod: Json) -> str:
    """The name of the Indexed Job whose pods find each other under this pod's subdomain, if there is one."""
    if pod["spec"].get("subdomain") and _INDEX in pod["metadata"].get("annotations", {}):
        return next((each["name"] for each in pod["metadata"].get("ownerReferences", ()) if each["kind"] == "Job"), "")
    return ""


def with_peers_port(container: Json, port: int) -> Json:
    """The container with `port` in place of the one at which the pods of every Job meet by default."""
    usual = [{"name": name, "value": peers.PORT} for name in peers.PORT_VARIABLES]
    env = [each | {"value": str(port)} if each in usual else each for each in container.get("env", ())]
    return container | {"env": env}


def dns_names(pod: Json, completions: int = 0) -> Iterator[str]:
    """The names that a cluster's DNS has for the pod, and for so many pods of its Indexed Job."""
    if subdomain := pod["spec"].get("subdomain"):
        others = (f"{indexed_job(pod)}-{index}" for index in range(min(completions, _MOST_PEERS)))
        for host in (hostname(pod), *others):
            yield from qualified(f"{host}.{subdomain}", pod["metadata"]["namespace"])


def qualified(name: str, namespace: str) -> tuple[str, ...]:
    """The ways to write a name of the cluster's DNS within its namespace."""
    return name, f"{name}.{namespace}", f"{name}.{namespace}.svc", f"{name}.{namespace}.svc.cluster.local"
