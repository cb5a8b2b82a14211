"""The front page, and the bar above every page."""

from collections.abc import Iterator

from pykueue.api.meta import Json
from pykueue.api.multikueue import MultiKueueCluster
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import Workload
from pykueue.web.cache import ClusterCache
from pykueue.web.views import workers
from pykueue.web.views.queues import Queues, branches
from pykueue.web.views.workloads import by_state


def status(cache: ClusterCache, server: str) -> Json:
    counts = by_state(cache.counts) if cache.has(Workload) else None
    return {"server": server, "namespace": cache.namespace, "lost": cache.lost, "counts": counts}


def overview(cache: ClusterCache) -> Json:
    """The front page: the quota tree, or the LocalQueues for a caller who may not see it. Needs no Workloads."""
    queues = Queues(cache)
    if cache.forbids(ClusterQueue):
        local = queues.local_queues()
        page: Json = {"localQueues": local, "alerts": list(_alerts("LocalQueue", "localqueues", local))}
    else:
        alerts = [*_alerts("ClusterQueue", "clusterqueues", queues.cluster_queues()), *_lost_workers(cache)]
        page = {"tree": list(branches(queues.roots)), "alerts": alerts}
    fed = [queue.spec.cluster_queue for queue in cache.known(LocalQueue)]
    return page | {"queueCounts": {"local": len(fed), "cluster": len(set(fed))}}


def _alerts(kind: str, page: str, queues: list[Json]) -> Iterator[Json]:
    for queue in queues:
        if queue["problem"]:
            title = f"{kind} {queue['key']} is inactive"
            yield {"page": page, "key": queue["key"], "title": title, "message": queue["problem"]}


def _lost_workers(cache: ClusterCache) -> Iterator[Json]:
    for cluster in cache.known(MultiKueueCluster):
        if problem := workers.problem(cluster):
            yield {"page": "workers", "title": f"Worker {cluster.metadata.name} is not connected", "message": problem}
