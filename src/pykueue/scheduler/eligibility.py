"""Whether a flavor's nodes would take a pod at all."""

from __future__ import annotations

from pykueue.api.core import NodeSelectorTerm
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.selectors import requirement_matches, tolerates
from pykueue.scheduler.records import Pod


def mismatch(pod: Pod, flavor: ResourceFlavorSpec) -> str:
    """Why the pod cannot use the flavor, or "" if it can. Label keys that the flavor does not set rule nothing out."""
    for taint in flavor.node_taints:
        if taint.effect != "PreferNoSchedule" and not tolerates((*pod.tolerations, *flavor.tolerations), taint):
            return f"the pods do not tolerate its taint {taint.key}"
    labels = flavor.node_labels
    for key, value in pod.node_selector:
        if labels.get(key, value) != value:
            return f"the pods select {key}={value} but its nodes have {key}={labels[key]}"
    if pod.required_affinity and not any(_could_match(term, labels) for term in pod.required_affinity):
        return "its node labels do not match the pods' required node affinity"
    return ""


def _could_match(term: NodeSelectorTerm, labels: dict[str, str]) -> bool:
    return all(requirement_matches(rule, labels) for rule in term.match_expressions if rule.key in labels)
