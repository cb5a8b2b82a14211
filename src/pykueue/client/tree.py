"""The tree of cohorts and queues as their status shows it: the figures of `top`, the SDK and the dashboard. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from pykueue.api import quantity
from pykueue.api.conditions import find
from pykueue.api.policies import ClusterQueuePolicy, QuotaInForce
from pykueue.api.queues import ClusterQueue, Cohort, FlavorUsage, LocalQueue, ResourceGroup

if TYPE_CHECKING:
    from pykueue.scheduler import Account

_Pair = tuple[str, str]  # flavor and resource


@dataclass(slots=True)
class Quota:
    """One resource of one flavor, in millicores for `cpu` and whole units otherwise. A cohort sums its subtree."""

    flavor: str
    resource: str
    nominal: int = 0
    used: int = 0  # reserved, whether or not the admission checks have passed
    borrowed: int = 0
    lent: int = 0  # nobody borrows from anyone in particular, so lenders share the loans by what they offer
    borrowing_limit: int | None = None
    lending_limit: int | None = None
    over: int = 0  # in use, but neither its own nor lent by anybody: quota was lowered under running work
    own: int = 0  # the part of `nominal` that is in the node's own spec
    own_lent: int = 0  # the part of a cohort's `own` that covers what its members borrow


@dataclass(slots=True)
class QueueNode:
    """A cohort with its members, a ClusterQueue with its LocalQueues, or a LocalQueue, which has only usage."""

    kind: Literal["Cohort", "ClusterQueue", "LocalQueue"]
    name: str
    namespace: str = ""
    listed: bool = True  # false if it is only named by others: it has no object, or none that the caller may read
    problem: str = ""  # why it admits nothing
    pending: int = 0  # in line, as the status and the metric count them
    reserving: int = 0
    admitted: int = 0
    weighted_share: int | None = None
    quotas: list[Quota] = field(default_factory=list)
    children: list[QueueNode] = field(default_factory=list)
    unreadable: str = ""  # a kind that the caller may not list, without which a cohort's figures are incomplete
    blocked: int = 0  # waiting too, but in no line: for another job, say, or in a stopped LocalQueue

    def walk(self) -> Iterator[QueueNode]:
        """This node and all below it, each before its children."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)


def queue_tree(
    cluster_queues: Iterable[ClusterQueue],
    cohorts: Iterable[Cohort] = (),
    local_queues: Iterable[LocalQueue] = (),
    policies: Iterable[ClusterQueuePolicy] = (),
    *,
    waiting: Mapping[str, int] = {},
    blocked: Mapping[str, int] = {},
    unreadable: Collection[str] = (),
) -> list[QueueNode]:
    """The roots. Among siblings cohorts come first, and then the order is by name.

    `blocked` counts, by the key of their LocalQueue, the Workloads that wait in no line. The status of an inactive
    LocalQueue may leave out any of its Workloads, so there they follow from `waiting`, which counts all that wait.
    `unreadable` names the kinds that the caller may not list.
    """
    queue_nodes, cohort_nodes = _Nodes("ClusterQueue"), _Nodes("Cohort")
    in_force = {policy.metadata.name: policy.status.quotas for policy in policies}
    parents: dict[str, str] = {}
    for cohort in cohorts:
        cohort_nodes[cohort.metadata.name] = _cohort_node(cohort)
        if cohort.spec.parent_name:
            parents[cohort.metadata.name] = cohort.spec.parent_name
    for cycle in _cycles(parents):
        for name in cycle:
            cohort_nodes[name].problem = f"Its parent {parents[name]} leads back to it; change a parentName"
        del parents[cycle[0]]
    for name, parent in parents.items():
        cohort_nodes[parent].children.append(cohort_nodes[name])
    members = set()
    for queue in cluster_queues:
        node = queue_nodes[queue.metadata.name] = _queue_node(queue, in_force.get(queue.metadata.name, ()))
        if queue.spec.cohort_name:
            cohort_nodes[queue.spec.cohort_name].children.append(node)
            members.add(node.name)
    for local in local_queues:
        queue_nodes[local.spec.cluster_queue].children.append(node := _queue_node(local))
        key = local.metadata.key
        node.blocked = max(0, waiting[key] - node.pending) if node.problem and key in waiting else blocked.get(key, 0)
    for node in cohort_nodes.values():
        node.unreadable = next((kind for kind in ("ClusterQueue", "Cohort") if kind in unreadable), "")
    roots = [node for name, node in cohort_nodes.items() if name not in parents]
    roots += (node for name, node in queue_nodes.items() if name not in members)
    for root in roots:
        _add_up(root)
    return sorted(roots, key=_order)


class _Nodes(dict[str, QueueNode]):
    def __init__(self, kind: Literal["Cohort", "ClusterQueue"]) -> None:
        self._kind = kind

    def __missing__(self, name: str) -> QueueNode:
        return self.setdefault(name, QueueNode(self._kind, name, listed=False))


def _order(node: QueueNode) -> tuple[bool, str, str]:
    return node.kind != "Cohort", node.namespace, node.name


def _cycles(parents: dict[str, str]) -> list[list[str]]:
    """The cohorts of each cycle."""
    seen: set[str] = set()
    cycles = []
    for name in sorted(parents):
        path = []
        while name in parents and name not in seen:
            seen.add(name)
            path.append(name)
            name = parents[name]
        if name in path:
            cycles.append(path[path.index(name) :])
    return cycles


def _cohort_node(cohort: Cohort) -> QueueNode:
    share = cohort.status.fair_sharing
    quotas = _quotas(cohort.spec.resource_groups)
    return QueueNode(
        "Cohort", cohort.metadata.name, weighted_share=share.weighted_share if share else None, quotas=quotas
    )


