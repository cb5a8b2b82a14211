"""The shared dashboard's HTTP server: signing in and out, and finding the viewer of each request."""

import asyncio
import base64
import logging
import secrets
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from urllib.parse import quote

import msgspec
from aiohttp import web
from yarl import URL

from pykueue.api.access import Caller
from pykueue.api.meta import Resource
from pykueue.api.workload import Workload
from pykueue.client.explaining import Explainer
from pykueue.kube import Client, Forbidden
from pykueue.web.cache import ClusterCache
from pykueue.web.errors import DashboardError, Unavailable
from pykueue.web.routes import api_routes, as_json, read_body
from pykueue.web.shared.oidc import Attempt, Grant, Provider, caller_of
from pykueue.web.shared.reviews import Reviews
from pykueue.web.shared.sessions import Sessions
from pykueue.web.shared.settings import Settings
from pykueue.web.site import application, in_background, listening, page_routes
from pykueue.web.viewer import Viewer, Visible

log = logging.getLogger(__name__)

ATTEMPT_SECONDS = 600
CERTIFICATE_SECONDS = 60.0
FIRST_LIST_SECONDS = 3.0
LONGEST_PAGE = 1000


class _Pasted(msgspec.Struct):
    token: str


@asynccontextmanager
async def serving_shared(client: Client, settings: Settings) -> AsyncIterator[str]:
    """Serve the dashboard while the block lasts, and give the address that it listens on."""
    tls = _tls(settings)
    if client.server.startswith("http:"):
        raise DashboardError(f"viewers' tokens are not sent to {client.server}; name the API server by https")
    reviews = Reviews(client)
    try:
        await reviews.check_own_rights()
    except Forbidden as error:
        raise DashboardError(f"--shared needs to create TokenReviews and SubjectAccessReviews: {error}") from None
    cache = ClusterCache(client, settings.namespace, Explainer(client, may_watch=False))
    door = _Door(client, cache, reviews, settings)
    works = [cache.run(), reviews.run(), *([_follow_certificate(tls, settings)] if tls else [])]
    async with AsyncExitStack() as stack:
        tasks = [await stack.enter_async_context(in_background(work)) for work in works]

        async def health(_request: web.Request) -> web.Response:
            return web.Response(status=500) if any(task.done() for task in tasks) else web.Response(text="ok")

        with suppress(TimeoutError):  # in most clusters, the first request then finds the Workloads read
            async with asyncio.timeout(FIRST_LIST_SECONDS):
                await cache.store(Workload).synced.wait()
        routes = [web.get("/healthz", health), *page_routes(""), *door.routes(), *api_routes("/api", door.admit)]
        site = listening(application(routes, door.origin), settings.address, settings.port, tls)
        port = await stack.enter_async_context(site)
        yield str(URL.build(scheme="https" if tls else "http", host=settings.address, port=port, path="/"))


