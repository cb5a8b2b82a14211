import asyncio
import base64
import json
import ssl
from contextlib import aclosing

import pytest
import trustme
import yaml
from cryptography.hazmat.primitives import serialization

from pykueue.kube import Request, Unreachable
from pykueue.kube.untrusted import RedactingTransport, UnsafeKubeconfig, parse_untrusted

SECRET = "s3cret"
AUTHORITY = trustme.CA()
CLIENT = AUTHORITY.issue_cert("client")


def encoded(pem):
    return base64.b64encode(pem).decode()


def kubeconfig(cluster=None, user=None, *, spare_cluster=None, spare_user=None):
    server = {"server": f"https://{SECRET}.test:6443"}
    document = {
        "current-context": SECRET,
        "contexts": [{"name": SECRET, "context": {"cluster": SECRET, "user": SECRET}}],
        "clusters": [
            {"name": SECRET, "cluster": server | (cluster or {})},
            {"name": "spare", "cluster": server | (spare_cluster or {})},
        ],
        "users": [{"name": SECRET, "user": {"token": SECRET} | (user or {})}, {"name": "spare", "user": spare_user}],
    }
    return yaml.safe_dump(document).encode()


def encrypted_key():
    key = serialization.load_pem_private_key(CLIENT.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return encoded(key.private_bytes(*form, serialization.BestAvailableEncryption(b"password")))


CERTIFICATE = {"client-certificate-data": encoded(CLIENT.cert_chain_pems[0].bytes())}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(12))
REFUSED = {
    "users[0].user.tokenFile is a file path": kubeconfig(user={"tokenFile": SECRET}),
    "users[1].user.tokenFile is a file path": kubeconfig(spare_user={"tokenFile": SECRET}),
    "users[1].user.client-key is a file path": kubeconfig(spare_user={"client-key": SECRET}),
    "user.client-certificate is a file path": kubeconfig(user={"client-certificate": SECRET}),
    "user.exec would run a program": kubeconfig(user={"exec": {"command": SECRET}}),
    "user.auth-provider would load a plugin": kubeconfig(user={"auth-provider": {"name": SECRET}}),
    "user.username is basic": kubeconfig(user={"username": SECRET}),
    "user.password is basic": kubeconfig(user={"password": SECRET}),
    "[1].cluster.insecure-skip-tls-verify would": kubeconfig(spare_cluster={"insecure-skip-tls-verify": True}),
    "[1].cluster.certificate-authority is a file": kubeconfig(spare_cluster={"certificate-authority": SECRET}),
    "[1].cluster.server is empty": kubeconfig(spare_cluster={"server": ""}),
    "cluster.proxy-url would": kubeconfig({"proxy-url": f"https://{SECRET}.test"}),
    "server is plain HTTP": kubeconfig({"server": f"HTTP://{SECRET}.test"}),
    "server holds a username": kubeconfig({"server": f"https://me:{SECRET}@a.test"}),
    "server is not a URL whose host": kubeconfig({"server": f"https://{SECRET}_.test"}),
    "server is not a URL": kubeconfig({"server": f"unix:///{SECRET}"}),
    "is not a URL": kubeconfig({"server": f"https://a.test:{SECRET}"}),
    "not a URL": kubeconfig({"server": f"https://a.test/?{SECRET}"}),
    "certificates cannot be loaded": kubeconfig({"certificate-authority-data": SECRET}),
    "needs its key": kubeconfig(user=CERTIFICATE),
    "client-key-data is encrypted": kubeconfig(user=CERTIFICATE | {"client-key-data": encrypted_key()}),
    "Expected `str | null`, got `array`": kubeconfig(user={"token": [SECRET]}),
    "token has a line break": kubeconfig(user={"token": f"{SECRET}\r\nX: y"}),
    "current-context names no entry": kubeconfig().replace(b"current-context: s", b"current-context: xs"),
    "names no entry": b"",
    "the form of a kubeconfig": SECRET.encode(),
    "not valid YAML": f"token: '{SECRET}".encode(),
    "with no key twice": f"{SECRET}: 1\n{SECRET}: 2".encode(),
    "256 KiB": b"#" * 300_000,
    "16 levels": b"[" * 100_000,
    "valid YAML": BOMB.encode(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_says_which_field_and_quotes_nothing(words):
    with pytest.raises(UnsafeKubeconfig) as refusal:
        parse_untrusted(REFUSED[words])
    assert words in str(refusal.value)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        kubeconfig({"server": "https://[::1]:6443", "insecure-skip-tls-verify": False}),
        kubeconfig({"server": "https://API.Example.test/prefix", "proxy-url": ""}, {"exec": None}),
        kubeconfig({"certificate-authority-data": encoded(AUTHORITY.cert_pem.bytes())}),
        kubeconfig(user=CERTIFICATE | {"client-key-data": encoded(CLIENT.private_key_pem.bytes())}),
        kubeconfig(spare_user={"exec": {"command": "unused"}}),
        b"\xef\xbb\xbf---\r\n# saved on Windows\r\n---\r\n" + kubeconfig().replace(b"\n", b"\r\n"),
        json.dumps(yaml.safe_load(kubeconfig()), indent="\t").encode(),
    ],
    ids=["ipv6", "empty fields", "authority", "certificate", "unused plugin", "bom and crlf", "json"],
)
def test_inline_credentials_are_accepted(content):
    assert parse_untrusted(content).user.token == SECRET


async def test_errors_hold_neither_the_address_nor_an_echoed_token():
    async def echo(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))
        writer.close()

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("127.0.0.1").configure_cert(tls)
    async with await asyncio.start_server(echo, "127.0.0.1", ssl=tls) as server:
        address = {"server": f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"}
        trusting = parse_untrusted(
            kubeconfig(address | {"certificate-authority-data": encoded(AUTHORITY.cert_pem.bytes())})
        )
        async with aclosing(RedactingTransport(trusting, "east")) as transport:
            assert b"Authorization: Bearer ...\r\n" in (await transport.send(Request("GET", "/"))).body
        async with aclosing(RedactingTransport(parse_untrusted(kubeconfig(address)), "east")) as transport:
            with pytest.raises(Unreachable, match=r"^east is unreachable: its certificate is not trusted\D*$"):
                await transport.send(Request("GET", "/"))
