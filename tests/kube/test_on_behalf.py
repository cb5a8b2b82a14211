"""A client that acts for somebody else shows the server that person's token, and nothing of its own."""

import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pykueue.kube import CredentialsError, Request, connect
from tests.support.proxy import write_kubeconfig


async def test_neither_our_certificate_nor_our_impersonation_goes_with_a_token(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_OPTIONAL
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.crt")
    authority.issue_cert("admin").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "admin.pem")
    seen = []

    async def note(request):
        headers = request.headers
        seen.append(
            (bool(request.get_extra_info("peercert")), headers["Authorization"], headers.get("Impersonate-User"))
        )
        return web.json_response({})

    await (server := RawTestServer(note)).start_server(ssl=tls)
    user = {"client-certificate": str(pem), "client-key": str(pem), "token": "ours", "as": "root"}
    cluster = {"server": f"https://127.0.0.1:{server.port}", "certificate-authority": str(ca)}
    async with server, connect(write_kubeconfig(tmp_path / "tls", cluster, user)) as client:
        for each in (client, client.on_behalf("theirs"), client):
            await each.read(Request("GET", "/api"))
    assert seen == [(True, "Bearer ours", "root"), (False, "Bearer theirs", None), (True, "Bearer ours", "root")]

    async with connect(
        write_kubeconfig(tmp_path / "plain", {"server": cluster["server"].replace("https", "http")}, {})
    ) as client:
        with pytest.raises(CredentialsError, match="by https"):
            await client.on_behalf("theirs").read(Request("GET", "/api"))
