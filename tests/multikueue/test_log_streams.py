"""How the aggregated API passes on a dispatched job's log."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from pykueue.api.access import Access
from pykueue.controller import aggregated
from pykueue.kube import Unreachable

PATH = "/apis/explain.pykueue.dev/v1beta1/namespaces/team/jobs/a/log?pod=a-0"


@asynccontextmanager
async def serving(lines, asked=None):
    async def admit(request, access):
        if asked is not None:
            asked.append(access)

    app = aggregated.with_routes(
        web.Application(), SimpleNamespace(admit=admit), None, SimpleNamespace(lines=lambda *_: lines()), None
    )
    async with TestClient(TestServer(app)) as client:
        yield client


async def test_the_caller_needs_the_right_to_that_jobs_log():
    async def lines():
        yield b"one \xff"

    async with serving(lines, asked := []) as client:
        assert await (await client.get(PATH)).read() == b"one \xff\n"
    assert asked == [Access("get", "", "explain.pykueue.dev", "v1beta1", "jobs", "log", "team", "a")]


@pytest.mark.parametrize("count", [0, 1])
async def test_a_log_that_breaks_off_is_never_taken_for_a_whole_one(count):
    async def lines():
        for _ in range(count):
            yield b"one"
        raise Unreachable("east is away")

    async with serving(lines) as client:
        answer = await client.get(PATH)
        if count:
            with pytest.raises(aiohttp.ClientPayloadError):
                await answer.read()
        else:
            assert (answer.status, "east is away" in (await answer.json())["message"]) == (503, True)


async def test_a_silent_log_is_let_go_with_its_reader(monkeypatch):
    async def lines():
        try:
            yield b"one"
            await asyncio.Future()
        finally:
            closed.set()

    closed = asyncio.Event()
    monkeypatch.setattr(aggregated, "MAX_STREAMS", 1)
    async with serving(lines) as client:
        answer = await client.get(PATH)
        assert (await client.get(PATH)).status == 429
        answer.close()
        await asyncio.wait_for(closed.wait(), 10)
