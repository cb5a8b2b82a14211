"""The API server's only way to Services, pods and nodes: a relay that leads to loopback and nowhere else.

On this network a cluster IP is someone else's address, so it must never be dialled. `--enable-aggregator-routing` would
see to that too, but it also rules out the ExternalName Services through which aggregated APIs are reached here.
"""

import contextlib
import socket
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from pykueue.api.meta import Json
from pykueue.local.sandbox import LOOPBACK


class Relay:
    """An HTTP CONNECT proxy on a Unix socket, in threads of this process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._server = socketserver.ThreadingUnixStreamServer(str(path), _Tunnel)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    @property
    def configuration(self) -> Json:
        """The content of the API server's `--egress-selector-config-file`."""
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self._path)}}}
        return {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self) -> None:
        host, _, port = self.path.rpartition(":")
        with contextlib.suppress(OSError):  # either end may hang up at any time
            if host in (LOOPBACK, "localhost"):
                self._tunnel_to(int(port))
            else:
                self.send_error(HTTPStatus.FORBIDDEN, "the local cluster connects to loopback only")

    def _tunnel_to(self, port: int) -> None:
        with socket.create_connection((LOOPBACK, port)) as far:
            far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self.send_response_only(HTTPStatus.OK)
            self.end_headers()
            # A thread for each direction, since one may be full until the other has been read.
            back = threading.Thread(target=_pump, args=(far, self.connection), daemon=True)
            back.start()
            _pump(self.connection, far)
            back.join()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _pump(source: socket.socket, sink: socket.socket) -> None:
    """Copy bytes until either socket closes, and then end the other direction too."""
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
