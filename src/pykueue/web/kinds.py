"""The kinds that the dashboard watches. The chart's role for it, in `deploy.dashboard`, must allow each."""

from typing import ClassVar

from pykueue.api.arrays import JobArray
from pykueue.api.budgets import Budget
from pykueue.api.core import Taint
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.quantity import Quantity, parse, to_amount
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.resources import NODE
from pykueue.api.workload import Workload
from pykueue.scheduler import NodeInfo


class NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeCondition(Wire, frozen=True):
    type: str
    status: str


class NodeStatus(Wire, frozen=True):
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[NodeCondition, ...] = ()


class Node(Object, frozen=True):
    """The part of a Node that the pages go by."""

    resource: ClassVar[Resource] = NODE
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def host(self) -> NodeInfo:
        amounts = {name: to_amount(name, parse(text)) for name, text in self.status.allocatable.items()}
        ready = NodeCondition("Ready", "True") in self.status.conditions
        return NodeInfo(
            self.metadata.name, self.metadata.labels, amounts, ready=ready, cordoned=self.spec.unschedulable
        )


KINDS: tuple[type[Object], ...] = (
    *(Workload, LocalQueue, ClusterQueue, Cohort, ResourceFlavor, Node),
    *(LocalQueuePolicy, ClusterQueuePolicy, MultiKueueCluster, MultiKueueConfig),
    *(JobArray, Budget, Reservation),
)
