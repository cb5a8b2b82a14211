"""The manifests of queues and flavors. Pure. Each is a plain dict, to add to before it is sent."""

from collections.abc import Iterable, Mapping

from pykueue.api import quantity
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Resource
from pykueue.api.queues import ClusterQueue, LocalQueue, QueueingStrategy, ReclaimWithinCohort, WithinClusterQueue
from pykueue.client.objects import BadArgument
from pykueue.client.options import Amounts

Quotas = Mapping[str, Amounts]  # by flavor

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def cluster_queue(
    name: str,
    nominal_quota: Quotas | None = None,
    *,
    borrowing_limit: Quotas | None = None,
    lending_limit: Quotas | None = None,
    cohort: str = "",
    queueing_strategy: QueueingStrategy | None = None,
    namespace_selector: Mapping[str, str] | None = None,
    reclaim_within_cohort: ReclaimWithinCohort | None = None,
    within_cluster_queue: WithinClusterQueue | None = None,
) -> Json:
    """A ClusterQueue. Quotas are `{flavor: {resource: quantity}}`. Without a selector, every namespace may use it."""
    figures = {"nominalQuota": nominal_quota, "borrowingLimit": borrowing_limit, "lendingLimit": lending_limit}
    spec = _given(
        cohortName=cohort,
        queueingStrategy=queueing_strategy,
        preemption=_given(reclaimWithinCohort=reclaim_within_cohort, withinClusterQueue=within_cluster_queue),
        resourceGroups=_resource_groups(figures),
    )
    spec["namespaceSelector"] = _given(matchLabels=dict(namespace_selector or {}))
    return _manifest(ClusterQueue.resource, {"name": name}, spec)


def local_queue(name: str, cluster_queue: str) -> Json:
    """A LocalQueue that leads to a ClusterQueue."""
    return _manifest(LocalQueue.resource, {"name": name}, {"clusterQueue": cluster_queue})


def resource_flavor(
    name: str,
    *,
    node_labels: Mapping[str, str] | None = None,
    node_taints: Iterable[str] = (),
    tolerations: Iterable[str] = (),
) -> Json:
    """A ResourceFlavor. A taint is `KEY[=VALUE]:EFFECT`. A toleration is `KEY[=VALUE][:EFFECT]` or `:EFFECT`."""
    spec = _given(
        nodeLabels=dict(node_labels or {}),
        nodeTaints=[_taint(text) for text in node_taints],
        tolerations=[_toleration(text) for text in tolerations],
    )
    return _manifest(ResourceFlavor.resource, {"name": name}, spec)


def _manifest(resource: Resource, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def checked_quantity(amount: str | int | float, what: str) -> str:
    try:
        if quantity.parse(str(amount)) < 0:
            raise BadArgument(f"{what}: {amount} is negative; give 0 or more")
    except quantity.QuantityError as error:
        raise BadArgument(f"{what}: {error}") from None
    return str(amount)


def _resource_groups(figures: Mapping[str, Quotas | None]) -> list[Json]:
    """The resource groups, one for each set of resources. A limit without a nominal quota gets one of 0."""
    flavors: dict[str, dict[str, Json]] = {}
    for field, quotas in figures.items():
        for flavor, amounts in (quotas or {}).items():
            for resource, amount in amounts.items():
                quota = flavors.setdefault(flavor, {}).setdefault(resource, {"name": resource, "nominalQuota": "0"})
                quota[field] = checked_quantity(amount, f"{field} of {resource} in flavor {flavor}")
    groups: dict[frozenset[str], Json] = {}
    for flavor, resources in flavors.items():
        covered = frozenset(resources)
        for other, group in groups.items():
            if other != covered and (shared := other & covered):
                both = f"flavors {group['flavors'][0]['name']} and {flavor}"
                raise BadArgument(
                    f"{both} share {min(shared)} but not {min(other ^ covered)}; give them the same resources"
                )
        group = groups.setdefault(covered, {"coveredResources": list(resources), "flavors": []})
        group["flavors"].append({"name": flavor, "resources": [resources[name] for name in group["coveredResources"]]})
    return list(groups.values())


def _taint(text: str) -> Json:
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    if not key or "=" in value or effect not in _EFFECTS:
        raise BadArgument(f"{text!r} is not a taint; write KEY[=VALUE]:EFFECT, with one of {', '.join(_EFFECTS)}")
    return _given(key=key, value=value, effect=effect)


def _toleration(text: str) -> Json:
    pair, colon, effect = text.partition(":")
    key, _, value = pair.partition("=")
    if not (key or (effect and not pair)) or "=" in value or (colon and effect not in _EFFECTS):
        forms = f"KEY[=VALUE][:EFFECT] or :EFFECT, with one of {', '.join(_EFFECTS)}"
        raise BadArgument(f"{text!r} is not a toleration; write {forms}")
    return _given(key=key, operator="Equal" if value else "Exists", value=value, effect=effect)
