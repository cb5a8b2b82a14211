"""Reading logs from containers that cannot be read, and over streams that break off. The API server is a script."""

import asyncio

import pytest

from pykueue.api.meta import Untyped
from pykueue.api.resources import JOB
from pykueue.client import logs
from pykueue.client.objects import Target
from pykueue.client.related import FoundJob
from pykueue.kube import ApiError, Forbidden, Unreachable

NEVER_STARTED = ApiError(400, "BadRequest", 'container "main" is terminated')
DEAD_NODE = ApiError(500, "InternalError", "no route to host")


class Script:
    """A Job whose pods answer each request for their log with the next of their `streams`. Then the Job ends."""

    def __init__(self, monkeypatch, **streams):
        self.streams, self.asked, self.notes, self.ended = streams, [], [], asyncio.Event()
        self.job = FoundJob(Target(JOB, "a", "team"), Untyped.of({"metadata": {"name": "a"}, "spec": {}}))
        monkeypatch.setattr(logs, "_POLL_SECONDS", 0.001)
        monkeypatch.setattr(logs.related, "find_job", lambda *_: asyncio.sleep(0, self.job))
        monkeypatch.setattr(logs.related, "pods_query", lambda *_: asyncio.sleep(0))
        monkeypatch.setattr(logs.related, "pods_of", lambda *_: asyncio.sleep(0, list(map(self.pod, streams))))
        monkeypatch.setattr(logs.waiting, "wait", lambda *_: self.ended.wait())

    def pod(self, name):
        metadata = {"name": name, "namespace": "team", "uid": name, "creationTimestamp": name}
        status = {"containerStatuses": [{"name": "main", "restartCount": 0, "state": {"running": {}}}]}
        return {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": status}

    async def watch(self, request):
        self.asked.append(request.params)
        left = self.streams[request.path.split("/")[-2]]
        stream = left.pop(0) if len(left) > 1 else left[0]
        if all(len(each) == 1 for each in self.streams.values()):
            self.ended.set()
        for item in stream:
            if isinstance(item, Exception):
                raise item
            yield item.encode()

    async def read(self, *, follow=False, **params):
        reader = logs.Logs(self, self.job, "", params, self.notes.append)
        return [line.text async for line in (reader.follow() if follow else reader.so_far())]


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("error", [NEVER_STARTED, DEAD_NODE, Unreachable("reset")])
async def test_a_pod_that_cannot_be_read_is_noted_once_and_hides_no_other(monkeypatch, error, follow):
    script = Script(monkeypatch, first=[[error]], retry=[["done"]])
    assert await script.read(follow=follow) == ["done"]
    assert script.notes == [f"cannot read the log of pod first, container main: {error}"]


@pytest.mark.parametrize("follow", [False, True])
async def test_it_is_an_error_if_no_pod_can_be_read_or_a_right_is_missing(monkeypatch, follow):
    with pytest.raises(ApiError, match="no log of job"):
        await Script(monkeypatch, only=[[DEAD_NODE]]).read(follow=follow)
    with pytest.raises(Forbidden):
        await Script(monkeypatch, a=[[Forbidden(403, "Forbidden", "no")]], b=[["x"]]).read(follow=follow)


@pytest.mark.parametrize("cut", [[], [Unreachable("reset")]], ids=["closed", "broken"])
@pytest.mark.parametrize("timestamps", ["", "true"])
async def test_a_stream_that_ends_early_goes_on_with_no_line_lost_or_repeated(monkeypatch, cut, timestamps):
    stamped = [("01.1", "one"), ("02.1", "two"), ("02.5", "same"), ("02.5", "same"), ("03.0", "last")]
    lines = [f"2026-01-01T00:00:{at}00000000Z {text}" for at, text in stamped]
    script = Script(monkeypatch, pod=[[*lines[:3], *cut], lines[1:], lines[4:]])
    found = await script.read(follow=True, tailLines="3", timestamps=timestamps)
    assert found == (lines if timestamps else [text for _, text in stamped])
    assert script.asked[1].get("sinceTime") == "2026-01-01T00:00:02Z" and "tailLines" not in script.asked[1]
