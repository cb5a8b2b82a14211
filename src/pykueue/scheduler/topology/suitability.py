"""Whether one node would take a pod, however much room it has."""

from collections.abc import Iterable

from pykueue.api.core import NodeSelectorTerm, Taint, Toleration
from pykueue.api.selectors import requirement_matches, tolerates
from pykueue.scheduler.placement import Cause, Exclusion, Needs, NodeInfo


def out_of_service(node: NodeInfo) -> Exclusion | None:
    if not node.ready:
        return Exclusion(Cause.NOT_READY)
    return Exclusion(Cause.CORDONED) if node.cordoned else None


def unsuitable(node: NodeInfo, needs: Needs, flavor_tolerations: tuple[Toleration, ...]) -> Exclusion | None:
    if not node.ready or node.cordoned:
        return out_of_service(node)
    if node.taints and (taint := untolerated(node, needs.tolerations + flavor_tolerations)):
        return Exclusion(Cause.TAINT, taint.key)
    for key, value in needs.node_selector:
        if node.labels.get(key) != value:
            return Exclusion(Cause.SELECTOR, f"{key}={value}")
    if needs.required_affinity and not any(_matches(term, node) for term in needs.required_affinity):
        return Exclusion(Cause.AFFINITY)
    if needs.volumes and not all(any(_matches(term, node) for term in terms) for terms in needs.volumes):
        return Exclusion(Cause.VOLUME)
    return None


def score(node: NodeInfo, needs: Needs) -> int:
    """The sum of the weights of the pod's preferred terms that match the node."""
    return sum(term.weight for term in needs.preferred_affinity if _matches(term.preference, node))


def untolerated(node: NodeInfo, tolerations: Iterable[Toleration]) -> Taint | None:
    """A toleration that runs out does not count: the node would be failed for the pods as soon as they had it."""
    lasting = [toleration for toleration in tolerations if toleration.toleration_seconds is None]
    return next((taint for taint in node.taints if not tolerates(lasting, taint)), None)


def _matches(term: NodeSelectorTerm, node: NodeInfo) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and all(requirement_matches(rule, node.labels) for rule in term.match_expressions)
        and all(requirement_matches(rule, {"metadata.name": node.name}) for rule in term.match_fields)
    )
