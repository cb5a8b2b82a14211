"""Events. They are for people, so they are sent one at a time, and are dropped rather than retried."""

import asyncio
import itertools
import logging
from collections import deque

from pykueue.api.clock import Clock, as_datetime
from pykueue.api.meta import Json, ObjectMeta, Resource
from pykueue.api.resources import EVENT
from pykueue.kube import Client, KubeError

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 1024
MAX_BACKLOG = 10_000


class EventRecorder:
    """Owns the backlog of Events to send."""

    def __init__(self, client: Client, clock: Clock) -> None:
        self._client, self._clock = client, clock
        self._backlog: deque[Json] = deque(maxlen=MAX_BACKLOG)
        self._any = asyncio.Event()
        self._serial = itertools.count()

    def record(self, resource: Resource, on: ObjectMeta, reason: str, message: str, *, warning: bool = False) -> None:
        now = self._clock()
        name = f"{on.name[:200].rstrip('.-')}.{int(now * 1e9) + next(self._serial):x}"
        subject = {"apiVersion": resource.api_version, "kind": resource.kind, "uid": on.uid}
        self._backlog.append(
            {
                "metadata": {"name": name, "namespace": on.namespace or "default"},
                "involvedObject": {**subject, "name": on.name, "namespace": on.namespace},
                "type": "Warning" if warning else "Normal",
                "reason": reason,
                "message": message.encode()[:MAX_MESSAGE_BYTES].decode(errors="ignore"),
                "source": {"component": "pykueue"},
                "firstTimestamp": as_datetime(now),
                "lastTimestamp": as_datetime(now),
                "count": 1,
            }
        )
        self._any.set()

    async def run(self) -> None:
        """Send one at a time: under load that leaves the API server to the admissions."""
        while await self._any.wait():
            while self._backlog:
                try:
                    await self._client.create(EVENT, self._backlog.popleft())
                except KubeError as error:
                    log.debug("dropped an Event: %s", error)
            self._any.clear()
