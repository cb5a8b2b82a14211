"""Stand-ins for the objects that files of queues tend to leave out, because they are made elsewhere.

Each function changes the objects that it is given, and yields a note that says what it assumed.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from pykueue.api import selectors
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import LabelSelector, Namespace
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import ObjectMeta
from pykueue.api.queues import ClusterQueue, LocalQueue, LocalQueueSpec


def assume_local_queues(
    local_queues: dict[str, LocalQueue],
    cluster_queues: Mapping[str, ClusterQueue],
    namespaces: Mapping[str, Namespace],
) -> Iterator[str]:
    """If there are no LocalQueues, give each ClusterQueue one of its own name, in a namespace that it selects."""
    if local_queues:
        return
    for name, queue in sorted(cluster_queues.items()):
        selector = queue.spec.namespace_selector
        selected = (
            key
            for key, each in sorted(namespaces.items())
            if selectors.matches(selector, each.metadata.labels | {NAMESPACE_NAME_LABEL: key})
        )
        metadata = ObjectMeta(name, next(selected, _wanted_labels(selector).get(NAMESPACE_NAME_LABEL, name)))
        local_queues[metadata.key] = LocalQueue(metadata, LocalQueueSpec(cluster_queue=name))
    yield "There are no LocalQueues, so each ClusterQueue was given one of its own name."


def assume_namespaces(
    namespaces: dict[str, Namespace],
    local_queues: Mapping[str, LocalQueue],
    cluster_queues: Mapping[str, ClusterQueue],
) -> Iterator[str]:
    """Give each missing Namespace the labels that the ClusterQueues of its LocalQueues select."""
    wanted: dict[str, dict[str, str]] = {}
    for local in local_queues.values():
        if local.metadata.namespace not in namespaces and (queue := cluster_queues.get(local.spec.cluster_queue)):
            labels = _wanted_labels(queue.spec.namespace_selector)
            labels.pop(NAMESPACE_NAME_LABEL, None)
            if labels:
                wanted.setdefault(local.metadata.namespace, {}).update(labels)
    namespaces.update((name, Namespace(ObjectMeta(name, labels=labels))) for name, labels in wanted.items())
    if wanted:
        names = ", ".join(sorted(wanted))
        yield f"These Namespaces are missing, and were given the labels that their ClusterQueues select: {names}."


def ignore_topologies(flavors: dict[str, ResourceFlavor]) -> Iterator[str]:
    """Leave quota as the only limit of each flavor, for a setup that has no Nodes."""
    if names := sorted(name for name, flavor in flavors.items() if flavor.spec.topology_name):
        for name in names:
            flavors[name] = replace(flavors[name], spec=replace(flavors[name].spec, topology_name=""))
        fix = "To place pods, add the output of kubectl get nodes -o yaml"
        yield f"There are no Nodes, so quota is the only limit of these flavors: {', '.join(names)}. {fix}."


def _wanted_labels(selector: LabelSelector | None) -> dict[str, str]:
    if selector is None:
        return {}
    required = (each for each in selector.match_expressions if each.operator in ("In", "Exists"))
    return {each.key: next(iter(each.values), "") for each in required} | selector.match_labels
