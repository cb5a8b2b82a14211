"""A long list of Workloads from the controller, which has them in memory. The API server would decode each anew."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from pykueue.api.explanation import OUTLINES, WorkloadOutlines
from pykueue.api.workload import Workload
from pykueue.kube import Client, Forbidden, KubeError, decoding, requests

LONG = 500
"""A shorter list comes from the API server, soon enough and never behind."""
PATIENCE = 15.0
BLOCKED_PATIENCE = 3.0


async def long_list(client: Client, namespace: str, *, positions: bool = False) -> WorkloadOutlines | None:
    """The Workloads of a namespace, or of all, without their pod templates.

    None says to ask the API server: the list is short, or the controller does not give it, for whatever reason.
    """
    first = requests.collection(Workload.resource, namespace, limit="1")
    request = requests.collection(OUTLINES, namespace, positions="true" if positions else "")
    try:
        async with asyncio.timeout(PATIENCE):
            if decoding.page(await client.read(first, repeatable=False)).metadata.remaining_item_count < LONG:
                return None
            return decoding.decode(await client.read(request, repeatable=False), WorkloadOutlines)
    except (KubeError, TimeoutError):
        return None


async def blocked_workloads(client: Client, namespaces: Iterable[str]) -> list[Workload]:
    """The Workloads that wait in no line, of the first of these scopes that the controller gives. Otherwise, none."""
    with suppress(KubeError, TimeoutError):
        async with asyncio.timeout(BLOCKED_PATIENCE):
            for namespace in namespaces:
                with suppress(Forbidden):
                    request = requests.collection(OUTLINES, namespace, blocked="true")
                    return decoding.decode(await client.read(request, repeatable=False), WorkloadOutlines).items
    return []
