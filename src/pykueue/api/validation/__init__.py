"""What the webhooks refuse beyond the CRDs' schemas and rules, as pure functions that report every violation at once.

Each takes the new object and, on an update, the old one. What an update leaves alone is not judged again, so an object
that got in while the webhooks were away can still be labelled, finished and deleted.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from pykueue.api.features import Features
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Object
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.validation.common import Violation, is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name
from pykueue.api.validation.queues import validate_cluster_queue, validate_cohort, validate_resource_flavor
from pykueue.api.validation.workload import validate_gates, validate_workload
from pykueue.api.workload import Workload

VALIDATED: dict[type[Object], Callable[[Any, Any], list[Violation]]] = {
    ClusterQueue: validate_cluster_queue,
    Cohort: validate_cohort,
    ResourceFlavor: validate_resource_flavor,
    Workload: validate_workload,
}
"""The validation of each kind that has one, under the default features."""


def validators(features: Features) -> dict[type[Object], Callable[[Any, Any], list[Violation]]]:
    return VALIDATED | {
        ClusterQueue: partial(validate_cluster_queue, features=features),
        Workload: partial(validate_workload, features=features),
    }


__all__ = [
    "VALIDATED",
    "Violation",
    "is_dns_label",
    "is_dns_subdomain",
    "is_label_value",
    "is_qualified_name",
    "validate_cluster_queue",
    "validate_cohort",
    "validate_gates",
    "validate_resource_flavor",
    "validate_workload",
    "validators",
]
