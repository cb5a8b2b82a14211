"""Whether a Budget covers a waiting Workload, and on which flavors."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from pykueue.api.budgets import as_hours
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.quantity import units
from pykueue.api.reasons import WaitReason
from pykueue.scheduler.assignment.flavors import mismatch
from pykueue.scheduler.budgets.account import ROUNDING, BudgetAccount
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.limits import time_left
from pykueue.scheduler.records import Pending, PodSet


class NotCovered(NamedTuple):
    """A Budget has too little left."""

    budget: str
    resource: str
    rate: float
    """What the Workload would spend in each second, on its cheapest flavor."""
    seconds: float
    """What remains of its time limit."""
    limit: float
    renewal: str

    @property
    def cost(self) -> float:
        return self.rate * self.seconds

    @property
    def reason(self) -> WaitReason:
        is_too_big = self.seconds < math.inf and self.cost > self.limit + ROUNDING
        return WaitReason.EXCEEDS_BUDGET if is_too_big else WaitReason.HELD_BY_BUDGET

    def describe(self) -> str:
        name = f"Budget {self.budget}"
        if self.seconds == math.inf:
            return f"the {self.resource} hours of {name} are spent, or promised to running jobs; {self.renewal}"
        needs = f"its time limit takes {as_hours(self.cost)} {self.resource} hours"
        if self.reason is WaitReason.EXCEEDS_BUDGET:
            return f"{needs}, and {name} has {as_hours(self.limit)} in all; {self.renewal}"
        return f"{needs}, more than {name} has left; {self.renewal}"


class Cover(NamedTuple):
    """What a Budget allows a Workload. That holds while `available` is at least `least`, and below `enough`."""

    least: float
    enough: float
    barred: tuple[str, ...] = ()
    """The flavors that are too dear."""
    hold: NotCovered | None = None


def cover_of(
    account: BudgetAccount, workload: Pending, queue: ClusterQueueState, flavors: Mapping[str, ResourceFlavorSpec]
) -> Cover | None:
    """None if the Workload would spend nothing."""
    resource, seconds = account.spec.resource, time_left(workload, queue.limits.of(workload))
    if (group := queue.group_of.get(resource)) is None:
        return None
    weights = {each.name: account.weights.get(each.name, 1) for each in group.flavors}
    rates = _rates(workload, resource, weights, flavors if account.weights else {})
    if replaced := account.spenders.get(workload.shape.replaces):  # it needs cover only for what it adds
        rates = {weight: max(0, rate - replaced.rate) for weight, rate in rates.items()}
        seconds = min(seconds, replaced.ends_by - account.at) if replaced.awaited is None else seconds
    if not any(rates.values()):
        return None
    enough = math.inf
    for weight in sorted(rates, reverse=True):
        least = _least(rates[weight], seconds)
        if least <= account.available:
            barred = tuple(name for name in weights if weights[name] > weight) if enough < math.inf else ()
            return Cover(least, enough, barred)
        enough = least
    renewal = account.spec.renewal(account.renews_at)
    hold = NotCovered(account.name, resource, min(rates.values()), seconds, account.limit, renewal)
    return Cover(-math.inf, enough, hold=hold)


def _least(rate: float, seconds: float) -> float:
    """What must be available for a Workload to start. Without a time limit, that is anything at all."""
    if not rate:
        return -math.inf
    return rate * seconds - ROUNDING if seconds < math.inf else 2 * ROUNDING


def _rates(
    workload: Pending, resource: str, weights: Mapping[str, float], flavors: Mapping[str, ResourceFlavorSpec]
) -> dict[float, float]:
    """For each weight, the most that the Workload spends in a second if it takes no flavor that weighs more."""

    def usable(pod_set: PodSet) -> set[float]:
        names = (name for name in weights if name in (pod_set.flavors or weights))
        return {weights[name] for name in names if name not in flavors or not mismatch(pod_set.pod, flavors[name])}

    def amount_of(pod_set: PodSet) -> int:
        return pod_set.count if resource == "pods" else pod_set.amounts(pod_set.count).get(resource, 0)

    needs = [(units(resource, amount), usable(each)) for each in workload.shape.pod_sets if (amount := amount_of(each))]
    return {
        most: sum(amount * max(each for each in own if each <= most) for amount, own in needs)
        for most in {weight for _, own in needs for weight in own}
        if all(own and min(own) <= most for _, own in needs)
    }
