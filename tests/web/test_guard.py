"""Who gets an answer from the dashboard's port. None of this needs a cluster."""

import asyncio
import re

import aiohttp
import pytest
from yarl import URL

from pykueue.kube import Client
from pykueue.web.server import serving


class Silence:
    async def send(self, request):
        await asyncio.Future()


@pytest.fixture
async def address():
    async with serving(Client(Silence()), namespace="team") as address:
        yield URL(address)


async def ask(url, method="GET", **headers):
    async with aiohttp.request(method, url, headers=headers, allow_redirects=False) as answer:
        return answer.status, await answer.text(), answer.headers


async def test_nothing_is_served_without_the_token(address):
    token = address.parts[1]
    for path in ("/", "/app.js", "/api/status", f"/{token[:-1]}/", f"/{token}0/", f"/x/{token}/", "/é/", "//"):
        status, text, headers = await ask(address.with_path(path))
        assert status == 403, path
        assert token not in text + str(headers)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # through ssh -L
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example:80"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
async def test_host_and_origin(address, headers, status):
    assert (await ask(address / "api/status", **headers))[0] == status


@pytest.mark.parametrize(
    ("origin", "content_type", "words"),
    [
        (None, "application/json", "only its own page"),
        ("http://elsewhere.example", "application/json", "only its own page"),
        ("{}", "text/plain", "application/json"),
        ("{}", "application/json", "malformed"),
    ],
)
async def test_only_its_own_page_may_act(address, origin, content_type, words):
    headers = {"Content-Type": content_type} | ({"Origin": origin.format(address.origin())} if origin else {})
    assert words in (await ask(address / "api/workloads/team/job-x/actions", "POST", **headers))[1]


async def test_it_serves_only_its_own_files(address):
    assert (await ask(URL(f"{address}..%2Fserver.py", encoded=True)))[0] == 404
    status, _, headers = await ask(str(address).rstrip("/"))
    assert (status, headers["Location"]) == (302, address.path)


async def test_the_page_may_load_nothing_from_elsewhere(address):
    _, _, headers = await ask(address)
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert set(re.findall(r"(?<=[a-z'] )[^ ;]+", headers["Content-Security-Policy"])) == {
        "'none'",
        "'self'",
        "'script'",
    }
    assert headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [("", 503, "Reading the Workloads"), ("offset=-1", 400, "offset"), ("state=Odd", 400, "state")],
)
async def test_an_answer_without_data_says_why(address, query, status, words):
    found, text, _ = await ask(f"{address}api/workloads?{query}")
    assert (found, words in text) == (status, True)
