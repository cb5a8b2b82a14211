"""One cohort tree: the unit of scheduling. Trees share no quota, so each has its cycles to itself."""

from __future__ import annotations

from collections import Counter, defaultdict

from pykueue.scheduler.calendar import Calendar
from pykueue.scheduler.nodes import Node, Queue
from pykueue.scheduler.quota import Account, Limits
from pykueue.scheduler.records import FlavorResource, Reserved, Usage

Eviction = tuple[str, tuple[FlavorResource, ...]]


def eviction_of(victim: Reserved) -> Eviction:
    """Who is evicted, and from which pairs."""
    return victim.uid, tuple(sorted(victim.usage))


class Tree:
    def __init__(self, nodes: list[Node], fault: str = "") -> None:
        """Work out every account of `nodes`, which are linked already and list parents before their children."""
        self.root = nodes[0]
        self.queues = [node for node in nodes if isinstance(node, Queue)]
        self.backfilling = [queue for queue in self.queues if queue.policy.backfill]
        self.calendar = Calendar()
        self.fault = fault
        """Why nothing can be admitted here, if so."""
        self.cycles = 0
        self.wake_by: float | None = None
        """Set while parked Workloads are owed another try: the latest time for it."""
        self.has_lost_a_victim = False
        """Whether an evicted Workload has been released since the last wake-up."""
        self.evictions: defaultdict[str, set[Eviction]] = defaultdict(set)
        """Each preemptor's victims since the last outside change. None is repeated, so evictions cannot loop."""
        self.outrun: dict[str, tuple[Queue, Usage]] = {}
        """Heads that lost a flavor or nodes with room to an earlier turn, and may be parked for it."""
        self.fruitless: set[object] = set()
        """Where the heads stood in each cycle since the last one that changed something."""

        for node in reversed(nodes):
            _open_accounts(node)
        declared = {node: dict(node.accounts) for node in nodes}
        for node in nodes:
            if node.parent is not None:
                for pair, account in declared[node].items():
                    account.attach(node.parent.accounts[pair])
        self.root.share_terms = []
        for node in nodes:
            if node.children:
                _set_share_terms(node, declared[self.root], declared)
        for queue in self.queues:
            queue.tree = self
            queue.revision += 1
            for workload in queue.running.values():
                queue.book(workload.usage)

    @property
    def awaits_victims(self) -> bool:
        """Victims that stop within moments of each other come back together, so it does not matter which is first."""
        return self.has_lost_a_victim and any(queue.leaving for queue in self.queues)

    @property
    def is_current(self) -> bool:
        """False once an edit has replaced it."""
        return bool(self.queues) and self.queues[0].tree is self


def _open_accounts(node: Node) -> None:
    lent: Counter[FlavorResource] = Counter()
    for child in node.children:
        for pair, account in child.accounts.items():
            lent[pair] += account.quota - account.keep
    node.height = max((child.height + 1 for child in node.children), default=0)
    node.accounts = {
        pair: Account(node.limits.get(pair, Limits()), lent[pair], node.height) for pair in (*node.limits, *lent)
    }


def _set_share_terms(
    parent: Node, pairs: dict[FlavorResource, Account], declared: dict[Node, dict[FlavorResource, Account]]
) -> None:
    lendable: Counter[str] = Counter()
    for pair in pairs:
        lendable[pair.resource] += parent.account(pair).most
    for child in parent.children:
        accounts = defaultdict(list)
        for pair, account in declared[child].items():
            accounts[pair.resource].append(account)
        child.share_terms = [(each, lendable[resource]) for resource, each in accounts.items() if lendable[resource]]
