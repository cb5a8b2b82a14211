import asyncio
import time
from itertools import pairwise

from pykueue.controller.workqueue import FIRST_RETRY, LONGEST_RETRY, WorkQueue
from pykueue.kube import Conflict, Forbidden


async def test_urgent_keys_go_first_and_no_key_is_done_twice():
    done, finished = [], asyncio.Event()

    async def reconcile(key):
        done.append(key)
        if key == "last":
            finished.set()

    work = WorkQueue("test", reconcile, time.time, workers=1)
    for key in ("a", "b", "c", "a"):
        work.add(key)
    work.add("c", urgent=True)
    work.add("d", urgent=True)
    work.add("last")
    running = asyncio.create_task(work.run())
    await finished.wait()
    running.cancel()
    assert done == ["c", "d", "a", "b", "last"]


def attempts(calm, outcomes, *, takes=0, **options):
    """A running queue with the key "a", and the times of its attempts, which return or raise each outcome in turn."""
    times, outcomes = [], iter(outcomes)

    async def reconcile(key):
        times.append(round(calm.loop.now, 3))
        await asyncio.sleep(takes)
        if isinstance(outcome := next(outcomes, None), Exception):
            raise outcome
        return outcome

    work = WorkQueue("test", reconcile, calm.loop.time, workers=4, **options)
    work.add("a")
    calm.spawn(work.run())
    return work, times


def test_the_back_off_doubles_up_to_its_limit_and_starts_anew_after_a_success(calm):
    _, times = attempts(calm, [ValueError()] * 13 + [100, ValueError()])
    calm.settle(200)
    gaps = [round(later - earlier, 3) for earlier, later in pairwise(times)]
    assert gaps[:13] == [min(FIRST_RETRY * 2**n, LONGEST_RETRY) for n in range(13)]
    assert times[14:] == [100, 100 + FIRST_RETRY]


def test_a_key_is_looked_at_again_at_the_time_that_it_asks_for(calm):
    _, times = attempts(calm, [7, 2])
    calm.settle(60)
    assert times == [0, 7, 7 + FIRST_RETRY]


def test_a_change_replaces_the_timer(calm):
    work, times = attempts(calm, [7])
    calm.settle(3)
    work.add("a")
    calm.settle(60)
    assert times == [0, 3]


def test_a_key_added_while_it_is_busy_is_done_once_more_and_not_at_the_same_time(calm):
    work, times = attempts(calm, [], takes=10)
    for _ in range(3):
        calm.settle(1)
        work.add("a")
    calm.settle(60)
    assert times == [0, 10]


def test_a_refusal_is_reported_once_for_each_reason_and_a_conflict_never(calm):
    denied, other, reported = Forbidden(403, "Forbidden", "no"), Forbidden(403, "Forbidden", "never"), []
    outcomes = [Conflict(409, "Conflict", "changed"), denied, denied, other]
    attempts(calm, outcomes, on_refusal=lambda key, error: reported.append(error))
    calm.settle()
    assert reported == [denied, other]
