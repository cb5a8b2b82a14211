"""The front page, the bar above every page, and MultiKueue's worker clusters as the manager sees them."""

from collections import Counter
from collections.abc import Iterator

from pykueue.api.conditions import find
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.policies import ClusterQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.workload import Workload
from pykueue.queueing.node_quota import excess_quota
from pykueue.web.errors import Unavailable
from pykueue.web.kinds import Node
from pykueue.web.rows import Row
from pykueue.web.viewer import Viewer, Visible
from pykueue.web.views.queues import Queues, branches
from pykueue.web.views.workloads import by_state, worker_problem

_PAGES: dict[str, type[Object]] = {
    "clusterqueues": ClusterQueue,
    "cohorts": Cohort,
    "resourceflavors": ResourceFlavor,
    "workers": MultiKueueCluster,
}


def status(viewer: Viewer) -> Json:
    """`hidden` has the pages that would only refuse the viewer, so that nothing links to them."""
    cache = viewer.cache
    return {
        "server": viewer.client.server,
        "user": viewer.name,
        "signedIn": viewer.signed_in,
        "namespace": cache.namespace,
        "stale": stale._asdict() if (stale := cache.stale) else None,
        "counts": by_state(cache.counts()) if cache.has(Workload) else None,
        "hidden": [page for page, kind in _PAGES.items() if cache.forbids(kind)],
    }


def overview(cache: Visible) -> Json:
    """The front page: the quota tree, or the LocalQueues for a viewer who may not see it. Needs no Workloads."""
    queues = Queues(cache)
    if cache.forbids(ClusterQueue):
        page: Json = {"localQueues": queues.local_queues()}
    else:
        cache.all(ClusterQueue)  # an empty tree must not stand for one that has not been read
        page = {"tree": list(branches(queues.roots))}
    local = cache.known(LocalQueue)
    fed = {queue.spec.cluster_queue for queue in local if not _leads_nowhere(queue)}
    alerts = [*queues.alerts(), *_lost_workers(cache), *_beyond_nodes(cache)]
    return page | {"alerts": alerts, "queueCounts": {"local": len(local), "cluster": len(fed)}}


def _leads_nowhere(queue: LocalQueue) -> bool:
    active = find(queue.status.conditions, "Active")
    return active is not None and active.reason == "ClusterQueueDoesNotExist"


def _beyond_nodes(cache: Visible) -> Iterator[Json]:
    """The flavors with more quota than their nodes, if the viewer may see all that this takes."""
    if cache.forbids(ClusterQueuePolicy):
        return
    try:
        queues, flavors, nodes = cache.all(ClusterQueue), cache.all(ResourceFlavor), cache.all(Node)
    except Unavailable:
        return
    hosts = [node.host for node in nodes]
    for each in excess_quota(queues, cache.known(Cohort), cache.known(ClusterQueuePolicy), flavors, hosts):
        title = f"Flavor {each.flavor} has more quota than nodes"
        yield {"page": "resourceflavors", "key": each.flavor, "title": title, "message": f"{each}."}


def _lost_workers(cache: Visible) -> Iterator[Json]:
    for cluster in cache.known(MultiKueueCluster):
        if problem := worker_problem(cluster):
            yield {"page": "workers", "title": f"Worker {cluster.metadata.name} is not connected", "message": problem}


def workers(cache: Visible) -> list[Json]:
    clusters = cache.all(MultiKueueCluster)
    holding = [row for row in cache.rows() if row.state in ("Running", "Reserved")]
    return [_worker_row(cache, cluster, holding) for cluster in clusters]


def _worker_row(cache: Visible, cluster: MultiKueueCluster, holding: list[Row]) -> Json:
    name, active = cluster.metadata.name, find(cluster.status.conditions, "Active")
    running = [row for row in holding if row.summary.worker_cluster == name]
    return {
        "key": name,
        "problem": worker_problem(cluster),
        "since": active.last_transition_time if active else None,
        "configs": sorted(each.metadata.name for each in cache.known(MultiKueueConfig) if name in each.spec.clusters),
        "running": len(running),
        "offered": sum(name in row.workload.status.nominated_cluster_names for row in holding),
        "used": sum((row.requests for row in running), Counter[str]()),
    }
