"""One port for the webhooks and the aggregated APIs, on both event loops."""

import asyncio
import contextlib
import ssl

import aiohttp
import pytest
import trustme
import uvloop
from aiohttp import web

from pykueue.api.config import Configuration
from pykueue.api.config.settings import InternalCertManagement, Webhook
from pykueue.controller.webhooks import port as module
from pykueue.controller.webhooks.certificates import serving_tls
from pykueue.local.sandbox import LOOPBACK, free_ports

SERVICE = "webhooks.example.svc"
SERVERS, FRONT_PROXY, STRANGER = trustme.CA(), trustme.CA().create_child_ca(), trustme.CA()


async def whoami(request):
    return web.Response(text="certified" if request.get_extra_info("peercert") else "unknown")


def webhooks():
    (app := web.Application()).router.add_get("/hook", whoami)
    return app


def client_tls(authority=None):
    context = ssl._create_unverified_context()
    if authority:
        authority.issue_cert("client").configure_cert(context)
    return context


@contextlib.asynccontextmanager
async def listening(folder):
    certificate = SERVERS.issue_cert(SERVICE)
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    given = {"webhook": Webhook(cert_dir=str(folder)), "internal_cert_management": InternalCertManagement(False)}
    tls, port, [number] = (
        await serving_tls(None, Configuration(**given), []),
        module.WebhookPort(webhooks, SERVICE),
        free_ports(1),
    )
    (apis := port.webhooks()).router.add_get("/apis", whoami)
    async with port.listening(LOOPBACK, number, tls.context):
        yield number, port.sharing(apis, tls.context_trusting(FRONT_PROXY.cert_pem.bytes().decode()))


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_only_callers_of_the_apis_are_asked_for_a_certificate(tmp_path, run):
    proxy, stranger = client_tls(FRONT_PROXY), client_tls(STRANGER)

    async def main():
        async with listening(tmp_path) as (number, sharing), aiohttp.ClientSession() as http:

            async def get(path, tls, name=None):
                async with http.get(f"https://{LOOPBACK}:{number}{path}", ssl=tls, server_hostname=name) as answer:
                    return await answer.text() or answer.status

            assert await get("/apis", proxy) == 404  # and this connection must not be kept
            async with sharing:
                assert await get("/apis", proxy) == "certified"  # by an intermediate authority
                assert await get("/apis", client_tls()) == await get("/hook", client_tls()) == "unknown"
                with pytest.raises(aiohttp.ClientError):
                    await get("/apis", stranger)
                assert await get("/hook", stranger, SERVICE) == "unknown"
                assert await get("/apis", client_tls(FRONT_PROXY), SERVICE) == 404
            assert await get("/apis", proxy) == 404

    run(main())


async def test_a_hello_may_come_in_pieces_and_a_silent_caller_is_dropped(tmp_path, monkeypatch):
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        client_tls().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=SERVICE).do_handshake()
    hello = sent.read()
    async with listening(tmp_path) as (number, _):
        reader, writer = await asyncio.open_connection(LOOPBACK, number)
        for piece in (hello[:3], hello[3:40], hello[40:]):
            writer.write(piece)
            await asyncio.sleep(0.01)
        assert await reader.read(1) == hello[:1]
        writer.close()
        monkeypatch.setattr(module, "HELLO_SECONDS", 0.01)
        reader, writer = await asyncio.open_connection(LOOPBACK, number)
        assert await reader.read() == b""
        writer.close()
