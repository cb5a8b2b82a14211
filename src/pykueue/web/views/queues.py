"""Cohorts, ClusterQueues, LocalQueues and ResourceFlavors."""

from collections import Counter
from collections.abc import Iterator

from pykueue.api import quantity
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue, flavors_of
from pykueue.client.tree import QueueNode, Quota, queue_tree
from pykueue.web import wording
from pykueue.web.cache import ClusterCache, Unavailable

_DEEPEST_INDENT = 12


class Queues:
    """The quota tree as it stands at one request, and the queue pages that are made from it."""

    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache
        self.roots = queue_tree(cache.known(ClusterQueue), cache.known(Cohort), cache.known(LocalQueue))
        nodes = [node for root in self.roots for node in root.walk()]
        self._nodes: dict[tuple[str, str], QueueNode] = {(node.kind, _key(node)): node for node in nodes}
        self._parents = {id(child): node for node in nodes for child in node.children}

    def of_kind(self, kind: str) -> list[QueueNode]:
        return sorted((node for node in self._nodes.values() if node.kind == kind), key=_key)

    def cluster_queues(self) -> list[Json]:
        return [self._cluster_queue_row(queue) for queue in self._cache.all(ClusterQueue)]

    def local_queues(self) -> list[Json]:
        return [self._local_queue_row(self._node(queue)) for queue in self._cache.all(LocalQueue)]

    def cohorts(self) -> list[Json]:
        return [
            _counts(node) | {"parent": self._parent(node), "members": [each.name for each in node.children]}
            for node in self.of_kind("Cohort")
        ]

    def cluster_queue(self, name: str) -> Json:
        queue = self._cache.get(ClusterQueue, name)
        node, policy = self._node(queue), self._cache.find(ClusterQueuePolicy, name)
        return _counts(node) | {
            "ancestors": self._ancestors(node),
            "quotas": _with_admitted(node, queue),
            "localQueues": [self._local_queue_row(each) for each in node.children],
            "conditions": queue.status.conditions,
            "settings": wording.cluster_queue(queue.spec)
            + wording.fair_sharing(queue.spec.fair_sharing, node.weighted_share)
            + (wording.cluster_queue_policy(policy.spec) if policy else []),
        }

    def local_queue(self, key: str) -> Json:
        queue = self._cache.get(LocalQueue, key)
        node, policy = self._node(queue), self._cache.find(LocalQueuePolicy, key)
        return self._local_queue_row(node) | {
            "usage": _with_admitted(node, queue),
            "conditions": queue.status.conditions,
            "settings": wording.local_queue(queue.spec)
            + wording.fair_sharing(queue.spec.fair_sharing, None)
            + (wording.local_queue_policy(policy.spec) if policy else []),
        }

    def cohort(self, name: str) -> Json:
        members = [queue for queue in self._cache.all(ClusterQueue) if queue.spec.cohort_name == name]
        if (node := self._nodes.get(("Cohort", name))) is None:
            raise Unavailable("NotFound", f"There is no cohort {name}.")
        stored = self._cache.find(Cohort, name)
        return _counts(node) | {
            "ancestors": self._ancestors(node),
            "stored": stored is not None,
            "tree": list(branches([node])),
            "clusterQueues": [self._cluster_queue_row(queue) for queue in members],
            "settings": [
                ("Members", len(node.children)),
                *wording.fair_sharing(stored.spec.fair_sharing if stored else None, node.weighted_share),
            ],
        }

    def _node(self, queue: ClusterQueue | LocalQueue) -> QueueNode:
        return self._nodes[queue.resource.kind, queue.metadata.key]

    def _parent(self, node: QueueNode) -> str:
        return parent.name if (parent := self._parents.get(id(node))) else ""

    def _ancestors(self, node: QueueNode) -> list[str]:
        """The names of a node's ancestors, from the root down."""
        names = []
        while parent := self._parents.get(id(node)):
            names.append((node := parent).name)
        return names[::-1]

    def _cluster_queue_row(self, queue: ClusterQueue) -> Json:
        node = self._node(queue)
        return _counts(node) | {
            "cohort": queue.spec.cohort_name,
            "flavors": flavors_of(queue.spec),
            "preempts": wording.preempts(queue.spec.preemption),
            "share": node.weighted_share,
        }

    def _local_queue_row(self, node: QueueNode) -> Json:
        used: Counter[str] = Counter()
        for quota in node.quotas:
            used[quota.resource] += quota.used
        return _counts(node) | {"clusterQueue": self._parent(node), "used": +used}


def _key(node: QueueNode) -> str:
    return f"{node.namespace}/{node.name}" if node.namespace else node.name


def branches(roots: list[QueueNode]) -> Iterator[Json]:
    """The cohorts and ClusterQueues from top to bottom. It is flat, since a tree can be deeper than JSON may nest."""
    stack: list[tuple[QueueNode, list[bool]]] = [
        (root, []) for root in reversed(roots) if root.listed or root.kind == "Cohort"
    ]
    while stack:
        node, guides = stack.pop()
        members = node.children if node.kind == "Cohort" else []
        quotas = [quota_json(quota) for quota in sorted(node.quotas, key=lambda quota: quota.flavor)]
        yield _counts(node) | {"kind": node.kind, "guides": guides, "hasMembers": bool(members), "quotas": quotas}
        stack += [(each, [*guides, each is not members[-1]][-_DEEPEST_INDENT:]) for each in reversed(members)]


def quota_json(quota: Quota) -> Json:
    return {
        "flavor": quota.flavor,
        "resource": quota.resource,
        "nominal": quota.nominal,
        "used": quota.used,
        "borrowed": quota.borrowed,
        "lent": quota.lent,
        "borrowingLimit": quota.borrowing_limit,
        "lendingLimit": quota.lending_limit,
    }


def _with_admitted(node: QueueNode, queue: ClusterQueue | LocalQueue) -> list[Json]:
    """A queue's quotas, each with the part of its usage that has passed the admission checks."""
    admitted = {
        (flavor.name, each.name): quantity.to_amount(each.name, quantity.parse(each.total or 0))
        for flavor in queue.status.flavors_usage
        for each in flavor.resources
    }
    return [quota_json(each) | {"admitted": admitted.get((each.flavor, each.resource), 0)} for each in node.quotas]


def _counts(node: QueueNode) -> Json:
    return {
        "key": _key(node),
        "problem": node.problem,
        "running": node.admitted,
        "reserved": node.reserving - node.admitted,
        "waiting": node.pending,
    }


def resource_flavors(cache: ClusterCache) -> list[Json]:
    return [_flavor_row(cache, flavor) for flavor in cache.all(ResourceFlavor)]


def resource_flavor(cache: ClusterCache, name: str) -> Json:
    quotas = [
        quota_json(quota) | {"clusterQueue": node.name}
        for node in Queues(cache).of_kind("ClusterQueue")
        for quota in node.quotas
        if node.listed and quota.flavor == name
    ]
    return _flavor_row(cache, cache.get(ResourceFlavor, name)) | {"quotas": quotas}


def _flavor_row(cache: ClusterCache, flavor: ResourceFlavor) -> Json:
    name, spec = flavor.metadata.name, flavor.spec
    return {
        "key": name,
        "labels": wording.labels(spec.node_labels),
        "taints": [wording.taint(each) for each in spec.node_taints],
        "tolerations": [wording.taint(each) for each in spec.tolerations],
        "topology": spec.topology_name,
        "clusterQueues": sorted(
            queue.metadata.name for queue in cache.known(ClusterQueue) if name in flavors_of(queue.spec)
        ),
    }
