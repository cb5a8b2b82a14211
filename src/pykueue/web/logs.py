"""A job's output, read with the viewer's own credentials: its last lines, and a stream that lasts while they may."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

import msgspec
from aiohttp import web

from pykueue.api.meta import Json, Wire
from pykueue.api.resources import JOB
from pykueue.client import related
from pykueue.client.logs import LogLine, Logs
from pykueue.client.objects import BadArgument
from pykueue.client.rows import job_rows
from pykueue.kube import KubeError
from pykueue.web import actions
from pykueue.web.errors import Unavailable
from pykueue.web.rows import Row
from pykueue.web.viewer import Viewer

LAST_LINES = 5
FIRST_LINES = 200
"""Of each container, with which a stream begins."""
LONGEST_LINE = 2000
MOST_PODS = 4
MOST_STREAMS_EACH = 8
CHECK_EVERY = 3.0
"""Seconds between two checks that the reader of a stream is still signed in, and still has the right."""
CHECK_PATIENCE = 10.0


class Source(Wire, frozen=True):
    pod: str = ""


async def ending(viewer: Viewer, row: Row) -> Json:
    """The cause and the exit code that `pykueue jobs` shows, and the last lines of the pod that tells most."""
    client, found = viewer.client, Json(cause="", exitCode=None, lines=[], gap="")
    try:
        job = await related.find_job(client, row.reference, row.summary.namespace)
        pods = await related.pods_of(client, job.target.namespace, await related.pods_query(client, job))
        owner, *_ = await related.owners_of(client, job.object.metadata)
        jobs = [await client.get(JOB, owner.key)] if owner.resource == JOB else []
        for listed in job_rows([row.workload], datetime.now(UTC), jobs=jobs, pods=filter(_has_failed, pods))[:1]:
            found |= {"cause": listed.cause, "exitCode": listed.exit_code}
            found |= {"message": listed.message} if row.state == "Failed" else {}
        await _require_right(viewer, row)
        notes: list[str] = []
        logs = Logs(client, job, "", {"tailLines": str(LAST_LINES)}, notes.append, partial(_telling, "", 1))
        with suppress(BadArgument):  # no pod has started, or none is left
            async with aclosing(logs.so_far()) as lines:
                found["lines"] = [_as_json(line) async for line in lines][-LAST_LINES:]
    except (KubeError, Unavailable) as error:
        found["gap"] = _in_words(error)
    return found


class Streams:
    """Sends logs as lines of JSON: a `LogLine`, a `note`, and at last `ended` if the job has. Owns their counts.

    A stream that stops otherwise is asked for again by the page, and that request is told why if it is refused.
    """

    def __init__(self) -> None:
        self._open = Counter[str]()

    async def send(
        self, request: web.Request, viewer: Viewer, row: Row, pod: str, admit: Callable[[], Awaitable[Viewer]]
    ) -> web.StreamResponse:
        """`admit` finds the viewer of this request anew."""
        await _require_right(viewer, row)
        job = await related.find_job(viewer.client, row.reference, row.summary.namespace)
        response, notes = web.StreamResponse(headers=_HEADERS), list[str]()
        logs = Logs(
            viewer.client, job, "", {"tailLines": str(FIRST_LINES)}, notes.append, partial(_telling, pod, MOST_PODS)
        )
        has_ended = asyncio.Event()

        async def write(item: Json) -> None:
            await response.write(msgspec.json.encode(item) + b"\n")

        async def copy() -> None:
            try:
                async with aclosing(logs.follow(has_ended.wait)) as lines:
                    async for line in lines:
                        await write(_as_json(line))
            except KubeError as error:
                notes.append(_in_words(error))
            while notes:
                await write({"note": notes.pop(0)})
            await write({"ended": has_ended.is_set()})

        async def guard() -> None:
            now = row
            while now.workload.metadata.uid == row.workload.metadata.uid:
                if now.state in ("Succeeded", "Failed", "Inactive"):
                    has_ended.set()
                await asyncio.sleep(CHECK_EVERY)
                async with asyncio.timeout(CHECK_PATIENCE):
                    await _require_right(latest := await admit(), now := latest.cache.row(row.key))
                await write({"note": notes.pop(0)} if notes else {})  # which also finds a reader who has left

        with self._counted(viewer.name):
            await response.prepare(request)
            tasks = [asyncio.create_task(guard()), asyncio.create_task(copy())]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                with suppress(ConnectionError, KubeError, TimeoutError, Unavailable):
                    await asyncio.gather(*done)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        return response

    @contextmanager
    def _counted(self, user: str) -> Iterator[None]:
        if self._open[user] >= MOST_STREAMS_EACH:
            raise Unavailable("Failed", f"You are reading {MOST_STREAMS_EACH} logs already. Close one of them.")
        self._open[user] += 1
        try:
            yield
        finally:
            self._open -= Counter([user])


_HEADERS = {"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"}  # or nginx would hold the lines back


async def _require_right(viewer: Viewer, row: Row) -> None:
    if not await actions.may_read_logs(viewer.client, namespace := row.summary.namespace):
        raise Unavailable.forbidden("read", "the logs of pods", namespace)


def _telling(name: str, most: int, pods: list[Json]) -> list[Json]:
    """The pod of that name or, of pods in the order of their age, those that run and then the last that failed."""
    if name:
        return [pod for pod in pods if pod["metadata"]["name"] == name]
    running = [pod for pod in pods if pod["status"].get("phase") == "Running"]
    others = sorted(
        (pod for pod in reversed(pods) if pod["status"].get("phase") != "Running"), key=_has_failed, reverse=True
    )
    chosen = {id(pod) for pod in (*running, *others)[:most]}
    return [pod for pod in pods if id(pod) in chosen]


def _has_failed(pod: Json) -> bool:
    return bool(pod["status"].get("phase") == "Failed")


def _as_json(line: LogLine) -> Json:
    return {"pod": line.pod, "container": line.container, "text": line.text[:LONGEST_LINE], "kept": line.kept}


def _in_words(error: KubeError | Unavailable) -> str:
    return (Unavailable.of(error) if isinstance(error, KubeError) else error).message
