"""The CustomResourceDefinitions, generated from the wire types.

Both versions share one schema, so the API server converts between them alone and reading never depends on us.
"""

from typing import Any

from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig
from pykueue.api.fields import STORED_VERSION, Listing
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.schema import schema_of
from pykueue.api.topology import Topology
from pykueue.api.workload import Workload, WorkloadPriorityClass

VERSIONS = ("v1", STORED_VERSION)
KINDS: tuple[type[Object], ...] = (
    AdmissionCheck,
    ClusterQueue,
    Cohort,
    LocalQueue,
    MultiKueueCluster,
    MultiKueueConfig,
    ProvisioningRequestConfig,
    ResourceFlavor,
    Topology,
    Workload,
    WorkloadPriorityClass,
)
"""Those that Kueue has too."""
POLICY_KINDS: tuple[type[Object], ...] = (ClusterQueuePolicy, LocalQueuePolicy)


def custom_resource_definitions() -> list[Json]:
    return [_definition(kind) for kind in (*KINDS, *POLICY_KINDS)]


def _definition(kind: Any) -> Json:
    resource, version = kind.resource, _version(schema_of(kind), kind.listing)
    names = VERSIONS if kind in KINDS else (resource.version,)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{resource.group}"},
        "spec": {
            "group": resource.group,
            "names": {
                "kind": resource.kind,
                "listKind": f"{resource.kind}List",
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                "shortNames": list(kind.listing.short_names),
            },
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "conversion": {"strategy": "None"},
            "versions": [{"name": name, "storage": name == resource.version, **version} for name in names],
        },
    }


def _version(schema: Json, listing: Listing) -> Json:
    schema["properties"] |= {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    return {
        "served": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}} if "status" in schema["properties"] else {},
        "selectableFields": [{"jsonPath": path} for path in listing.selectable],
        "additionalPrinterColumns": [
            {"name": column.name, "jsonPath": column.path, "type": column.type, "priority": int(column.wide)}
            for column in listing.columns
        ],
    }
