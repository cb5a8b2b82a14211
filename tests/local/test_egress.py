import socket
from contextlib import closing

import pytest

from pykueue.local.egress import Relay


@pytest.fixture
def tunnel(tmp_path_factory):
    path = tmp_path_factory.mktemp("relay") / "socket"
    with closing(Relay(path)), socket.socket(socket.AF_UNIX) as near:
        near.settimeout(10)
        near.connect(str(path))
        yield near


def test_it_relays_both_ways_to_loopback(tunnel):
    with socket.create_server(("127.0.0.1", 0)) as server:
        tunnel.sendall(b"CONNECT localhost:%d HTTP/1.1\r\n\r\n" % server.getsockname()[1])
        assert tunnel.recv(999) == b"HTTP/1.0 200 OK\r\n\r\n"
        with server.accept()[0] as far:
            tunnel.sendall(b"there")
            far.sendall(b"back")
            assert (far.recv(9), tunnel.recv(9)) == (b"there", b"back")
        assert tunnel.recv(9) == b""


def test_it_dials_nothing_for_a_cluster_ip(tunnel, monkeypatch):
    dialled = []
    monkeypatch.setattr(socket, "create_connection", dialled.append)
    tunnel.sendall(b"CONNECT 10.0.0.7:443 HTTP/1.1\r\n\r\n")
    assert tunnel.recv(999).startswith(b"HTTP/1.0 403")
    assert dialled == []
