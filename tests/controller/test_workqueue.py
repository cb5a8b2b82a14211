import asyncio
import time

from pykueue.controller.workqueue import WorkQueue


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
