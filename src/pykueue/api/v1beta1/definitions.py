"""The CustomResourceDefinitions with v1beta1 in them. Pure."""

import copy
from collections.abc import Sequence

from pykueue.api.crds import custom_resource_definitions
from pykueue.api.fields import STORED_VERSION
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json
from pykueue.api.v1beta1.conversion import V1BETA1
from pykueue.api.v1beta1.schemas import CONVERTED, make_v1beta1

CONVERT_PATH = "/convert"


class StoredVersionError(Exception):
    """Replacing the CRDs would make stored objects unreadable. The message says what to do first."""


def definitions_replacing(
    existing: Sequence[Json], client_config: Json, *, serve_v1beta1: bool | None = None
) -> list[Json]:
    """Every CRD, for a cluster that has the `existing` ones. Unless told, v1beta1 is served where it already is."""
    existing = [crd for crd in existing if crd["spec"]["group"] == GROUP]
    if serve_v1beta1 is None:
        serve_v1beta1 = any(V1BETA1 in (*served_versions(crd), *stored_versions(crd)) for crd in existing)
    for crd in existing:
        _require_readable(crd, serve_v1beta1)
    if serve_v1beta1:
        return definitions_serving_v1beta1(client_config)
    definitions = custom_resource_definitions()
    had_it = {crd["metadata"]["name"] for crd in existing if V1BETA1 in listed_versions(crd)}
    for definition in definitions:
        if definition["metadata"]["name"] in had_it:
            definition["spec"]["versions"].append(_retired_version())
    return definitions


def definitions_serving_v1beta1(client_config: Json) -> list[Json]:
    """Every CRD. `client_config` tells the API server how to reach `CONVERT_PATH` on the webhook port."""
    definitions = custom_resource_definitions()
    for spec in (each["spec"] for each in definitions if each["spec"]["group"] == GROUP):
        kind = spec["names"]["kind"]
        spec["versions"].append(_old_version(kind, spec["versions"][0]))
        if kind in CONVERTED:
            webhook = {"clientConfig": copy.deepcopy(client_config), "conversionReviewVersions": ["v1"]}
            spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return definitions


def listed_versions(crd: Json) -> list[str]:
    return [version["name"] for version in crd["spec"]["versions"]]


def served_versions(crd: Json) -> list[str]:
    return [version["name"] for version in crd["spec"]["versions"] if version["served"]]


def stored_versions(crd: Json) -> list[str]:
    """Every version that an object may still be stored in."""
    return list(crd.get("status", {}).get("storedVersions") or ())


def conversion_route(crd: Json) -> Json:
    """The `clientConfig` of the conversion webhook. Empty if there is none."""
    return dict(crd["spec"].get("conversion", {}).get("webhook", {}).get("clientConfig", {}))


def _require_readable(crd: Json, serve_v1beta1: bool) -> None:
    holds = f"CustomResourceDefinition {crd['metadata']['name']} may hold objects stored as"
    for version in stored_versions(crd):
        if version == V1BETA1 and not serve_v1beta1:
            raise StoredVersionError(f"{holds} v1beta1; keep serving that version until `pykueue migrate` has run")
        if version not in ("v1", STORED_VERSION, V1BETA1):
            raise StoredVersionError(f"{holds} {version}; run `pykueue migrate` while Kueue still runs")


def _retired_version() -> Json:
    """An unserved entry for v1beta1. Server-side apply fails if `managedFields` name a version that the CRD lacks."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"name": V1BETA1, "served": False, "storage": False, "schema": {"openAPIV3Schema": anything}}


def _old_version(kind: str, current: Json) -> Json:
    version = copy.deepcopy(current)
    make_v1beta1(kind, version["schema"]["openAPIV3Schema"])
    version.pop("selectableFields", None)  # the API server refuses them if versions share them but not their schema
    for column in version.get("additionalPrinterColumns", ()):
        column["jsonPath"] = column["jsonPath"].replace(".cohortName", ".cohort")
    warning = f"{GROUP}/{V1BETA1} is deprecated; use {GROUP}/v1, to which `pykueue migrate` converts manifests"
    return version | {"name": V1BETA1, "storage": False, "deprecated": True, "deprecationWarning": warning}
