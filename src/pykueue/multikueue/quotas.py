"""The quota of a manager's ClusterQueue, as the sum of its workers' quotas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.multikueue import MultiKueueConfig
from pykueue.api.queues import ClusterQueue, LocalQueue, ResourceGroup, ResourceQuota

CONDITION = "MultiKueueManagerQuotaAutomation"


class Automation(NamedTuple):
    """The reason and message of a ClusterQueue's condition, and its resource groups if they must change."""

    reason: str
    message: str
    groups: tuple[ResourceGroup, ...] = ()

    @property
    def works(self) -> bool:
        return self.reason == "QuotaAutomated"


def unsupported(why: str) -> Automation:
    return Automation("UnsupportedConfiguration", f"Its quota is left as it is: {why}")


def why_manual(queue: ClusterQueue, config: MultiKueueConfig | None) -> Automation | None:
    """Why the workers' quotas need not be looked at, if so."""
    if config is None:
        return unsupported("its MultiKueue check names no MultiKueueConfig that exists")
    if config.spec.quota_management != "Automated":
        return Automation("NotRequested", f"The quotaManagement of MultiKueueConfig {config.metadata.name} is Manual")
    if [len(group.flavors) for group in queue.spec.resource_groups] != [1]:
        return unsupported("it must have exactly one resource group, with one flavor")
    return None


def automate(queue: ClusterQueue, on_workers: Iterable[ClusterQueue]) -> Automation:
    """Give each resource of a queue with one flavor the workers' total, with no borrowing or lending limit."""
    [group], total = queue.spec.resource_groups, nominal_quota(on_workers)
    if uncovered := sorted(total.keys() - set(group.covered_resources)):
        return unsupported(f"the workers also have quota for {', '.join(uncovered)}; add that to coveredResources")
    [flavor], done = group.flavors, Automation("QuotaAutomated", "Its quota is that of the connected workers together")
    if nominal_quota([queue]) == total and all(
        each == ResourceQuota(each.name, each.nominal_quota) for each in flavor.resources
    ):
        return done
    quotas = (ResourceQuota(name, quantity.format_clamped(name, total[name])) for name in group.covered_resources)
    return done._replace(groups=(replace(group, flavors=(replace(flavor, resources=tuple(quotas)),)),))


def behind(
    local_queues: Iterable[str],
    local_queue: Callable[[str], LocalQueue | None],
    cluster_queue: Callable[[str], ClusterQueue | None],
) -> Iterator[ClusterQueue]:
    """The distinct ClusterQueues that one worker has behind the LocalQueues with these keys."""
    names = {found.spec.cluster_queue for found in map(local_queue, local_queues) if found}
    return filter(None, map(cluster_queue, names))


def nominal_quota(queues: Iterable[ClusterQueue]) -> Counter[str]:
    """The total of each resource, over all flavors."""
    total: Counter[str] = Counter()
    for flavor in (flavor for queue in queues for group in queue.spec.resource_groups for flavor in group.flavors):
        for each in flavor.resources:
            amount = quantity.to_amount(each.name, quantity.parse(each.nominal_quota))
            total[each.name] = min(total[each.name] + amount, quantity.MAX_AMOUNT)
    return total
