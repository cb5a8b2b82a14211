"""The CustomResourceDefinitions with v1beta1 in them. Pure."""

import copy

from pykueue.api.crds import custom_resource_definitions
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json
from pykueue.api.v1beta1.conversion import V1BETA1
from pykueue.api.v1beta1.schemas import CONVERTED, make_v1beta1

CONVERT_PATH = "/convert"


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


def _old_version(kind: str, current: Json) -> Json:
    version = copy.deepcopy(current)
    make_v1beta1(kind, version["schema"]["openAPIV3Schema"])
    for column in version["additionalPrinterColumns"]:
        column["jsonPath"] = column["jsonPath"].replace(".cohortName", ".cohort")
    warning = f"{GROUP}/{V1BETA1} is deprecated; use {GROUP}/v1, to which `pykueue migrate` converts manifests"
    return version | {"name": V1BETA1, "storage": False, "deprecated": True, "deprecationWarning": warning}
