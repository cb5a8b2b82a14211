"""Quota beside what the nodes have: the totals that a share is taken from, and the warning where quota exceeds them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from pykueue.api import quantity
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.policies import ClusterQueuePolicy, ClusterQueuePolicySpec, NodeTotal
from pykueue.api.queues import ClusterQueue, Cohort, checks_of
from pykueue.scheduler import NodeInfo


def allocatable(flavor: ResourceFlavor, nodes: Iterable[NodeInfo]) -> Counter[str]:
    """What the nodes with a flavor's labels can allocate together, without those that are cordoned or not ready."""
    total: Counter[str] = Counter()
    for node in nodes:
        if node.ready and not node.cordoned and flavor.spec.node_labels.items() <= node.labels.items():
            total.update(node.allocatable)
    return total


def follows_nodes(policy: ClusterQueuePolicySpec) -> bool:
    return any(each.percent_of_nodes is not None for each in policy.quotas)


def node_totals(
    policy: ClusterQueuePolicySpec, flavors: Iterable[ResourceFlavor], nodes: Collection[NodeInfo]
) -> tuple[NodeTotal, ...]:
    """The total for each flavor and resource of which a policy takes a share. A missing flavor has no nodes."""
    shared = sorted({(each.flavor, each.resource) for each in policy.quotas if each.percent_of_nodes is not None})
    names = {flavor for flavor, _ in shared}
    totals = {each.metadata.name: allocatable(each, nodes) for each in flavors if each.metadata.name in names}
    return tuple(
        NodeTotal(flavor, resource, quantity.format_clamped(resource, totals.get(flavor, Counter())[resource]))
        for flavor, resource in shared
    )


class ExcessQuota(NamedTuple):
    """The quota of all ClusterQueues and Cohorts for one resource of one flavor, which is more than its nodes have."""

    flavor: str
    resource: str
    quota: int
    allocatable: int

    def __str__(self) -> str:
        quota, there = (quantity.format_clamped(self.resource, each) for each in (self.quota, self.allocatable))
        return f"Flavor {self.flavor} has quota for {quota} {self.resource}, but its ready nodes have {there}"


def excess_quota(
    cluster_queues: Iterable[ClusterQueue],
    cohorts: Iterable[Cohort],
    policies: Iterable[ClusterQueuePolicy],
    flavors: Iterable[ResourceFlavor],
    nodes: Collection[NodeInfo],
) -> list[ExcessQuota]:
    """Where the quota in force exceeds what the ready nodes have, so that admitted jobs may find no node.

    Left out are queues with admission checks, which may add nodes or send jobs elsewhere, and resources that are not
    counted on nodes. A cluster without any nodes is not judged.
    """
    in_force = {
        (policy.metadata.name, each.flavor, each.resource): each.nominal_quota
        for policy in policies
        for each in policy.status.quotas
    }
    quotas: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for queue in (each for each in cluster_queues if not checks_of(each.spec)):
        _add(quotas, queue, in_force)
    for cohort in cohorts:
        _add(quotas, cohort, {})
    on_nodes = {resource for node in nodes for resource in node.allocatable}
    found = []
    for flavor in sorted(flavors, key=lambda each: each.metadata.name) if nodes else ():
        name, there = flavor.metadata.name, allocatable(flavor, nodes)
        for resource, quota in sorted(quotas[name].items()):
            if quota > there[resource] and (resource in on_nodes or resource.endswith("/gpu")):
                found.append(ExcessQuota(name, resource, quota, there[resource]))
    return found


def _add(
    quotas: Mapping[str, Counter[str]],
    owner: ClusterQueue | Cohort,
    in_force: Mapping[tuple[str, str, str], quantity.Quantity],
) -> None:
    for flavor in (flavor for group in owner.spec.resource_groups for flavor in group.flavors):
        for each in flavor.resources:
            nominal = in_force.get((owner.metadata.name, flavor.name, each.name), each.nominal_quota)
            quotas[flavor.name][each.name] += quantity.to_amount(each.name, quantity.parse(nominal))
