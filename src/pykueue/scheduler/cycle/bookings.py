"""What the turns of one cycle have booked, and the views of the accounts that follow from it."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from pykueue.scheduler.journal import Journal, trial
from pykueue.scheduler.placement import Placed
from pykueue.scheduler.preemption import Victim, take_out
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.quota import Account, QuotaNode, Usage
from pykueue.scheduler.topology import NodeUsage


class _View:
    """Other figures for the usage of a tree's accounts. They are put in place for one ClusterQueue at a time."""

    def __init__(self) -> None:
        self._used: dict[Account, int] = {}

    def pin(self, queue: QuotaNode) -> None:
        """Keep this view of a ClusterQueue and its cohorts as it is, whatever is booked there next."""
        for node in queue.path():
            for account in node.accounts.values():
                self._used.setdefault(account, account.used)

    @contextmanager
    def of(self, queue: QuotaNode) -> Iterator[None]:
        accounts = [account for node in queue.path() for account in node.accounts.values()]
        self._swap(accounts)
        try:
            yield
        finally:
            self._swap(accounts)

    def book(self, queue: QuotaNode, usage: Usage, sign: int = 1) -> None:
        with self.of(queue):
            queue.book(usage, sign)

    def _swap(self, accounts: list[Account]) -> None:
        for account in accounts:
            account.used, self._used[account] = self._used.get(account, account.used), account.used


class Bookings:
    """The quota and nodes that the turns so far have taken or wait for, and their victims. `journal` undoes it all.

    The accounts show the quota as it will be, without the victims. Two views beside them still have the victims in, so
    that no turn has to book all those of earlier turns in or out. On the nodes the victims stay.
    """

    def __init__(self, node_usage: NodeUsage) -> None:
        self._node_usage, self.journal = node_usage, trial()
        self.victims: dict[str, Victim] = {}
        self.has_quota = self.has_nodes = False
        """Whether any is booked."""
        self._set_aside: list[tuple[ClusterQueueState, Usage]] = []
        """The quota that was booked, before the first victim, for heads that still wait."""
        self._victims_nodes: list[Placed] = []
        self._with_victims = _View()
        self._actual = _View()
        """With the victims, and without the heads that still wait."""

    def book(self, queue: ClusterQueueState, usage: Usage, placed: tuple[Placed, ...], *, waits: bool) -> None:
        if self.victims:
            self._actual.pin(queue)
            self._with_victims.book(queue, usage)
            if not waits:
                self._actual.book(queue, usage)
        elif waits:
            self._set_aside.append((queue, usage))
        self.journal.book(queue, usage)
        self.has_quota = True
        if placed:
            self.journal.book(self._node_usage, placed)
            self.has_nodes = True

    def evict(self, victim: Victim) -> None:
        while self._set_aside:
            self._actual.book(*self._set_aside.pop(), -1)
        if victim.workload.key not in self.victims:
            self.victims[victim.workload.key] = victim
            self._with_victims.pin(victim.queue)
            self._actual.pin(victim.queue)
            self.journal.book(victim.queue, victim.workload.usage, -1)
            self._victims_nodes += victim.workload.placed

    def without(self, more: Iterable[Victim] = ()) -> Journal:
        """A trial in which the victims so far, and `more`, have left their quota and their nodes."""
        journal = trial()
        if self._victims_nodes:
            journal.book(self._node_usage, self._victims_nodes, -1)
        take_out(journal, [victim for victim in more if victim.workload.key not in self.victims])
        return journal

    def with_all_victims(self) -> Journal:
        """A trial in which the whole tree has its victims still."""
        journal = trial()
        for workload, queue, _, _ in self.victims.values():
            journal.book(queue, workload.usage)
        return journal

    def with_victims(self, queue: QuotaNode) -> AbstractContextManager[None]:
        """The same for a look at only one ClusterQueue and its cohorts, which costs far less."""
        return self._with_victims.of(queue) if self.victims else nullcontext()

    def has_room_now(self, queue: ClusterQueueState, usage: Usage) -> bool:
        """Whether there is quota while the victims still run, and the heads that wait do not."""
        with self._actual.of(queue):
            return queue.has_room(usage)
