"""A loopback proxy in front of a real API server, which misbehaves on request."""

import asyncio
import ssl
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
import trustme
import yaml
from aiohttp import web
from yarl import URL

TLS_NAME = "api.proxy.test"


def write_kubeconfig(path, cluster, user):
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(yaml.safe_dump(config))
    return path


def admin_token(control_plane):
    return yaml.safe_load(control_plane.admin_kubeconfig.read_text())["users"][0]["user"]["token"]


@dataclass
class Seen:
    verb: str  # the HTTP method, or WATCH
    path: str
    query: dict
    at: float


class Proxy:
    """Use with `async with`, and connect with `kubeconfig`. Callers prove themselves by a client certificate."""

    def __init__(self, control_plane, folder):
        self.upstream = control_plane
        self.seen = []
        self.watches_flow = asyncio.Event()
        self.watches_flow.set()
        self.authority = trustme.CA()
        self._folder = folder
        self._faults = []
        self.watches = []

    def answer(self, verb, status, *, times=1, message="trouble", headers=None):
        """Answer in the server's stead."""

        async def fault(request):
            return web.json_response({"kind": "Status", "message": message}, status=status, headers=headers)

        self._faults += [(verb, fault)] * times

    def lose_reply(self, verb, *, times=1):
        """Let the request take effect, then hang up."""

        async def fault(request):
            await self._forward(request)
            request.transport.abort()
            return web.Response()

        self._faults += [(verb, fault)] * times

    def go_silent(self, verb, *, times=1):
        """Keep the connection open, and do nothing."""
        self._faults += [(verb, lambda request: asyncio.Event().wait())] * times

    def hold_reply(self, verb):
        """Returns two events: one set when the server has answered, and one to set to let that answer through."""
        answered, let_through = asyncio.Event(), asyncio.Event()

        async def fault(request):
            response = await self._forward(request)
            answered.set()
            await let_through.wait()
            return response

        self._faults.append((verb, fault))
        return answered, let_through

    def cut_watches(self):
        for transport in self.watches:
            transport.abort()

    def requests(self, verb):
        return [request for request in self.seen if request.verb == verb]

    async def __aenter__(self):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.verify_mode = ssl.CERT_REQUIRED
        self.authority.configure_trust(tls)
        self.authority.issue_cert(TLS_NAME).configure_cert(tls)
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self._upstream_tls = {}
        app = web.Application(client_max_size=2**23)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.authority.cert_pem.write_to_path(self._folder / "ca.crt")
        self.authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(self._folder / "client.pem")
        self.cluster = {
            "server": f"https://127.0.0.1:{self._runner.addresses[0][1]}",
            "certificate-authority": "ca.crt",
            "tls-server-name": TLS_NAME,
        }
        self.user = {"client-certificate": "client.pem", "client-key": "client.pem"}
        self.kubeconfig = write_kubeconfig(self._folder / "proxy.kubeconfig", self.cluster, self.user)
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        verb = "WATCH" if "watch" in request.query else request.method
        await request.read()
        self.seen.append(Seen(verb, request.path, dict(request.query), asyncio.get_running_loop().time()))
        for fault in self._faults:
            if fault[0] == verb:
                self._faults.remove(fault)
                return await fault[1](request)
        return await self._forward(request)

    async def _forward(self, request):
        plane = self.upstream
        if plane.url not in self._upstream_tls:
            self._upstream_tls[plane.url] = ssl.create_default_context(cafile=plane.ca_file)
        async with self._session.request(
            request.method,
            URL(plane.url + request.raw_path, encoded=True),
            data=await request.read(),
            headers={
                "Authorization": request.headers.get("Authorization") or f"Bearer {admin_token(plane)}",
                "Content-Type": request.content_type,
            },
            ssl=self._upstream_tls[plane.url],
        ) as answer:
            if "watch" in request.query and answer.ok:
                return await self._relay(request, answer)
            return web.Response(status=answer.status, body=await answer.read())

    async def _relay(self, request, answer):
        response = web.StreamResponse()
        await response.prepare(request)
        transport = request.transport
        self.watches.append(transport)
        try:
            with suppress(aiohttp.ClientError, ConnectionError):
                async for chunk in answer.content.iter_any():
                    await self.watches_flow.wait()
                    await response.write(chunk)
                await self.watches_flow.wait()
        finally:
            self.watches.remove(transport)
        return response
