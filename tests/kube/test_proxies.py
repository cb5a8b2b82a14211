import asyncio

import pytest
from yarl import URL

from pykueue.kube import CredentialsError, Request, Unreachable
from pykueue.kube.http import HttpTransport
from pykueue.kube.kubeconfig import Cluster, Target, User
from pykueue.kube.proxies import proxy_from


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.example.test", "", True),
        ("localhost", "", False),
        ("127.0.0.2", "", False),
        ("[::1]", "", False),
        ("api.example.test", "other, *", False),
        ("api.example.test", "Example.Test", False),
        ("example.test", "example.test", False),
        ("example.test", ".example.test", True),
        ("api.example.test", "*.example.test", False),
        ("notexample.test", "example.test,,", True),
        ("example.test", "example.test:443", False),
        ("example.test:6443", "example.test:443", True),
        ("192.0.2.7", "192.0.2.1/24", False),
        ("192.0.2.7", "198.51.100.0/24,2.7,not/a range", True),
        ("192.0.2.7:6443", "192.0.2.7:6443", False),
        ("[2001:db8::1]", "2001:db8::/32", False),
        ("[2001:db8::1]", "2001:db8:0::1", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", False),
    ],
)
def test_no_proxy(server, no_proxy, proxied):
    found = proxy_from({"https_proxy": "proxy.test:3128", "no_proxy": no_proxy}, URL(f"https://{server}"))
    assert found == (URL("http://proxy.test:3128") if proxied else None)


def test_the_variable_follows_the_scheme_and_upper_case_wins():
    environment = {"HTTPS_PROXY": "https://a.test", "https_proxy": "b.test", "http_proxy": "c.test"}
    assert proxy_from(environment, URL("https://api.test")) == URL("https://a.test")
    assert proxy_from(environment, URL("http://api.test")) == URL("http://c.test")
    assert proxy_from({"HTTP_PROXY": "c.test"}, URL("https://api.test")) is None
    with pytest.raises(CredentialsError, match=r"^HTTPS_PROXY must be .* add api.test to NO_PROXY$"):
        proxy_from({"HTTPS_PROXY": "socks5://me:secret@a.test"}, URL("https://api.test"))


async def test_a_request_goes_to_the_proxy_and_a_failure_names_it(monkeypatch):
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@{address}")
        monkeypatch.setenv("NO_PROXY", "other.invalid")
        transport = HttpTransport(Target("a test", Cluster(server="https://api.invalid"), User()))
        assert transport._proxy.port == proxy.sockets[0].getsockname()[1]  # before anything is sent
        with pytest.raises(Unreachable, match=f"403 Forbidden; check it and the proxy http://{address}, .*HTTPS_PROXY"):
            await transport.send(Request("GET", "/version"))
        await transport.aclose()
    assert asked[0].startswith(b"CONNECT api.invalid:443 ")
