"""MultiKueue's worker clusters, as the manager sees them."""

from collections import Counter

from pykueue.api.conditions import find
from pykueue.api.meta import Json
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.web.cache import ClusterCache
from pykueue.web.rows import Row


def listing(cache: ClusterCache) -> list[Json]:
    clusters = cache.all(MultiKueueCluster)
    holding = [row for row in cache.rows() if row.state in ("Running", "Reserved")]
    return [_row(cache, cluster, holding) for cluster in clusters]


def problem(cluster: MultiKueueCluster) -> str:
    active = find(cluster.status.conditions, "Active")
    if active is None:
        return "No controller has tried to reach it yet"
    return "" if active.status == "True" else active.message or active.reason


def _row(cache: ClusterCache, cluster: MultiKueueCluster, holding: list[Row]) -> Json:
    name, active = cluster.metadata.name, find(cluster.status.conditions, "Active")
    running = [row for row in holding if row.summary.worker_cluster == name]
    return {
        "key": name,
        "problem": problem(cluster),
        "since": active.last_transition_time if active else None,
        "configs": sorted(each.metadata.name for each in cache.known(MultiKueueConfig) if name in each.spec.clusters),
        "running": len(running),
        "offered": sum(name in row.workload.status.nominated_cluster_names for row in holding),
        "used": sum((row.requests() for row in running), Counter[str]()),
    }
