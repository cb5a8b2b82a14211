"""The way from one controller process to the server, and all that goes wrong on it while the weather lasts."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pykueue.kube import Unreachable
from tests.faults import rest
from tests.faults.loop import Broken
from tests.faults.server import Refusal

LATEST_LANDING = 2.0
"""Seconds by which a write can outlive its connection. A Lease keeps the next leader waiting for longer."""
MAX_REPEATS_PER_SECOND = 40

_REFUSALS = {
    "conflict": Refusal(409, "Conflict", "the object has been modified"),
    "throttled": Refusal(429, "TooManyRequests", "too many requests"),
    "unavailable": Refusal(503, "ServiceUnavailable", "the server is shutting down"),
    "forbidden": Refusal(403, "Forbidden", "a policy denied the request"),
    "webhook down": Refusal(500, "InternalError", "failed calling webhook"),
}
_TIMEOUT = Refusal(504, "Timeout", "the request may still be processing")
_READ_FAULTS = ("throttled", "unavailable", "dropped", "slow")
_WRITE_FAULTS = (*_READ_FAULTS, "conflict", "overtaken", "reply lost", "lands late")
_OUTAGES = (
    ("forbidden",),
    ("webhook down",),
    ("unavailable",),
    ("dropped",),
    ("reply lost",),
    ("lands late", "webhook down", "webhook down"),
)


class Outage(NamedTuple):
    start: float
    end: float
    faults: tuple[str, ...]
    plural: str  # "" for all, and "jobs" for their pods too


@dataclass(frozen=True)
class Weather:
    until: float
    fault_rate: float
    stall_rate: float
    outages: list[Outage]
    crashes: list[float]

    @classmethod
    def draw(cls, rng, until):
        starts = [rng.uniform(0, until - 8) for _ in range(rng.choice([0, 0, 1, 3]))]
        outages = [
            Outage(at, at + rng.uniform(0.5, 8), rng.choice(_OUTAGES), rng.choice(["", "workloads", "jobs"]))
            for at in starts
        ]
        crashes = [rng.uniform(0, until) for _ in range(rng.choice([0, 0, 1, 2]))]
        return cls(until, rng.choice([0, 0.03, 0.1, 0.3]), rng.choice([0, 0.03, 0.2]), outages, crashes)


class Network:
    """A `kube.Transport`. The moments before and after a write lands are the points at which a sweep crashes."""

    def __init__(self, simulation, rng):
        self.cut = False
        self._simulation, self._rng = simulation, rng
        self._loop, self._server, self._weather = simulation.loop, simulation.server, simulation.weather
        self._rest = rest.Rest(self._server, rng)
        self._wakers = {}
        self._sent_at = defaultdict(list)

    def notice(self, write):
        for waker in self._wakers.pop(write.plural, ()):
            _settle(waker, None)

    async def send(self, request):
        answer = self._loop.create_future()
        if not self.cut:
            self._dispatch(request, answer)
        if (response := await answer) is None:
            raise Unreachable(f"no answer to {request}")
        return response

    def _dispatch(self, request, answer):
        rng, later, plural = self._rng, self._loop.call_later, rest.route(request.path).plural
        if plural == "events":
            _settle(answer, None if self._strikes(self._weather.fault_rate) else self._rest.handle(request))
            return
        if plural in self._simulation.world.unserved:
            _settle(answer, rest.refused(Refusal(404, "NotFound", "the server could not find the requested resource")))
            return
        there, back = rng.uniform(0.001, 0.01), rng.uniform(0.001, 0.01)
        if request.method != "GET":
            self._simulation.write_sent()
            self._loop.call_soon(self._check_pace, request)  # not here, where the controller would catch the error
        if fault := self._fault(request, plural):
            self._simulation.note(f"{request}: {fault}")
        if fault in _REFUSALS:
            later(there, _settle, answer, rest.refused(_REFUSALS[fault], rng.choice([None, 1])))
        elif fault == "dropped":
            later(there, _settle, answer, None)
        elif fault in ("reply lost", "lands late"):
            later(there + back, _settle, answer, rng.choice([None, rest.refused(_TIMEOUT)]))
            later(there if fault == "reply lost" else rng.uniform(0, LATEST_LANDING), self._land, request)
        else:
            if fault == "slow":
                there, back = rng.uniform(0, LATEST_LANDING), rng.uniform(0, 3)
            elif fault == "overtaken":
                self._simulation.other_owner.edit(plural, rest.route(request.path).key)
            later(there, lambda: later(back, _settle, answer, self._land(request)))

    def _check_pace(self, request):
        recent = self._sent_at[request.path, request.body]
        recent.append(self._loop.now)
        if len(recent) > MAX_REPEATS_PER_SECOND and recent[-MAX_REPEATS_PER_SECOND - 1] > self._loop.now - 1:
            raise Broken(f"a write is repeated without backing off: {request}")

    def _fault(self, request, plural):
        reading = request.method == "GET"
        for outage in self._weather.outages:
            if outage.start <= self._loop.now < outage.end and outage.plural in (
                "",
                "jobs" if plural == "pods" else plural,
            ):
                fault = self._rng.choice(outage.faults)
                if not reading or fault in _READ_FAULTS:
                    return fault
        if self._strikes(self._weather.fault_rate):
            return self._rng.choice(_READ_FAULTS if reading else _WRITE_FAULTS)
        return None

    def _strikes(self, rate):
        return self._loop.now < self._weather.until and self._rng.random() < rate

    def _land(self, request):
        if request.method == "GET":
            return self._rest.handle(request)
        if not self._simulation.survives_crash_point():
            return None
        response = self._rest.handle(request)
        if response.status == 422:
            raise Broken(f"{request} is invalid: {response.body.decode()}\n{request.body.decode()}")
        if response.status != 200:
            self._simulation.note(f"{request}: {response.status}")
        self._simulation.survives_crash_point()
        return response

    async def stream(self, request):
        loop, server, rng, params = self._loop, self._server, self._rng, request.params
        if request.path.endswith("/log"):
            yield f"{loop.timestamp()} the last words of {request.path.split('/')[-2]}".encode()
            return
        plural, since = rest.route(request.path).plural, int(params["resourceVersion"])
        if since < server.compacted:
            yield rest.event("ERROR", rest.expired().status())
            return
        history, ends = server.history[plural], loop.now + int(params["timeoutSeconds"])
        position, lag, sent = bisect_right(history, since, key=lambda write: write.version), rng.uniform(0, 0.03), []
        while position < len(history) or await self._more(plural, ends):
            write, position = history[position], position + 1
            if self._strikes(self._weather.stall_rate):
                self._simulation.note(f"the watch of {plural} stalls before version {write.version}")
                await asyncio.sleep(rng.uniform(0, 4))
            elif (delay := write.at + lag - loop.now) > 0:
                await asyncio.sleep(delay)
            if self._strikes(self._weather.fault_rate / 4):
                self._drop_watch(plural)
            if sent and self._strikes(self._weather.fault_rate):
                yield rng.choice(sent[-3:])
            if line := rest.event_for(write, params.get("labelSelector")):
                sent.append(line)
                yield line
        yield rest.event("BOOKMARK", {"metadata": {"resourceVersion": str(server.version)}})

    async def _more(self, plural, until):
        """Wait for a write to this kind. Returns whether one came in time."""
        history, waker = self._server.history[plural], self._loop.create_future()
        known = len(history)
        self._wakers.setdefault(plural, []).append(waker)
        timer = self._loop.call_at(until, _settle, waker, None)
        await waker
        timer.cancel()
        return len(history) > known

    def _drop_watch(self, plural):
        if compacts := self._rng.random() < 0.5:
            self._server.compacted = self._server.version
        self._simulation.note(f"the watch of {plural} is dropped{', and etcd compacts' if compacts else ''}")
        raise Unreachable(f"the watch of {plural} was cut")


def _settle(future, result):
    if not future.done():
        future.set_result(result)
