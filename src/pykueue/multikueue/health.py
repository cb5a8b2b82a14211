"""Whether a MultiKueue AdmissionCheck can dispatch, and if not, which worker or object is at fault."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from pykueue.api import conditions, keys
from pykueue.api.checks import AdmissionCheck
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.queues import ClusterQueue
from pykueue.queueing.registry import MULTIKUEUE_CONTROLLER

_CONFIG = MultiKueueConfig.resource


def config_name(check: AdmissionCheck) -> str:
    """The name of the check's MultiKueueConfig, or "" if its parameters name something else."""
    named = check.spec.parameters
    return named.name if named and (named.api_group, named.kind) == (_CONFIG.group, _CONFIG.kind) else ""


def health_of(
    check: AdmissionCheck,
    config_named: Callable[[str], MultiKueueConfig | None],
    cluster_named: Callable[[str], MultiKueueCluster | None],
) -> tuple[bool, str, str]:
    """The status, reason and message of the check's Active condition."""
    if not (name := config_name(check)):
        return False, "BadConfig", f"It names no {_CONFIG.kind}; set spec.parameters to one, in group {_CONFIG.group}"
    if (config := config_named(name)) is None:
        return False, "BadConfig", f"{_CONFIG.kind} {name} does not exist; create it with `pykueue cluster join`"
    faults = [f"{name}: {fault}" for name in config.spec.clusters if (fault := _fault_of(cluster_named(name)))]
    if not faults:
        return True, "Active", "Every worker cluster is connected"
    if len(faults) < len(config.spec.clusters):
        return True, "SomeActiveClusters", ". ".join(["Some worker clusters cannot be used", *faults])
    return False, "NoUsableClusters", ". ".join(["No worker cluster can be used", *faults])


def _fault_of(cluster: MultiKueueCluster | None) -> str:
    if cluster is None:
        return "Its MultiKueueCluster does not exist; create it with `pykueue cluster join`"
    active = conditions.find(cluster.status.conditions, "Active")
    if active is None:
        return "The manager is connecting to it"
    return "" if active.status == "True" else active.message or active.reason


def dispatching_since(queue: ClusterQueue | None, check: AdmissionCheck) -> float:
    """When the queue began to send jobs to workers: as its annotation says, and no sooner than its check was made."""
    created = check.metadata.creation_timestamp
    since = created.timestamp() if created else 0.0
    with suppress(ValueError):
        stated = queue.metadata.annotations.get(keys.DISPATCHING_SINCE, "") if queue else ""
        since = max(since, datetime.fromisoformat(stated).timestamp())
    return since


def dispatches(check: AdmissionCheck | None) -> bool:
    """Whether the check is MultiKueue's."""
    return check is not None and check.spec.controller_name == MULTIKUEUE_CONTROLLER
