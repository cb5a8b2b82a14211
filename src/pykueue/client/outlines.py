"""A long list of Workloads from the controller, which has them in memory. The API server would decode each anew."""

import asyncio

from pykueue.api.explanation import OUTLINES, WorkloadOutlines
from pykueue.api.workload import Workload
from pykueue.kube import Client, KubeError, decoding, requests

LONG = 500
"""A shorter list comes from the API server, soon enough and never behind."""
PATIENCE = 15.0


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
