"""The list of Workloads in outline, from the cache. The API server needs many times as long to list them whole."""

import asyncio
from collections.abc import AsyncIterator, Mapping

import msgspec
from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.core import PodTemplate
from pykueue.api.explanation import OUTLINES
from pykueue.api.meta import Json
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import PodSet, Workload
from pykueue.kube import Store
from pykueue.queueing.preconditions import is_blocked

_PER_CHUNK = 250


def encoded_outlines(
    store: Store[Workload], namespace: str, positions: Mapping[str, int] | None, *, only_blocked: bool = False
) -> AsyncIterator[bytes]:
    """A `WorkloadOutlines` as JSON, in chunks, in the API server's order. Raises `KubeError` if the cache is behind."""
    version, outlines = store.complete_version(), filter(is_blocked if only_blocked else None, store.outlines())
    chosen = {each.metadata.key: each for each in outlines if namespace in ("", each.metadata.namespace)}
    head = {
        "apiVersion": OUTLINES.api_version,
        "kind": f"{OUTLINES.kind}List",
        "metadata": {"resourceVersion": str(version)},
        "positions": positions,
    }
    return _chunks(head, [chosen[key] for key in sorted(chosen)], store)


async def _chunks(head: Json, outlines: list[Workload], store: Store[Workload]) -> AsyncIterator[bytes]:
    yield msgspec.json.encode(head)[:-1] + b',"items":['
    for start in range(0, len(outlines), _PER_CHUNK):
        items = [_with_requests(each, store) for each in outlines[start : start + _PER_CHUNK]]
        yield (b"," if start else b"") + msgspec.json.encode(items)[1:-1]
        await asyncio.sleep(0)
    yield b"]}"


def _with_requests(outline: Workload, store: Store[Workload]) -> Workload:
    """Where the status does not say what a Workload requests, the parts of its templates that do are put back.

    So are those of one whose reason to wait is not the usual, since the scheduler does not repeat it on its like.
    """
    usual = state.waiting_reason(outline) == WaitReason.WAITING_FOR_QUOTA
    if outline.status.admission or (outline.status.resource_requests and usual):
        return outline
    if (whole := store.get(outline.metadata.key)) is None or whole.metadata.uid != outline.metadata.uid:
        return outline
    return replace(outline, spec=replace(outline.spec, pod_sets=tuple(map(_trimmed, whole.spec.pod_sets))))


def _trimmed(pod_set: PodSet) -> PodSet:
    try:
        return replace(pod_set, template={"spec": PodTemplate.of(pod_set.template).spec})
    except msgspec.ValidationError:
        return replace(pod_set, template={})
