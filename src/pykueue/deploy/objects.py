"""What every installed object has."""

from typing import Any

from pykueue.api import names
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.deploy.templating import NAMESPACE, at

LABELS = {
    names.NAME_LABEL: names.PYKUEUE,
    names.VERSION_LABEL: at(".Chart.AppVersion"),
    names.MANAGER_LABEL: at(".Release.Service"),
}
RBAC = "rbac.authorization.k8s.io"

READ = ("get", "list", "watch")


def manifest(
    api_version: str,
    kind: str,
    name: str,
    /,
    *,
    namespace: str = NAMESPACE,
    labels: Json | None = None,
    annotations: Json | None = None,
    **body: Any,
) -> Json:
    """An empty `namespace` is for a cluster-scoped kind."""
    metadata = {"name": name, "namespace": namespace, "labels": LABELS | (labels or {}), "annotations": annotations}
    present = {field: value for field, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": present, **body}


def adopted(obj: Json, annotations: Json | None = None) -> Json:
    """A cluster-scoped object that another package defines."""
    header = manifest(obj["apiVersion"], obj["kind"], obj["metadata"]["name"], namespace="", annotations=annotations)
    return header | {"spec": obj["spec"]}


def rule(group: Any, resources: Any, verbs: tuple[str, ...], *only: str) -> Json:
    """`resources` is a list, or a text of names between spaces."""
    listed = resources.split() if isinstance(resources, str) else resources
    named = {"resourceNames": list(only)} if only else {}
    return {"apiGroups": [group], "resources": listed, **named, "verbs": list(verbs)}


def role(name: str, rules: list[Any], *, namespace: str = "", **more: Any) -> Json:
    """A ClusterRole, or a Role if there is a `namespace`."""
    return manifest(
        f"{RBAC}/v1", "Role" if namespace else "ClusterRole", name, namespace=namespace, rules=rules, **more
    )


def aggregate(name: str, label: str) -> Json:
    """An aggregated ClusterRole. It names no `rules`, which are Kubernetes' to write."""
    selectors = {"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]}
    return manifest(f"{RBAC}/v1", "ClusterRole", name, namespace="", aggregationRule=selectors)


def binding(name: str, to: str, account: str, *, namespace: str = "", **more: Any) -> Json:
    """Gives one of our ServiceAccounts a ClusterRole, or a Role if there is a `namespace`."""
    kind = "Role" if namespace else "ClusterRole"
    return manifest(
        f"{RBAC}/v1",
        f"{kind}Binding",
        name,
        namespace=namespace,
        roleRef={"apiGroup": RBAC, "kind": kind, "name": to},
        subjects=[{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
        **more,
    )


def resource_of(obj: Json) -> Resource:
    """Every kind that we install has a regular plural."""
    group, _, version = obj["apiVersion"].rpartition("/")
    return Resource(group, version, obj["kind"], f"{obj['kind'].lower()}s", "namespace" in obj["metadata"])


def key_of(obj: Json) -> str:
    return Untyped.of(obj).metadata.key
