from types import SimpleNamespace

import pytest

from pykueue.local import LocalClusterError
from pykueue.local.demo import player
from pykueue.local.demo.board import Board, JobRow, State
from pykueue.local.demo.player import Scene


def player_seeing(state, said):
    board = Board({}, {"train": JobRow("train", "research", gpus=4, priority=0, state=state, note="the cause")})
    cluster = SimpleNamespace(check=lambda: None, client=None)
    return player._Player(cluster, SimpleNamespace(say=said.append, show=lambda _: None), lambda: board)


@pytest.mark.parametrize(("state", "time_limit"), [(State.FAILED, 1000), (State.WAITING, 0)])
async def test_gives_up_on_a_failed_job_or_at_the_time_limit(state, time_limit, monkeypatch):
    monkeypatch.setattr(player, "_TIME_LIMIT", time_limit)
    with pytest.raises(LocalClusterError, match=rf"not every Job finished \(train: {state} \(the cause\)\)"):
        await player_seeing(state, []).watch_until(lambda _: False)


@pytest.mark.parametrize(("seen", "expected"), [(True, ["opening", "outcome"]), (False, ["opening"])])
async def test_an_outcome_is_told_only_if_it_was_seen(seen, expected, monkeypatch):
    monkeypatch.setattr(player, "_READING_TIME", 0)
    said = []
    await player_seeing(State.FINISHED, said).play(Scene("opening", [], lambda _: seen, "outcome"))
    assert said == expected