def _queue_node(queue: ClusterQueue | LocalQueue, in_force: Iterable[QuotaInForce] = ()) -> QueueNode:
    status, active = queue.status, find(queue.status.conditions, "Active")
    problem = "No controller has seen it yet" if active is None else "" if active.status == "True" else active.message
    groups = queue.spec.resource_groups if isinstance(queue, ClusterQueue) else ()
    return QueueNode(
        "ClusterQueue" if isinstance(queue, ClusterQueue) else "LocalQueue",
        queue.metadata.name,
        queue.metadata.namespace,
        problem=problem,
        pending=status.pending_workloads or 0,
        reserving=status.reserving_workloads or 0,
        admitted=status.admitted_workloads or 0,
        weighted_share=status.fair_sharing.weighted_share if status.fair_sharing else None,
        quotas=_quotas(groups, status.flavors_reservation, in_force),
    )


def _quotas(
    groups: Iterable[ResourceGroup], reservation: Iterable[FlavorUsage] = (), in_force: Iterable[QuotaInForce] = ()
) -> list[Quota]:
    overrides = {(each.flavor, each.resource): each for each in in_force}
    quotas: dict[_Pair, Quota] = {}
    for flavor in (flavor for group in groups for flavor in group.flavors):
        for declared in flavor.resources:
            name = declared.name
            given = overrides.get((flavor.name, name), declared)
            quotas[flavor.name, name] = Quota(
                flavor.name,
                name,
                nominal := _amount(name, given.nominal_quota),
                borrowing_limit=None if given.borrowing_limit is None else _amount(name, given.borrowing_limit),
                lending_limit=None if given.lending_limit is None else _amount(name, given.lending_limit),
                own=nominal,
            )
    for usage in reservation:
        for held in usage.resources:
            quota = quotas.setdefault((usage.name, held.name), Quota(usage.name, held.name))
            quota.used = _amount(held.name, held.total or 0)
    return list(quotas.values())


def _amount(resource: str, text: quantity.Quantity) -> int:
    try:
        return quantity.to_amount(resource, quantity.parse(text))
    except quantity.QuantityError:  # longer than we read, which Kueue's CRDs allow
        return 0


def _add_up(root: QueueNode) -> None:
    """Sum counts and quotas into each cohort, and fill in what every node borrows and lends."""
    from pykueue.scheduler import UNLIMITED, Account, Limits  # here, so that importing the SDK stays quick

    accounts: dict[int, Account] = {}  # by the id of the Quota
    own_usage, cohorts = [], []
    for node in reversed([node for node in root.walk() if node.kind != "LocalQueue"]):
        node.children.sort(key=_order)
        below = _add_children(node)
        for quota in node.quotas:
            members = [(each, accounts[id(each)]) for each in below[quota.flavor, quota.resource]]
            limits = Limits(quota.nominal, lending=UNLIMITED if quota.lending_limit is None else quota.lending_limit)
            account = accounts[id(quota)] = Account(limits, sum(each.quota - each.guaranteed for _, each in members), 0)
            own_usage.append((account, quota.used))
            cohorts += [(quota, members)] if node.kind == "Cohort" else []
            for member, its_account in members:
                its_account.attach(account)
                quota.nominal += member.nominal
                quota.used += member.used
    for account, used in own_usage:
        account.add(used)
    for quota, members in reversed(cohorts):
        _share_loans(quota, members, lenders_known=not root.unreadable)
    for quota in root.quotas if root.kind == "ClusterQueue" and root.listed else ():
        quota.over = max(0, quota.used - quota.nominal)


def _add_children(node: QueueNode) -> dict[_Pair, list[Quota]]:
    """Give a node without a status its children's counts and pairs. Returns the member quotas of each pair."""
    below: dict[_Pair, list[Quota]] = defaultdict(list)
    node.blocked = sum(child.blocked for child in node.children)
    for child in node.children if node.kind == "Cohort" or not node.listed else ():
        node.pending += child.pending
        node.reserving += child.reserving
        node.admitted += child.admitted
        for quota in child.quotas if node.kind == "Cohort" else ():
            below[quota.flavor, quota.resource].append(quota)
    own = {(quota.flavor, quota.resource) for quota in node.quotas}
    node.quotas += [Quota(*pair) for pair in below if pair not in own]
    return below


def _share_loans(cohort: Quota, members: list[tuple[Quota, Account]], *, lenders_known: bool) -> None:
    """Fill in what a cohort's members borrow and lend. Its own quota is lent before theirs."""
    wants = [max(0, account.used - account.quota) for _, account in members]
    offers = [max(0, account.quota - max(account.used, account.guaranteed)) for _, account in members]
    needed = sum(wants) + cohort.lent - cohort.borrowed if lenders_known else 0
    cohort.own_lent = min(cohort.own, max(0, needed))
    loans = min(sum(offers), max(0, needed - cohort.own))
    uncovered = max(0, needed - cohort.own - loans)
    shares = zip(members, wants, _apportioned(loans, offers), _apportioned(uncovered, wants), strict=True)
    for (quota, _), want, lent, over in shares:
        quota.borrowed, quota.lent, quota.over = want - over, lent, over
    cohort.over = uncovered


def _apportioned(total: int, weights: Sequence[int]) -> list[int]:
    """Whole shares of `total` in proportion to `weights`. What rounding leaves goes to the largest remainders."""
    if not total:
        return [0] * len(weights)
    whole = sum(weights)
    shares = [total * weight // whole for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda each: -(total * weights[each] % whole))
    for each in by_remainder[: total - sum(shares)]:
        shares[each] += 1
    return shares
