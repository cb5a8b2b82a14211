"""The kinds that the dashboard watches. The chart's role for it, in `deploy.dashboard`, must allow each."""

from typing import ClassVar

from pykueue.api.core import Taint
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.quantity import Quantity
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.resources import NODE
from pykueue.api.workload import Workload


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
    """The part of a Node that a flavor's page shows."""

    resource: ClassVar[Resource] = NODE
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


KINDS: tuple[type[Object], ...] = (
    *(Workload, LocalQueue, ClusterQueue, Cohort, ResourceFlavor, Node),
    *(LocalQueuePolicy, ClusterQueuePolicy, MultiKueueCluster, MultiKueueConfig),
)
