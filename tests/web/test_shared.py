"""Who may see what in a shared dashboard, and for how long. The cluster is in memory."""

import asyncio
import json
import ssl
import time
from dataclasses import replace

import aiohttp
import msgspec
import pytest
import trustme
from click.testing import CliRunner
from playwright.async_api import expect
from yarl import URL

from pykueue.api import keys
from pykueue.cli import main
from pykueue.web.errors import Unavailable
from pykueue.web.routes import READS
from pykueue.web.shared.oidc import Grant, Provider, caller_of
from pykueue.web.shared.sessions import MAX_SESSIONS_EACH, Sessions
from pykueue.web.shared.settings import OidcSettings
from tests.support.cluster import eventually
from tests.web.provider import sign_in_as
from tests.web.stage import (
    ADMITTED,
    USER_ROLE,
    Stage,
    ask,
    condition,
    running,
    shared_dashboard,
    shows,
    sign_in,
)

in_module = pytest.mark.asyncio(loop_scope="module")
CLUSTER_WIDE = ("clusterqueues", "cohorts", "resourceflavors", "multikueueclusters", "nodes")


def world(*, with_other):
    """`ada` has namespace `a`, and may read all that belongs to no namespace."""
    stage = Stage()
    stage.grant("ada", *USER_ROLE, namespace="a")
    stage.grant("ada", *CLUSTER_WIDE)
    stage.queue("x", {"cpu": (4, 2)}, "x")
    stage.put("resourceflavors", "x", spec={})
    stage.put("multikueueclusters", "x", spec={})
    stage.local_queue("a/main", "x")
    stage.job("a/mine", metadata={"annotations": {keys.SUBMITTER: "ada"}})
    if with_other:
        stage.local_queue("b/main", "x", condition("Active", "Stopped", holds=False))
        stage.local_queue("b/x", "unknown")
        stage.put("localqueuepolicies", "b/main", spec={})
        stage.put("jobs", "b/unqueued", {"labels": {keys.QUEUE_NAME: "main"}}, spec={"suspend": True})
        stage.job("b/waits", condition("QuotaReserved", "ExceedsMaxQuota", holds=False))
        stage.job(
            "b/runs",
            *ADMITTED,
            **running("x", cpu=2),
            clusterName="x",
            metadata={"annotations": {keys.SUBMITTER: "bob"}},
        )
        stage.grant("bob", *USER_ROLE, namespace="b")
    return stage


async def titles(address, token, query=""):
    return sorted(row["title"] for row in (await ask(address, f"workloads?{query}", token))[1]["rows"])


@in_module
async def test_no_answer_depends_on_what_another_namespace_holds(monkeypatch):
    """It asks every route, so it also covers those that are added later."""
    monkeypatch.setattr("pykueue.web.unqueued.LOOK_EVERY", 0.02)
    monkeypatch.setattr("pykueue.web.cache.SAMPLE_SECONDS", 3600)
    names = ("x", "main", "job-mine", "job-runs", "job:unqueued", "b%2Fmain")
    routes = {route.format(namespace=where, name=name) for route in READS for where in "ab" for name in names}
    routes |= {
        f"workloads?{query}" for query in ("search=runs", "namespace=b", "user=bob", "worker=x", "state=Running")
    }
    async with shared_dashboard(world(with_other=False)) as alone, shared_dashboard(world(with_other=True)) as beside:
        await eventually(lambda: titles(beside, "bob"), ["runs", "unqueued", "waits"])
        assert await titles(alone, "ada") == ["mine"]
        for route in sorted(routes):
            answers = [json.dumps(await ask(address, route, "ada")) for address in (alone, beside)]
            assert answers[0] == answers[1], route
        for route in READS:
            assert (await ask(beside, route.format(namespace="a", name="x")))[0] == 401, route
        assert (await ask(beside, "workloads", "made-up"))[0] == 401
        assert (await ask(beside, "workloads/b/job-runs", "ada"))[0] == 403
        assert (await ask(beside, "workloads/a/job-runs", "ada"))[0] == 404


@in_module
async def test_rights_are_exact_and_a_revoked_one_lapses(later, monkeypatch):
    stage = world(with_other=True)
    stage.grant("eve", "workloads/job-runs", namespace="b")
    stage.grant("root", "workloads")
    async with shared_dashboard(stage) as address:
        assert await titles(address, "root") == ["mine", "runs", "waits"]
        assert await titles(address, "ada", "mine=true") == ["mine"]
        assert await titles(address, "eve") == []
        assert [(await ask(address, f"workloads/b/job-{name}", "eve"))[0] for name in ("runs", "waits")] == [200, 403]

        stage.rights["ada"].clear()
        del stage.rights["root"]
        later(21)
        assert await titles(address, "ada") == []
        assert (await ask(address, "workloads", "root"))[0] == 401

        assert "runs" in await titles(address, "bob")
        stage.frozen = "/apis/authorization"
        monkeypatch.setattr("pykueue.web.shared.reviews.PATIENCE", 0.1)
        later(21)
        assert (await ask(address, "workloads", "bob"))[0] == 502


