"""ResourceFlavors, with who has quota in them and their nodes."""

from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json
from pykueue.api.queues import ClusterQueue, Cohort, flavors_of
from pykueue.web import wording
from pykueue.web.kinds import Node
from pykueue.web.viewer import Visible
from pykueue.web.views import paging
from pykueue.web.views.queues import Queues, own_quotas, quota_json


def resource_flavors(cache: Visible) -> list[Json]:
    return [_flavor_row(cache, flavor) for flavor in cache.all(ResourceFlavor)]


def resource_flavor(cache: Visible, flavor: ResourceFlavor) -> Json:
    queues, name = Queues(cache), flavor.metadata.name
    return _flavor_row(cache, flavor) | {
        "quotas": [
            quota_json(quota) | {"clusterQueue": node.name}
            for node in queues.of_kind("ClusterQueue")
            for quota in node.quotas
            if node.listed and quota.flavor == name
        ],
        "cohortQuotas": [
            quota | {"cohort": cohort.metadata.name}
            for cohort in sorted(cache.known(Cohort), key=lambda each: each.metadata.name)
            for quota in own_quotas(queues.node(cohort), cohort)
            if quota["flavor"] == name
        ],
        "unreadable": queues.unreadable,
    }


def nodes(cache: Visible, flavor: ResourceFlavor, offset: int) -> Json:
    labels = flavor.spec.node_labels.items()
    return paging.page([node for node in cache.all(Node) if labels <= node.metadata.labels.items()], _node, offset)


def _flavor_row(cache: Visible, flavor: ResourceFlavor) -> Json:
    name, spec = flavor.metadata.name, flavor.spec
    return {
        "key": name,
        "deleting": flavor.metadata.deleting,
        "labels": wording.labels(spec.node_labels),
        "taints": [wording.taint(each) for each in spec.node_taints],
        "tolerations": [wording.taint(each) for each in spec.tolerations],
        "topology": spec.topology_name,
        "clusterQueues": sorted(
            queue.metadata.name for queue in cache.known(ClusterQueue) if name in flavors_of(queue.spec)
        ),
    }


def _node(node: Node) -> Json:
    ready, amounts = (host := node.host).ready, host.allocatable
    return {
        "key": node.metadata.name,
        "state": "Not ready" if not ready else "Cordoned" if node.spec.unschedulable else "Ready",
        "allocatable": {name: amount for name, amount in amounts.items() if amount},
        "taints": [wording.taint(taint) for taint in node.spec.taints],
    }
