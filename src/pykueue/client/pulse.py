"""Whether the API server and the controller still answer. A frozen one breaks no connection, so watches cannot tell."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from pykueue.api import visibility
from pykueue.api.queues import LocalQueue
from pykueue.kube import Client, Forbidden, KubeError, NotFound, Request, requests

INTERVAL = 2.0
PATIENCE = 6.0
"""Seconds without an answer, after which what was read before counts as stale."""
_NO_SERVER, _NO_CONTROLLER = "The API server does not answer", "The controller does not answer"


class Staleness(NamedTuple):
    """Why figures may be out of date, and the seconds since they were last known to be current."""

    cause: str
    seconds: int


class Pulse:
    """Asks both every few seconds, with requests that take no rights. It owns the time of each one's last answer.

    The controller is reached through its visibility API, which Kueue serves too. Without that API it goes unchecked.
    """

    def __init__(self, client: Client, namespace: str = "") -> None:
        self._client = client
        self._probes = {
            _NO_SERVER: requests.collection(LocalQueue.resource, namespace, limit="1"),
            _NO_CONTROLLER: requests.discovery(visibility.GROUP, "v1beta2"),
        }
        self._heard_at = dict.fromkeys(self._probes, time.monotonic())

    async def run(self) -> None:
        await asyncio.gather(*(self._keep_asking(cause, probe) for cause, probe in self._probes.items()))

    @property
    def silence(self) -> Staleness | None:
        ages = {cause: time.monotonic() - heard_at for cause, heard_at in self._heard_at.items()}
        if (oldest := max(ages.values())) <= PATIENCE:
            return None
        # Both fall silent with the API server, and either may be the first to be missed.
        return Staleness(_NO_SERVER if ages[_NO_SERVER] > PATIENCE - INTERVAL else _NO_CONTROLLER, int(oldest))

    async def _keep_asking(self, cause: str, probe: Request) -> None:
        while True:
            with suppress(KubeError, TimeoutError):
                with suppress(Forbidden, NotFound):  # which are answers too
                    async with asyncio.timeout(PATIENCE):
                        await self._client.read(probe, repeatable=False)
                self._heard_at[cause] = time.monotonic()
            await asyncio.sleep(INTERVAL)