@in_module
async def test_more_viewers_add_no_watch_and_more_requests_no_review(later):
    stage = world(with_other=True)
    for number in range(20):
        stage.grant(f"user-{number}", *USER_ROLE, "resourceflavors", "nodes")

    async def look(user):
        for route in ("workloads", "overview", "resourceflavors/x/nodes", "workloads/a/job-mine/explanation"):
            await ask(address, route, user)

    async with shared_dashboard(stage) as address:
        await asyncio.gather(*(look(f"user-{number}") for number in range(20)))
        reviews = stage.reviews
        await asyncio.gather(*(ask(address, "workloads", "user-0") for _ in range(50)))
        assert set(stage.watches.values()) == {1}
        assert stage.reviews - reviews < 10  # a kind that the cache comes to hold meanwhile takes one


@in_module
async def test_a_session_takes_only_its_own_pages_writes_and_ends():
    async with (
        shared_dashboard(world(with_other=False)) as address,
        aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http,
    ):
        own = {"Origin": address.rstrip("/")}

        async def post(path, headers, **body):
            async with http.post(f"{address}{path}", headers=headers, **body) as answer:
                return answer

        assert (await post("sign-in/token", own, json={"token": "wrong\n"})).status == 401
        assert (await http.get(f"{address}healthz")).status == 200
        assert (await post("sign-in/token", own, json=["ada"])).status == 400
        assert (
            await post("sign-in/token", {"Origin": "http://elsewhere.example"}, json={"token": "ada"})
        ).status == 403
        (cookie,) = (await post("sign-in/token", own, json={"token": "ada"})).cookies.values()
        assert (cookie["httponly"], cookie["samesite"]) == (True, "Strict")
        session = {"Cookie": f"{cookie.key}={cookie.value}"}

        path, cancel = "api/workloads/a/job-mine/actions", {"action": "cancel", "uid": "uid-job-mine"}
        await ask(address, "workloads", **session)
        for origin in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
            assert (await post(path, session | origin, json=cancel)).status == 403
        assert (await post(path, session | own, data=json.dumps(cancel))).status == 400
        assert (await post(path, session | own, json=cancel | {"uid": "its-predecessor"})).status == 409
        remedy = {"text": "Anything", "by": "User", "edits": []}
        assert (await post(path, session | own, json=cancel | {"action": "remedy", "remedy": remedy})).status == 409
        assert (await post(path, own, json=cancel)).status == 401

        await post("sign-out", session | own, json={})
        assert (await ask(address, "workloads", **session))[0] == 401


@in_module
async def test_an_expired_session_leaves_nothing_on_the_page(page):
    async with shared_dashboard(world(with_other=False), session_lifetime=3600) as address:
        await sign_in(page, f"{address}#/workloads", "ada")
        await shows(page.locator("tbody"), "mine")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("pykueue.web.shared.sessions.time", type("Clock", (), {"time": lambda: time.time() + 3600}))
            await expect(page.get_by_label("Kubernetes token")).to_be_visible()
        await expect(page.locator("body")).not_to_contain_text("mine")


@in_module
async def test_signing_in_with_a_provider_that_the_api_server_does_not_trust(browser, provider):
    stage = world(with_other=True)
    stage.grant("sso:lab", "workloads", namespace="a")
    oidc = provider.settings(username_claim="email", groups_claim="groups", groups_prefix="sso:")
    async with (
        shared_dashboard(stage, oidc=oidc) as address,
        await browser.new_context(ignore_https_errors=True) as context,
    ):
        page = await context.new_page()
        await page.goto(f"{address}#/workloads?order=name")
        await sign_in_as(page, "ada")
        await shows(page.get_by_role("banner"), "ada@example.com")
        await expect(page.locator("tbody .row-link")).to_have_text(["mine"])
        assert page.url == f"{address}#/workloads?order=name"

        await page.get_by_role("link", name="mine", exact=True).click()
        await shows(page.locator("main"), "The API server does not accept your credentials")
        await page.get_by_role("button", name="Sign out").click()
        for field, refusal in (("state", "not started in this browser"), ("nonce", "was not accepted")):
            await page.get_by_role("link", name="Sign in with").click()
            await expect(page.get_by_role("link", name="ada")).to_be_visible()
            await page.goto(page.url.replace(f"{field}%3D", f"{field}%3Danother"))
            await page.get_by_role("link", name="ada").click()
            await shows(page.locator("body"), "You are not signed in", refusal)
            await page.goto(address)


