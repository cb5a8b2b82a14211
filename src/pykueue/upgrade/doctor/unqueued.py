"""What runs outside any queue, in the namespaces that have one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.resources import POD
from pykueue.kube import Client
from pykueue.queueing.admitted_pods import NOT_ENDED
from pykueue.upgrade.doctor.findings import Finding

_NAMED = 10
_PART_OF_A_NODE = ("DaemonSet", "Node")
_FIX = "Label them with a queue. A LocalQueue named default takes new jobs that name none, of every enabled kind."


async def pods_outside_queues(client: Client, local_queues: Iterable[Json]) -> list[ObjectMeta]:
    """The pods on nodes that no admission has labelled."""
    found: list[ObjectMeta] = []
    for namespace in sorted({queue["metadata"]["namespace"] for queue in local_queues}):
        on_nodes = f"{NOT_ENDED},spec.nodeName!="
        pods = await client.list(POD, namespace, label_selector=f"!{keys.PODSET}", field_selector=on_nodes)
        found += (Untyped.of(pod).metadata for pod in pods)
    return found


def unqueued(pods: Sequence[ObjectMeta]) -> Iterator[Finding]:
    """One finding for each namespace, which names the pods' owners."""
    by_namespace: dict[str, Counter[str]] = {}
    for pod in pods:
        owner = pod.controller
        if not pod.deleting and not (owner and owner.kind in _PART_OF_A_NODE):
            name = f"{owner.kind} {owner.name}" if owner else f"Pod {pod.name}"
            by_namespace.setdefault(pod.namespace, Counter())[name] += 1
    for namespace, owners in by_namespace.items():
        names = [f"{name} ({count} pods)" if count > 1 else name for name, count in owners.most_common(_NAMED)]
        more = f" and {len(owners) - _NAMED} more" if len(owners) > _NAMED else ""
        message = f"Namespace {namespace} has a LocalQueue, but these run outside any queue: {', '.join(names)}{more}."
        yield Finding("warning", "Outside quota", message, _FIX)
