"""The front page, the bar above every page, and MultiKueue's worker clusters as the manager sees them."""

from collections import Counter
from collections.abc import Iterator

from pykueue.api.conditions import find
from pykueue.api.meta import Json
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import Workload
from pykueue.web.cache import ClusterCache
from pykueue.web.rows import Row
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
        if problem := _worker_problem(cluster):
            yield {"page": "workers", "title": f"Worker {cluster.metadata.name} is not connected", "message": problem}


def workers(cache: ClusterCache) -> list[Json]:
    clusters = cache.all(MultiKueueCluster)
    holding = [row for row in cache.rows() if row.state in ("Running", "Reserved")]
    return [_worker_row(cache, cluster, holding) for cluster in clusters]


def _worker_problem(cluster: MultiKueueCluster) -> str:
    active = find(cluster.status.conditions, "Active")
    if active is None:
        return "No controller has tried to reach it yet"
    return "" if active.status == "True" else active.message or active.reason


def _worker_row(cache: ClusterCache, cluster: MultiKueueCluster, holding: list[Row]) -> Json:
    name, active = cluster.metadata.name, find(cluster.status.conditions, "Active")
    running = [row for row in holding if row.summary.worker_cluster == name]
    return {
        "key": name,
        "problem": _worker_problem(cluster),
        "since": active.last_transition_time if active else None,
        "configs": sorted(each.metadata.name for each in cache.known(MultiKueueConfig) if name in each.spec.clusters),
        "running": len(running),
        "offered": sum(name in row.workload.status.nominated_cluster_names for row in holding),
        "used": sum((row.requests() for row in running), Counter[str]()),
    }