@in_module
async def test_the_provider_renews_an_id_token_and_checks_the_code_verifier(provider):
    client, callback = Provider(provider.settings()), "http://127.0.0.1:1/sign-in/callback"

    async def signed_in(**changes):
        url, attempt = await client.begin(callback, "")
        async with aiohttp.ClientSession() as http:
            answer = await http.get(
                f"{url}&as=ada", ssl=ssl.create_default_context(cafile=provider.ca_file), allow_redirects=False
            )
        code = URL(answer.headers["Location"]).query["code"]
        return await client.finish(callback, msgspec.structs.replace(attempt, **changes), code)

    renewed = await client.refresh(grant := await signed_in())
    assert (renewed.claims["email"], renewed.id_token != grant.id_token) == ("ada@example.com", True)
    with pytest.raises(Unavailable, match="not accepted: invalid_grant"):
        await signed_in(code_verifier="x" * 48)


@pytest.mark.parametrize(
    ("settings", "claims", "expected"),
    [
        ({"username_claim": "email"}, {"email": "a@b"}, ("a@b",)),
        ({"username_claim": "email"}, {"email": "a@b", "email_verified": False}, "not verified"),
        ({"username_claim": "sub"}, {}, ("https://idp#7",)),
        ({"username_claim": "sub", "username_prefix": "-"}, {}, ("7",)),
        ({"username_claim": "sub", "username_prefix": "-"}, {"sub": "system:admin"}, "keeps for itself"),
        ({"username_claim": "name"}, {}, "no claim name"),
        ({"username_claim": "sub", "groups_claim": "g", "groups_prefix": "o:"}, {"g": "x"}, ("https://idp#7", "o:x")),
        ({"username_claim": "sub", "groups_claim": "g"}, {"g": ["system:masters"]}, "keeps for itself"),
    ],
)
def test_claims_become_a_user_as_in_the_api_server(settings, claims, expected):
    arguments = {"iss": "https://idp", "sub": "7"} | claims, OidcSettings("https://idp", "id", **settings)
    if isinstance(expected, str):
        with pytest.raises(Unavailable, match=expected):
            caller_of(*arguments)
    else:
        caller = caller_of(*arguments)
        assert (caller.username, *caller.groups) == (*expected, "system:authenticated")


@in_module
async def test_a_session_lasts_as_long_as_its_id_token_is_renewed():
    class Renewing:
        async def refresh(self, grant):
            if grant.refresh_token == "revoked":
                raise Unavailable("Unauthorized", "")
            return replace(grant, id_token="new", claims={"iat": time.time(), "exp": time.time() + 300})

    sessions, expired = Sessions(3600, Renewing()), {"iat": time.time() - 300, "exp": time.time()}
    names = [sessions.start("ada", "old", Grant("old", expired, token)) for token in ("good", "revoked", "")]
    found = [await sessions.find(name) for name in names]
    assert [each and each.token for each in found] == ["new", None, None]
    for _ in range(MAX_SESSIONS_EACH):
        sessions.start("ada", "token")
    assert await sessions.find(names[0]) is None


@in_module
async def test_it_serves_tls_and_takes_up_a_renewed_certificate(tmp_path, monkeypatch):
    monkeypatch.setattr("pykueue.web.shared.server.CERTIFICATE_SECONDS", 0.05)

    def issue():
        authority, trust = trustme.CA(), ssl.create_default_context()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        authority.configure_trust(trust)
        return trust

    async def cookie(trust):
        headers = {"Origin": address.rstrip("/")}
        try:
            async with aiohttp.ClientSession() as http:
                answer = await http.post(f"{address}sign-in/token", json={"token": "ada"}, headers=headers, ssl=trust)
                return [(each.key, each["secure"]) for each in answer.cookies.values()]
        except aiohttp.ClientConnectorCertificateError:
            return None

    pem = tmp_path / "tls.pem"
    first = issue()
    async with shared_dashboard(world(with_other=False), tls_cert_file=pem, tls_private_key_file=pem) as address:
        assert await cookie(first) == [("__Host-pykueue-session", True)]
        second = issue()
        await eventually(lambda: cookie(second), [("__Host-pykueue-session", True)])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--address 0.0.0.0", "add --shared"),
        ("--shared --address 0.0.0.0", "in the clear; give --tls-cert-file"),
        ("--shared --address * --behind-proxy", "give --url"),
        ("--shared --behind-proxy --url http://queues.example", "--url must start with https://"),
        ("--shared --url https://example.com/queues", "must have no path"),
        (f"--shared --tls-cert-file {__file__}", "takes both"),
        ("--shared --oidc-client-id x", "takes both --oidc-issuer-url"),
        ("--shared --oidc-client-id x --oidc-issuer-url http://idp.example", "must start with https://"),
        ("--shared --oidc-client-id x --oidc-issuer-url https://idp --oidc-groups-claim g", "--oidc-username-claim"),
    ],
)
def test_unsafe_flags_are_refused_before_anything_starts(flags, words, tmp_path):
    result = CliRunner().invoke(main, ["dashboard", "--kubeconfig", str(tmp_path / "none"), *flags.split()])
    assert result.exit_code in (1, 2) and words in result.stderr
