"""Whether one node would take a pod, however much room it has."""

from __future__ import annotations

from collections.abc import Iterable

from pykueue.api.core import NodeSelectorTerm, Taint, Toleration
from pykueue.api.selectors import requirement_matches, tolerates
from pykueue.scheduler.topology.records import Cause, Exclusion, Needs, NodeInfo


def out_of_service(host: NodeInfo) -> Exclusion | None:
    if not host.ready:
        return Exclusion(Cause.NOT_READY)
    return Exclusion(Cause.CORDONED) if host.cordoned else None


def unsuitable(host: NodeInfo, needs: Needs, flavor_tolerations: tuple[Toleration, ...]) -> Exclusion | None:
    if not host.ready or host.cordoned:
        return out_of_service(host)
    if host.taints and (taint := untolerated(host, needs.tolerations + flavor_tolerations)):
        return Exclusion(Cause.TAINT, taint.key)
    for key, value in needs.node_selector:
        if host.labels.get(key) != value:
            return Exclusion(Cause.SELECTOR, f"{key}={value}")
    if needs.required_affinity and not any(_matches(term, host) for term in needs.required_affinity):
        return Exclusion(Cause.AFFINITY)
    return None


def untolerated(host: NodeInfo, tolerations: Iterable[Toleration]) -> Taint | None:
    """A toleration that runs out does not count: the node would be failed for the pods as soon as they had it."""
    lasting = [toleration for toleration in tolerations if toleration.toleration_seconds is None]
    return next((taint for taint in host.taints if not tolerates(lasting, taint)), None)


def _matches(term: NodeSelectorTerm, host: NodeInfo) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and all(requirement_matches(rule, host.labels) for rule in term.match_expressions)
        and all(requirement_matches(rule, {"metadata.name": host.name}) for rule in term.match_fields)
    )
