"""How an installation is recognised. Its objects keep Kueue's names, so only their labels tell whose they are."""

from pykueue.api.meta import Json, Resource

CONTROLLER = "kueue-controller-manager"
"""The Deployment and its ServiceAccount."""
DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments", namespaced=True)

SETTINGS = "kueue-manager-config"
CONFIG_KEY = "controller_manager_config.yaml"
JOB_KINDS_KEY = "job_kinds.yaml"

NAME_LABEL = "app.kubernetes.io/name"
VERSION_LABEL = "app.kubernetes.io/version"
MANAGER_LABEL = "app.kubernetes.io/managed-by"
PYKUEUE = "pykueue"


def is_ours(obj: Json) -> bool:
    return bool(obj["metadata"].get("labels", {}).get(NAME_LABEL) == PYKUEUE)
