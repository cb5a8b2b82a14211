"""Which limit makes a resource short, and who holds what lies under it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pykueue.scheduler.decisions import Shortage
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.quota import FlavorResource, QuotaNode


class Limit(NamedTuple):
    """The quota or borrowing limit, at one node of the tree, that makes a resource short."""

    node: QuotaNode
    pair: FlavorResource
    quota: int
    """Its own and, for a cohort, what its members lend."""
    borrowing: int | None
    """Set if it is this node's borrowingLimit that binds. Otherwise the node is the root."""

    @property
    def withheld(self) -> int:
        """What is idle below the node, but kept by a lendingLimit."""
        return sum(each.account(self.pair).local for each in below(self.node) if each is not self.node)


def binding_limit(queue: ClusterQueueState, shortage: Shortage) -> Limit:
    """The limit on what the queue could ever have, if the request is past that, and otherwise on what is free."""
    pair, hopeless = FlavorResource(shortage.flavor, shortage.resource), shortage.needed > shortage.most
    for node in queue.path():
        account = node.account(pair)
        ceiling = account.quota + account.limits.borrowing
        if account.parent and (
            account.max_available == ceiling if hopeless else account.free() == ceiling - account.used
        ):
            return Limit(node, pair, account.quota, account.limits.borrowing)
    return Limit(node, pair, account.quota, None)


def below(node: QuotaNode) -> Iterator[QuotaNode]:
    """The node and its descendants."""
    yield node
    for child in node.children:
        yield from below(child)