class _Door:
    """The routes for signing in and out, and the check of every other request. It owns the sessions."""

    def __init__(self, client: Client, cache: ClusterCache, reviews: Reviews, settings: Settings) -> None:
        self._client, self._cache, self._reviews, self._origin = client, cache, reviews, settings.origin
        self._provider = Provider(settings.oidc) if settings.oidc else None
        self._sessions = Sessions(settings.session_lifetime, self._provider)
        self._secure = self._origin.startswith("https:") if self._origin else bool(settings.tls_cert_file)
        prefix = "__Host-" if self._secure else ""  # which no other host of the domain can set
        self._session_cookie, self._attempt_cookie = f"{prefix}pykueue-session", f"{prefix}pykueue-sign-in"

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/sign-in/ways", self._ways),
            web.post("/sign-in/token", self._with_token),
            web.get("/sign-in/oidc", self._to_provider),
            web.get("/sign-in/callback", self._from_provider),
            web.post("/sign-out", self._sign_out),
        ]

    def origin(self, request: web.Request) -> str:
        return self._origin or f"{request.scheme}://{request.host}"

    async def admit(self, request: web.Request, about: tuple[Resource, str] | None) -> Viewer:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        session = None
        if scheme.lower() != "bearer":
            if (session := await self._sessions.find(request.cookies.get(self._session_cookie, ""))) is None:
                raise Unavailable("Unauthorized", "Sign in, or send a Kubernetes token as `Authorization: Bearer`.")
            token = session.token
        caller = await self._caller(token := token.strip(), session.grant if session else None)
        rights = await self._reviews.rights(caller, self._cache.namespaces(), about)
        own = self._client.on_behalf(token)
        explainer = Explainer(own, may_watch=False)
        visible = Visible(self._cache, rights, partial(self._reviews.namespaces, caller))
        return Viewer(caller.username, visible, own, explainer, signed_in=session is not None)

    async def _caller(self, token: str, grant: Grant | None) -> Caller:
        if grant and self._provider and self._provider.settings.username_claim:
            return caller_of(grant.claims, self._provider.settings)
        if token and token.isascii() and token.isprintable() and (caller := await self._reviews.caller(token)):
            return caller
        advice = " It must trust this provider and client, or the dashboard needs --oidc-username-claim." * bool(grant)
        raise Unavailable("Unauthorized", f"The API server does not accept this token.{advice}")

    async def _ways(self, _request: web.Request) -> web.Response:
        return as_json({"provider": self._provider and URL(self._provider.settings.issuer_url).host})

    async def _with_token(self, request: web.Request) -> web.Response:
        token = (await read_body(request, _Pasted)).token.strip()
        return await self._signed_in(request, as_json({}), token)

    async def _to_provider(self, request: web.Request) -> web.Response:
        page = quote(request.query.get("page", "")[:LONGEST_PAGE], safe="/?=&:%+")
        url, attempt = await self._require_provider().begin(self._callback(request), page)
        response = _redirect(url)
        kept = base64.urlsafe_b64encode(msgspec.json.encode(attempt)).decode()
        response.set_cookie(
            self._attempt_cookie, kept, max_age=ATTEMPT_SECONDS, secure=self._secure, httponly=True, samesite="Lax"
        )
        return response

    async def _from_provider(self, request: web.Request) -> web.Response:
        try:
            attempt = self._attempt(request)
            if not (code := request.query.get("code")):
                raise Unavailable("Unauthorized", f"The provider refused: {request.query.get('error', 'no code')}.")
            grant = await self._require_provider().finish(self._callback(request), attempt, code)
            response = await self._signed_in(request, _redirect(f"/#{attempt.page}"), grant.id_token, grant)
        except Unavailable as error:
            text = f"You are not signed in. {error.message}\nStart again at {self.origin(request)}/\n"
            response = web.Response(status=error.status, text=text)
        response.del_cookie(self._attempt_cookie, secure=self._secure)
        return response

    def _attempt(self, request: web.Request) -> Attempt:
        with suppress(ValueError, msgspec.DecodeError):
            kept = base64.urlsafe_b64decode(request.cookies.get(self._attempt_cookie, ""))
            attempt = msgspec.json.decode(kept, type=Attempt)
            if secrets.compare_digest(attempt.state.encode(), request.query.get("state", "").encode()):
                return attempt
        raise Unavailable("Unauthorized", "This sign-in was not started in this browser, or took too long.")

    async def _signed_in(
        self, request: web.Request, response: web.Response, token: str, grant: Grant | None = None
    ) -> web.Response:
        caller = await self._caller(token, grant)
        self._sessions.end(request.cookies.get(self._session_cookie, ""))
        name = self._sessions.start(caller.username, token, grant)
        response.set_cookie(self._session_cookie, name, secure=self._secure, httponly=True, samesite="Strict")
        log.info("%r signed in", caller.username)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._sessions.end(request.cookies.get(self._session_cookie, ""))
        response = as_json({})
        response.del_cookie(self._session_cookie, secure=self._secure)
        return response

    def _require_provider(self) -> Provider:
        if self._provider is None:
            raise Unavailable("NotFound", "This dashboard has no OpenID Connect provider. Sign in with a token.")
        return self._provider

    def _callback(self, request: web.Request) -> str:
        return f"{self.origin(request)}/sign-in/callback"


def _redirect(url: str) -> web.Response:
    return web.Response(status=303, headers={"Location": url})


def _tls(settings: Settings, context: ssl.SSLContext | None = None) -> ssl.SSLContext | None:
    if settings.tls_cert_file is None:
        return None
    context = context or ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert_file, settings.tls_private_key_file)
    except OSError as error:
        files = f"{settings.tls_cert_file} and {settings.tls_private_key_file}"
        raise DashboardError(f"{files} are not a certificate and its key in PEM: {error.strerror}") from None
    return context


async def _follow_certificate(context: ssl.SSLContext, settings: Settings) -> None:
    while True:
        await asyncio.sleep(CERTIFICATE_SECONDS)
        try:
            _tls(settings)  # first on a context of its own, since a pair that fails to load spoils it
            _tls(settings, context)
        except DashboardError as error:
            log.warning("keeping the certificate that is in use: %s", error)
