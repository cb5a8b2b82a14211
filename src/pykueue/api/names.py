"""The names and labels of an installation's objects. The names are Kueue's, so only the labels tell whose they are."""

from typing import Any

DEFAULT_NAMESPACE = "kueue-system"

CONTROLLER = "kueue-controller-manager"
"""The Deployment and its ServiceAccount."""

SETTINGS = "kueue-manager-config"
"""The ConfigMap that holds the Configuration and the job kinds."""
DEFAULT_SETTINGS = f"{DEFAULT_NAMESPACE}/{SETTINGS}"
CONFIG_KEY = "controller_manager_config.yaml"
JOB_KINDS_KEY = "job_kinds.yaml"

HISTORY_SECRET = "pykueue-history"
"""The Secret whose `url` names a PostgreSQL database for past runs."""

OIDC_CLIENT_SECRET = "PYKUEUE_OIDC_CLIENT_SECRET"
"""The variable from which a shared dashboard reads it."""

NAME_LABEL = "app.kubernetes.io/name"
VERSION_LABEL = "app.kubernetes.io/version"
MANAGER_LABEL = "app.kubernetes.io/managed-by"
COMPONENT_LABEL = "app.kubernetes.io/component"
PYKUEUE = "pykueue"


def is_ours(obj: dict[str, Any]) -> bool:
    return bool(obj["metadata"].get("labels", {}).get(NAME_LABEL) == PYKUEUE)
