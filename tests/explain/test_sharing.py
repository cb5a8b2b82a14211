"""Callers take turns, and trials give way and stop."""

import asyncio
import threading
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from pykueue.api.access import Caller
from pykueue.api.explanation import Explanation, Subject
from pykueue.controller import aggregated
from pykueue.controller.explain import sharing
from pykueue.controller.explain.sharing import Slices, TooManyQuestions, Turns
from pykueue.controller.listening import running
from tests.faults.loop import VirtualLoop


def answers(turns, *users, seconds=2):
    """Ask at once for each user. Returns when each answer began, or the refusal's Retry-After as a text."""

    async def ask(user):
        try:
            async with turns.take(user):
                began = asyncio.get_running_loop().time()
                await asyncio.sleep(seconds)
        except TooManyQuestions as refusal:
            return f"retry in {refusal.retry_after}"
        return round(began)

    async def ask_all():
        found = await asyncio.gather(*map(ask, users))
        await asyncio.sleep(2 * seconds)
        return found

    loop = VirtualLoop()
    try:
        return loop.run_until_complete(ask_all())
    finally:
        loop.close()


def test_a_flood_is_cut_off_and_gets_half_of_the_time_while_another_caller_is_answered_at_once():
    turns = Turns(3)
    assert answers(turns, "a", "a", "a", "a", "b") == [0, 4, 8, "retry in 1", 0]
    assert not turns._callers


def test_callers_are_answered_in_rotation():
    assert answers(Turns(8), *"aabbccdd") == [0, 4, 0, 4, 2, 6, 2, 6]


def test_the_service_accounts_of_a_namespace_are_one_caller():
    users = (f"system:serviceaccount:{each}" for each in ("a:one", "a:two", "b:one"))
    assert answers(Turns(1), *users) == [0, "retry in 1", 0]


def test_a_full_queue_still_takes_a_callers_first_question(monkeypatch):
    monkeypatch.setattr(sharing, "MAX_WAITING", 2)
    assert answers(Turns(8), *"aaabb") == [0, 4, "retry in 1", 0, "retry in 1"]


async def test_trials_wait_for_the_event_loop_after_each_slice_and_read_live_state_on_it(monkeypatch):
    monkeypatch.setattr(sharing, "SLICE", -1)
    slices, loop, turns = Slices(), asyncio.get_running_loop(), []

    def trials():
        for number in range(5):
            loop.call_soon_threadsafe(turns.append, number)
            slices.pause()
            assert turns[-1] == number
        return slices.read(threading.current_thread)

    assert await slices.run(trials) is threading.current_thread()


@pytest.fixture
async def server():
    """The routes, with trials that go on until the test is over. Only a question about `quick` is answered."""
    state = SimpleNamespace(began=threading.Event(), ended=threading.Event(), over=False)

    async def admit(request, _access):
        return Caller(request.headers["User"])

    async def allows(*_):
        return False

    def trials(slices):
        state.began.set()
        try:
            while not state.over:
                slices.pause()
        finally:
            state.ended.set()

    async def explain(subject, **_):
        if subject.name != "quick":
            await (slices := Slices()).run(lambda: trials(slices))
        return Explanation(Subject("Workload", subject.name), "Waiting", "", "")

    async def insight():
        return SimpleNamespace(explain=explain)

    app = aggregated.with_routes(web.Application(), SimpleNamespace(admit=admit, allows=allows), insight, None, None)
    async with running(app) as runner, aiohttp.ClientSession() as http:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        root = f"http://127.0.0.1:{runner.addresses[0][1]}/apis/explain.pykueue.dev/v1beta1/namespaces/team/workloads"
        state.ask = lambda user, name: asyncio.ensure_future(
            http.get(f"{root}/{name}/explanation", headers={"User": user})
        )
        yield state
        state.over = True


async def test_a_flood_gets_429_and_its_work_stops_when_it_hangs_up(server):
    flood = [server.ask("flood", "slow") for _ in range(aggregated.MAX_QUESTIONS_EACH + 1)]
    refused = await next(asyncio.as_completed(flood))
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert (await refused.json())["details"] == {"retryAfterSeconds": 1}
    assert await asyncio.to_thread(server.began.wait, 30)
    assert (await server.ask("other", "quick")).status == 200
    assert not server.ended.is_set()

    for question in flood:
        question.cancel()
    assert await asyncio.to_thread(server.ended.wait, 30)
    assert (await server.ask("flood", "quick")).status == 200
