"""ResourceFlavor: a kind of node that quota can be given for."""

from typing import Annotated, ClassVar

from pykueue.api.core import Taint, Toleration
from pykueue.api.fields import Doc, Listing, ObjectName, Rule, Rules, kueue_resource
from pykueue.api.meta import Object, Resource, Wire


class ResourceFlavorSpec(Wire, frozen=True):
    """Which nodes the flavor stands for. Leave it empty if all nodes are alike."""

    node_labels: Annotated[
        dict[str, str],
        Doc(
            "Labels of these nodes. A pod set gets the flavor only if its node selector and affinity allow them,"
            " and they are added to its node selector when the job starts.",
            max=8,
            atomic=True,
        ),
    ] = {}
    node_taints: Annotated[
        tuple[Taint, ...],
        Doc("Taints of these nodes. A pod set must tolerate those with effect NoSchedule or NoExecute.", max=8),
    ] = ()
    tolerations: Annotated[tuple[Toleration, ...], Doc("Added to the pods of a job that gets the flavor.", max=8)] = ()
    topology_name: Annotated[ObjectName, Doc("The Topology of these nodes. Once set, it cannot change.")] = ""

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.topologyName) || has(self.nodeLabels) && size(self.nodeLabels) > 0",
            "a flavor with a topologyName must say which nodes it covers; add a node label",
            ".nodeLabels",
        ),
    )


class ResourceFlavor(Object, frozen=True):
    """A kind of node, such as a GPU model or spot capacity. ClusterQueues and Cohorts hold quota per flavor."""

    resource: ClassVar[Resource] = kueue_resource("ResourceFlavor", "resourceflavors")
    listing: ClassVar[Listing] = Listing(("flavor", "flavors", "rf"))
    spec: ResourceFlavorSpec = ResourceFlavorSpec()

    rules: ClassVar[Rules] = (
        Rule(
            "!oldSelf.?spec.topologyName.hasValue() || self.?spec.topologyName == oldSelf.?spec.topologyName",
            "cannot change once set; create a new ResourceFlavor",
            ".spec.topologyName",
        ),
    )
