"""The objects that make a cluster a worker. Pure."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import yaml

from pykueue.api import keys
from pykueue.api.checks import AdmissionCheck
from pykueue.api.meta import Json, ObjectMeta, Resource
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    POD,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
)
from pykueue.api.workload import Workload
from pykueue.clusters import credentials
from pykueue.queueing.registry import MULTIKUEUE_CONTROLLER

DEFAULT_NAME = "multikueue"
"""Of the MultiKueueConfig and the AdmissionCheck."""
MADE_BY = {"app.kubernetes.io/managed-by": "pykueue-cluster-join"}

_RBAC = "rbac.authorization.k8s.io"

_TO_SEND = ("create", "delete", "get", "list", "watch")
_EDITED = {("batch", "jobs"), ("ray.io", "rayclusters"), ("ray.io", "rayjobs"), ("ray.io", "rayservices")}


class Right(NamedTuple):
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""


class Manifest(NamedTuple):
    resource: Resource
    key: str
    fields: Json

    @property
    def body(self) -> Json:
        namespace, _, name = self.key.rpartition("/")
        metadata = {"name": name, **({"namespace": namespace} if namespace else {}), "labels": MADE_BY}
        head = {"apiVersion": self.resource.api_version, "kind": self.resource.kind}
        return {**head, "metadata": {}, **self.fields} | {"metadata": metadata | self.fields.get("metadata", {})}


def is_ours(metadata: ObjectMeta) -> bool:
    return MADE_BY.items() <= metadata.labels.items()


def external_kinds(cluster: MultiKueueCluster | None) -> list[str]:
    return cluster.metadata.annotations.get(keys.EXTERNAL_KINDS, "").split() if cluster else []


def rights(kinds: Sequence[Resource]) -> Iterator[Right]:
    """All that the manager may do on a worker. It only reads the queues, and the pods for their logs."""
    yield Right(Workload.resource, (*_TO_SEND, "patch"))
    yield Right(Workload.resource, ("patch",), "status")
    for queue in (LocalQueue, ClusterQueue):
        yield Right(queue.resource, ("list", "watch"))
    yield Right(POD, ("list",))
    yield Right(POD, ("get",), "log")
    yield Right(CONFIG_MAP, ("create",))  # for a job's code
    for kind in kinds:
        yield Right(kind, (*_TO_SEND, "patch") if (kind.group, kind.plural) in _EDITED else _TO_SEND)


def on_worker(account: str, kinds: Sequence[Resource] = ()) -> list[Manifest]:
    namespace, _, name = account.partition("/")
    rules = [
        {"apiGroups": [resource.group], "resources": [f"{resource.plural}/{part}".rstrip("/")], "verbs": list(verbs)}
        for resource, verbs, part in rights(kinds)
    ]
    renewal = {"apiGroups": [""], "resources": ["serviceaccounts/token"], "resourceNames": [name], "verbs": ["create"]}

    def binding(role: Resource) -> Json:
        subject = {"kind": SERVICE_ACCOUNT.kind, "name": name, "namespace": namespace}
        return {"roleRef": {"apiGroup": _RBAC, "kind": role.kind, "name": name}, "subjects": [subject]}

    return [
        Manifest(SERVICE_ACCOUNT, account, {"automountServiceAccountToken": False}),
        Manifest(CLUSTER_ROLE, name, {"rules": rules}),
        Manifest(CLUSTER_ROLE_BINDING, name, binding(CLUSTER_ROLE)),
        Manifest(ROLE, account, {"rules": [renewal]}),
        Manifest(ROLE_BINDING, account, binding(ROLE)),
    ]


def kubeconfig(cluster: Json, token: str) -> bytes:
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "worker", "cluster": cluster}],
        "users": [{"name": "manager", "user": {"token": token}}],
        "contexts": [{"name": "worker", "context": {"cluster": "worker", "user": "manager"}}],
        "current-context": "worker",
    }
    return yaml.safe_dump(document).encode()


def secret(key: str, content: bytes | None) -> Manifest:
    data = {"data": {credentials.KEY: base64.b64encode(content).decode()}} if content else {}
    return Manifest(SECRET, key, {"metadata": {"annotations": {keys.RENEW_TOKEN: "true"}}, **data})


def cluster(name: str, secret_name: str, annotations: dict[str, str]) -> Manifest:
    source = {"kubeConfig": {"locationType": "Secret", "location": secret_name}}
    metadata = {"annotations": {key: value for key, value in annotations.items() if value}}
    return Manifest(MultiKueueCluster.resource, name, {"metadata": metadata, "spec": {"clusterSource": source}})


def config(name: str, clusters: Sequence[str]) -> Manifest:
    return Manifest(MultiKueueConfig.resource, name, {"spec": {"clusters": list(clusters)}})


def check(name: str, config_name: str) -> Manifest:
    kind = MultiKueueConfig.resource
    parameters = {"apiGroup": kind.group, "kind": kind.kind, "name": config_name}
    spec = {"controllerName": MULTIKUEUE_CONTROLLER, "parameters": parameters}
    return Manifest(AdmissionCheck.resource, name, {"spec": spec})


def with_check(queue: Json, name: str, *, since: str | None) -> Json:
    """The patch that attaches a check to a ClusterQueue from the time `since`, or without one detaches it."""
    listed = since is not None
    before = queue.get("spec", {}).get("admissionChecksStrategy", {}).get("admissionChecks", [])
    others = [rule for rule in before if rule["name"] != name]
    if listed == (others != before):
        return {}
    after = [*others, {"name": name}] if listed else others
    strategy = {"admissionChecks": after} if after else None
    return {"metadata": {"annotations": {keys.DISPATCHING_SINCE: since}}, "spec": {"admissionChecksStrategy": strategy}}
