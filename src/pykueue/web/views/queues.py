"""Cohorts, ClusterQueues and LocalQueues."""

from collections import Counter
from collections.abc import Iterator

from pykueue.api import quantity
from pykueue.api.meta import Json
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue, flavors_of
from pykueue.client.tree import QueueNode, Quota, queue_tree
from pykueue.web import wording
from pykueue.web.errors import Unavailable
from pykueue.web.viewer import Visible

_DEEPEST_INDENT = 12


class Queues:
    """The quota tree as it stands at one request, and the queue pages that are made from it."""

    def __init__(self, cache: Visible) -> None:
        self._cache = cache
        self.unreadable = [kind.resource.kind for kind in (ClusterQueue, Cohort) if cache.forbids(kind)]
        self.roots = queue_tree(
            cache.known(ClusterQueue),
            cache.known(Cohort),
            cache.known(LocalQueue),
            cache.known(ClusterQueuePolicy),
            waiting=cache.waiting(),
            blocked=cache.blocked(),
            unreadable=self.unreadable,
        )
        nodes = [node for root in self.roots for node in root.walk()]
        self._nodes: dict[tuple[str, str], QueueNode] = {(node.kind, _key(node)): node for node in nodes}
        self._parents = {id(child): node for node in nodes for child in node.children}

    def of_kind(self, kind: str) -> list[QueueNode]:
        return sorted((node for node in self._nodes.values() if node.kind == kind), key=_key)

    def cluster_queues(self) -> list[Json]:
        return [self._cluster_queue_row(queue) for queue in self._cache.all(ClusterQueue)]

    def local_queues(self) -> list[Json]:
        return [self._local_queue_row(self.node(queue)) for queue in self._cache.all(LocalQueue)]

    def cohorts(self) -> list[Json]:
        return [
            _counts(node) | {"parent": self._parent(node), "members": self._members(node)}
            for node in self.of_kind("Cohort")
        ]

    def alerts(self) -> Iterator[Json]:
        """What is inactive or over its quota. A LocalQueue that only suffers with its ClusterQueue adds nothing."""
        for kind, page in (("Cohort", "cohorts"), ("ClusterQueue", "clusterqueues"), ("LocalQueue", "localqueues")):
            for node in self.of_kind(kind):
                link, parent = {"page": page, "key": _key(node)}, self._parents.get(id(node))
                if node.problem and not (kind == "LocalQueue" and parent and parent.problem):
                    waiting = f" ({count} waiting)" if (count := node.pending + node.blocked) else ""
                    yield link | {"title": f"{kind} {_key(node)} is inactive{waiting}", "message": node.problem}
                if kind == "ClusterQueue" and (excess := _excess(node)):
                    yield link | {"title": f"{kind} {node.name} is over its quota", "message": excess}

    def cluster_queue(self, queue: ClusterQueue) -> Json:
        node, policy = self.node(queue), self._cache.find(ClusterQueuePolicy, queue.metadata.name)
        return _counts(node) | {
            "ancestors": self._ancestors(node),
            "quotas": _with_admitted(node, queue),
            "excess": _excess(node),
            "inCohort": bool(queue.spec.cohort_name),
            "localQueues": [self._local_queue_row(each) for each in node.children],
            "conditions": queue.status.conditions,
            "settings": wording.cluster_queue(queue.spec)
            + wording.fair_sharing(queue.spec.fair_sharing, node.weighted_share)
            + (wording.cluster_queue_policy(policy.spec) if policy else []),
        }

    def local_queue(self, queue: LocalQueue) -> Json:
        node, policy = self.node(queue), self._cache.find(LocalQueuePolicy, queue.metadata.key)
        return self._local_queue_row(node) | {
            "usage": _with_admitted(node, queue),
            "conditions": queue.status.conditions,
            "settings": wording.local_queue(queue.spec)
            + wording.fair_sharing(queue.spec.fair_sharing, None)
            + (wording.local_queue_policy(policy.spec) if policy else []),
        }

    def cohort(self, name: str) -> Json:
        if (node := self._nodes.get(("Cohort", name))) is None:
            for kind in (Cohort, ClusterQueue):  # either could name it, so both must be known
                self._cache.all(kind)
            raise Unavailable("NotFound", f"There is no cohort {name}.")
        members = [queue for queue in self._cache.known(ClusterQueue) if queue.spec.cohort_name == name]
        stored = self._cache.find(Cohort, name)
        return _counts(node) | {
            "ancestors": self._ancestors(node),
            "stored": stored is not None,
            "tree": list(branches([node])),
            "own": own_quotas(node, stored) if stored else [],
            "clusterQueues": sorted(map(self._cluster_queue_row, members), key=lambda row: row["key"]),
            "settings": [
                ("Parent", self._parent(node)),
                ("Members", None if node.unreadable else len(self._members(node))),
                *wording.fair_sharing(stored.spec.fair_sharing if stored else None, node.weighted_share),
            ],
        }

    def node(self, queue: Cohort | ClusterQueue | LocalQueue) -> QueueNode:
        return self._nodes[queue.resource.kind, queue.metadata.key]

    def _parent(self, node: QueueNode) -> str:
        """As the specs have it. The tree leaves out one link of each cycle."""
        if node.kind == "Cohort" and (stored := self._cache.find(Cohort, node.name)):
            return stored.spec.parent_name
        return parent.name if (parent := self._parents.get(id(node))) else ""

    def _members(self, node: QueueNode) -> list[str]:
        cut_off = [root for root in self.roots if root.kind == "Cohort" and root.problem]
        return [each.name for each in (*node.children, *(root for root in cut_off if self._parent(root) == node.name))]

    def _ancestors(self, node: QueueNode) -> list[str]:
        """The names of a node's ancestors, from the root down."""
        names = []
        while parent := self._parents.get(id(node)):
            names.append((node := parent).name)
        return names[::-1]

    def _cluster_queue_row(self, queue: ClusterQueue) -> Json:
        node = self.node(queue)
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
        fed = self._parents[id(node)]
        return _counts(node) | {"clusterQueue": fed.name, "hasClusterQueue": fed.listed, "used": +used}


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
        "over": quota.over,
        "borrowingLimit": quota.borrowing_limit,
        "lendingLimit": quota.lending_limit,
    }


def own_quotas(node: QueueNode, cohort: Cohort) -> list[Json]:
    """The quotas and limits in a cohort's own spec. What it lends of them is unknown without all of its members."""
    declared = {
        (f.name, each.name) for group in cohort.spec.resource_groups for f in group.flavors for each in f.resources
    }
    return [
        quota_json(each) | {"nominal": each.own, "lent": None if node.unreadable else each.own_lent}
        for each in node.quotas
        if (each.flavor, each.resource) in declared
    ]


def _excess(node: QueueNode) -> str:
    """What a ClusterQueue uses beyond all that it may have now, as a sentence, or ""."""
    amounts = []
    for each in node.quotas:
        past_limit = 0 if each.borrowing_limit is None else max(0, each.borrowed - each.borrowing_limit)
        if over := each.over + past_limit:
            amounts.append(f"{quantity.format_clamped(each.resource, over)} {each.resource} of flavor {each.flavor}")
    return f"It holds {', '.join(amounts)} more than it owns or may borrow, until jobs end" if amounts else ""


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
        "unreadable": node.unreadable,
        "running": node.admitted,
        "reserved": node.reserving - node.admitted,
        "waiting": node.pending + node.blocked,
        "blocked": node.blocked,
    }
