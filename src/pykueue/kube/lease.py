"""Leader election on a Lease, by the same rules as client-go, so that we can contend with a Go controller.

Clocks are never compared between machines. A leader counts its time from when it *sent* its last renewal, and a
contender from when it *saw* that renewal. As the renew deadline is shorter than the Lease's duration, the leader stops
before anyone else starts.
"""

import asyncio
import logging
import math
from contextlib import suppress
from datetime import UTC, datetime

from pykueue.api.meta import Json
from pykueue.api.resources import LEASE
from pykueue.kube.client import Client
from pykueue.kube.errors import Conflict, KubeError, ProblemLog, Unreachable

log = logging.getLogger(__name__)


class Leadership:
    """One contender for a Lease. Times are in seconds, and `identity` must be unique to this process."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        *,
        duration: float,
        renew_deadline: float,
        retry_period: float,
    ) -> None:
        if not duration > renew_deadline > retry_period > 0:
            raise ValueError("leader election needs duration > renew_deadline > retry_period > 0")
        self._client = client
        self._metadata = {"namespace": namespace, "name": name}
        self._key = f"{namespace}/{name}"
        self._identity = identity
        self._duration = duration
        self._renew_deadline = renew_deadline
        self._retry_period = retry_period
        self._patience = renew_deadline / 2  # leaves time for a second try when a connection has gone silent
        self._problems = ProblemLog(log, f"claim Lease {self._key}")
        self._leads_until = -math.inf
        self._spec: Json = {}  # as last seen
        self._expires_at = -math.inf  # when that spec lapses, by our clock

    def leads(self) -> bool:
        """Whether we may still write. Meant to be a client's `may_write`."""
        return _now() < self._leads_until

    async def acquire(self) -> None:
        """Wait until this process leads."""
        while True:
            await self._try_to_claim(until=math.inf)
            if self.leads():
                return
            remaining = self._expires_at - _now()
            await asyncio.sleep(remaining if 0 < remaining < self._retry_period else self._retry_period)

    async def hold(self) -> None:
        """Keep renewing, and return when we no longer lead."""
        while self.leads():
            await asyncio.sleep(min(self._retry_period, self._leads_until - _now()))
            if self.leads():
                await self._try_to_claim(until=self._leads_until)

    async def release(self) -> None:
        """Stop leading and let the next contender in at once. Cancel `hold` and let writes finish before this."""
        self._leads_until = -math.inf
        try:
            async with asyncio.timeout(self._patience):
                while not await self._vacate():
                    pass
        except (KubeError, TimeoutError) as error:
            log.warning("cannot release Lease %s, so it will have to expire: %s", self._key, str(error) or "no answer")

    async def _vacate(self) -> bool:
        lease = await self._read()
        if lease is not None and self._holder == self._identity:
            spec = {**self._spec, "holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": _timestamp()}
            try:
                await self._client.replace(LEASE, {**lease, "spec": spec})
            except Conflict:  # a cancelled renewal has landed since we read
                return False
        return True

    async def _try_to_claim(self, until: float) -> None:
        try:
            async with asyncio.timeout_at(min(until, _now() + self._patience)):
                with suppress(Conflict):  # someone was quicker, and the next read will show who
                    await self._claim()
        except TimeoutError:
            self._problems.report(Unreachable(f"the API server at {self._client.server} did not answer in time"))
        except KubeError as error:
            self._problems.report(error)
        else:
            self._problems.clear()

    async def _claim(self) -> None:
        lease = await self._read()
        if self._holder != self._identity:
            self._leads_until = -math.inf
            if self._holder and _now() < self._expires_at:
                return
        sent_at = _now()
        spec = self._spec_as_holder(first=lease is None)
        if lease is None:
            written = await self._client.create(LEASE, {"metadata": self._metadata, "spec": spec})
        else:
            written = await self._client.replace(LEASE, {**lease, "spec": spec})
        self._observe(written)
        self._leads_until = sent_at + self._renew_deadline

    def _spec_as_holder(self, *, first: bool) -> Json:
        now = _timestamp()
        spec = {**self._spec, "leaseDurationSeconds": math.ceil(self._duration), "renewTime": now}
        if self._holder != self._identity:
            transitions = 0 if first else spec.get("leaseTransitions", 0) + 1
            spec |= {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        return spec

    async def _read(self) -> Json | None:
        if (lease := await self._client.find(LEASE, self._key)) is None:
            return None  # what we last saw still stands: deleting a Lease does not stop its holder
        self._observe(lease)
        return lease

    def _observe(self, lease: Json) -> None:
        spec, previous_holder = lease.get("spec", {}), self._holder
        if spec != self._spec:
            self._spec = spec
            self._expires_at = _now() + spec.get("leaseDurationSeconds", 0)
        if self._holder and self._holder != previous_holder:
            log.info("Lease %s is held by %s", self._key, self._holder)

    @property
    def _holder(self) -> str:
        return str(self._spec.get("holderIdentity", ""))


def _now() -> float:
    return asyncio.get_running_loop().time()


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
