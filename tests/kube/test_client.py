import asyncio
import json
import sys

import pytest

from pykueue.api.resources import LEASE
from pykueue.kube import ApiError, Conflict, CredentialsError, Fenced, Invalid, NotFound, Request, Unreachable, connect
from tests.kube.helpers import CONFIG_MAPS, SERVICE_ACCOUNTS, config_map
from tests.support.proxy import admin_token, write_kubeconfig

pytestmark = pytest.mark.cluster


async def test_every_verb(client, namespace):
    key = f"{namespace}/a"
    created = await client.create(CONFIG_MAPS, config_map(namespace, "a", x="1"))
    await client.replace(CONFIG_MAPS, created | {"data": {"x": "2", "y": "2"}})
    await client.patch(CONFIG_MAPS, key, {"data": {"y": None, "z": "3"}})
    await client.apply(CONFIG_MAPS, key, {"data": {"x": "4"}}, manager="other")
    found = await client.get(CONFIG_MAPS, key)
    assert found["data"] == {"x": "4", "z": "3"}
    assert {entry["manager"] for entry in found["metadata"]["managedFields"]} == {"pykueue", "other"}
    with pytest.raises(Conflict, match="already exists"):
        await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    with pytest.raises(Invalid, match=r"metadata\.name"):
        await client.create(CONFIG_MAPS, config_map(namespace, "No Good"))
    with pytest.raises(Conflict):
        await client.delete(CONFIG_MAPS, key, resource_version=created["metadata"]["resourceVersion"])
    with pytest.raises(NotFound, match=r'"a\?watch=1" not found'):
        await client.get(CONFIG_MAPS, f"{key}?watch=1")
    await client.delete(CONFIG_MAPS, key, uid=created["metadata"]["uid"])
    assert await client.list(CONFIG_MAPS, namespace) == []


async def test_lists_come_in_pages(client, proxy, namespace, monkeypatch):
    monkeypatch.setattr("pykueue.kube.client.PAGE_SIZE", 2)
    for name in "abcdef":
        await client.create(CONFIG_MAPS, config_map(namespace, name, metadata={"labels": {"name": name}}))
    found = await client.list(CONFIG_MAPS, namespace, label_selector="name notin (b, z)")
    assert [item["metadata"]["name"] for item in found] == list("acdef")
    assert len(proxy.requests("GET")) == 3


async def test_retry_after_is_honoured(client, proxy, namespace):
    proxy.answer("POST", 429, headers={"Retry-After": "1"})
    await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    first, second = proxy.requests("POST")
    assert second.at - first.at >= 1


async def test_server_errors_are_retried_a_few_times(client, proxy, namespace):
    proxy.answer("GET", 503, times=4)
    assert await client.list(CONFIG_MAPS, namespace) == []
    proxy.answer("POST", 500, times=5)
    with pytest.raises(ApiError) as caught:
        await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    assert caught.value.may_have_landed


async def test_a_failed_webhook_is_definite(client, proxy, namespace):
    proxy.answer("POST", 500, message='Internal error occurred: failed calling webhook "x"')
    with pytest.raises(ApiError) as caught:
        await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    assert not caught.value.may_have_landed


async def test_a_creation_with_a_generated_name_is_not_repeated(client, proxy, namespace):
    proxy.lose_reply("POST")
    with pytest.raises(Unreachable):
        await client.create(CONFIG_MAPS, {"metadata": {"namespace": namespace, "generateName": "a-"}})
    assert len(await client.list(CONFIG_MAPS, namespace)) == 1


async def test_a_silent_connection_is_given_up(proxy, monkeypatch):
    monkeypatch.setattr("pykueue.kube.http.SERVER_SECONDS", 1)
    monkeypatch.setattr("pykueue.kube.http.GRACE_SECONDS", 0.1)
    proxy.go_silent("POST")
    async with connect(proxy.kubeconfig) as client:
        assert await client.username() == "admin"
    assert proxy.seen[0].query["timeout"] == "1s"


async def test_the_fence_is_asked_before_each_attempt_but_spares_reads_and_leases(client, proxy, namespace):
    proxy.answer("POST", 503)
    client = client.fenced(lambda: not proxy.seen)
    with pytest.raises(Fenced) as caught:
        await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    assert caught.value.may_have_landed
    assert await client.list(CONFIG_MAPS, namespace) == []
    assert await client.username() == "admin"
    assert await client.create(LEASE, {"metadata": {"namespace": namespace, "name": "a"}})


async def test_the_fence_is_asked_after_connecting(client, proxy, namespace):
    answers = iter([True, False])
    client = client.fenced(lambda: next(answers))
    with pytest.raises(Fenced):
        await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    assert proxy.seen == []


async def test_the_rate_limit_holds_back_all_but_leases(proxy, namespace):
    async with connect(proxy.kubeconfig, qps=0.001, burst=2) as client:
        await client.username()
        await client.username()
        third = asyncio.create_task(client.username())
        await asyncio.sleep(0.1)
        assert await client.list(LEASE, namespace) == []
        assert len(proxy.requests("POST")) == 2
        third.cancel()


async def test_a_rotated_token_is_picked_up(admin, proxy, namespace, tmp_path, monkeypatch):
    async def rotate_to(account):
        await admin.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": namespace, "name": account}})
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        issued = json.loads(await admin.write(Request("POST", path, body=b"{}")))
        (tmp_path / "token").write_text(issued["status"]["token"] + "\n")

    (tmp_path / "token").write_text("lapsed")
    async with connect(write_kubeconfig(tmp_path / "c", proxy.cluster, proxy.user | {"tokenFile": "token"})) as client:
        with pytest.raises(CredentialsError, match="refused our credentials"):
            await client.username()
        monkeypatch.setattr("pykueue.kube.credentials.TOKEN_FILE_SECONDS", 0)
        await rotate_to("on-refusal")
        assert (await client.username()).endswith(":on-refusal")
        await rotate_to("on-schedule")
        assert (await client.username()).endswith(":on-schedule")


async def test_a_plugin_may_issue_a_certificate(proxy, tmp_path):
    pem = (tmp_path / "client.pem").read_text()
    output = json.dumps({"status": {"clientCertificateData": pem, "clientKeyData": pem}})
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    user = {"exec": plugin | {"args": ["-c", f"print({output!r})"]}}
    async with connect(write_kubeconfig(tmp_path / "c", proxy.cluster, user)) as client:
        assert await client.username() == "admin"


async def test_a_wrong_certificate_is_one_clear_line(proxy, tmp_path):
    cluster = proxy.cluster | {"tls-server-name": "another.test"}
    async with connect(write_kubeconfig(tmp_path / "c", cluster, proxy.user)) as client:
        with pytest.raises(Unreachable, match=r"another\.test.*check certificate-authority and tls-server-name"):
            await client.create(CONFIG_MAPS, {})


async def test_proxy_url(control_plane, tmp_path):
    tunnels = []

    async def pipe(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection(*control_plane.url.removeprefix("https://").split(":"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        cluster = {
            "server": control_plane.url,
            "certificate-authority": str(control_plane.ca_file),
            "proxy-url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}",
        }
        async with connect(write_kubeconfig(tmp_path / "c", cluster, {"token": admin_token(control_plane)})) as client:
            assert await client.username() == "admin"
    assert [line.split()[0] for line in tunnels] == [b"CONNECT"]
