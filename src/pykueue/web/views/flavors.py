"""ResourceFlavors."""

from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json
from pykueue.api.queues import ClusterQueue
from pykueue.web import wording
from pykueue.web.cache import ClusterCache
from pykueue.web.views.queues import Queues, quota_json


def listing(cache: ClusterCache) -> list[Json]:
    return [_row(cache, flavor) for flavor in cache.all(ResourceFlavor)]


def detail(cache: ClusterCache, name: str) -> Json:
    quotas = [
        quota_json(quota) | {"clusterQueue": node.name}
        for node in Queues(cache).of_kind("ClusterQueue")
        for quota in node.quotas
        if node.listed and quota.flavor == name
    ]
    return _row(cache, cache.get(ResourceFlavor, name)) | {"quotas": quotas}


def _row(cache: ClusterCache, flavor: ResourceFlavor) -> Json:
    name, spec = flavor.metadata.name, flavor.spec
    return {
        "key": name,
        "labels": wording.labels(spec.node_labels),
        "taints": [wording.taint(each) for each in spec.node_taints],
        "tolerations": [wording.taint(each) for each in spec.tolerations],
        "topology": spec.topology_name,
        "clusterQueues": sorted(
            queue.metadata.name
            for queue in cache.known(ClusterQueue)
            if any(each.name == name for group in queue.spec.resource_groups for each in group.flavors)
        ),
    }
