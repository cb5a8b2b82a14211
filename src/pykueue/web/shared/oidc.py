"""Signing in through an OpenID Connect provider: the code flow with PKCE, a state and a nonce."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
import msgspec
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import FrameworkIntegration, OAuthError
from authlib.integrations.base_client.async_app import AsyncOAuth2Mixin
from authlib.integrations.base_client.async_openid import AsyncOpenIDMixin
from authlib.integrations.httpx_client import AsyncOAuth2Client

from pykueue.api.access import Caller
from pykueue.api.meta import Json
from pykueue.web.errors import DashboardError, Unavailable
from pykueue.web.shared.settings import OidcSettings

log = logging.getLogger(__name__)


class Attempt(msgspec.Struct, frozen=True):
    """What the browser keeps between leaving for the provider and coming back."""

    state: str
    nonce: str
    code_verifier: str
    page: str


@dataclass(frozen=True, slots=True, repr=False)
class Grant:
    """What the provider has issued."""

    id_token: str
    claims: Json
    refresh_token: str


class _Client(AsyncOAuth2Mixin[Any], AsyncOpenIDMixin):
    client_cls = AsyncOAuth2Client


class Provider:
    """One provider. Its metadata and keys are read at first need, so the dashboard starts while it is down."""

    def __init__(self, settings: OidcSettings) -> None:
        try:
            trust = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise DashboardError(f"--oidc-ca-file {settings.ca_file} is no certificate in PEM: {error}") from None
        self.settings = settings
        scopes = " ".join(dict.fromkeys(["openid", *settings.scopes.replace(",", " ").split()]))
        self._client = _Client(
            FrameworkIntegration("oidc"),
            client_id=settings.client_id,
            client_secret=settings.client_secret or None,
            server_metadata_url=f"{settings.issuer_url.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": scopes, "code_challenge_method": "S256", "verify": trust, "timeout": 10},
        )

    async def begin(self, callback: str, page: str) -> tuple[str, Attempt]:
        """Where to send the browser, and what it must bring back."""
        with _in_words():
            made = await self._client.create_authorization_url(callback)
        return made["url"], Attempt(made["state"], made["nonce"], made["code_verifier"], page)

    async def finish(self, callback: str, attempt: Attempt, code: str) -> Grant:
        with _in_words():
            tokens = await self._client.fetch_access_token(callback, code=code, code_verifier=attempt.code_verifier)
            claims = await self._client.parse_id_token(tokens, attempt.nonce)
        return _grant(tokens, claims, "")

    async def refresh(self, grant: Grant) -> Grant:
        with _in_words():
            tokens = await self._client.fetch_access_token(
                grant_type="refresh_token", refresh_token=grant.refresh_token
            )
            claims = await self._client.parse_refreshed_id_token(tokens, grant.claims)
        return _grant(tokens, claims, grant.refresh_token)


def _grant(tokens: Json, claims: Json | None, refresh_token: str) -> Grant:
    if claims is None:
        raise Unavailable("Unauthorized", "The provider issued no ID token.")
    return Grant(tokens["id_token"], dict(claims), tokens.get("refresh_token") or refresh_token)


@contextmanager
def _in_words() -> Iterator[None]:
    try:
        yield
    except OAuthError as error:
        raise Unavailable("Unauthorized", f"The sign-in was not accepted: {error.error}.") from None
    except (AuthlibBaseError, httpx2.HTTPError, RuntimeError, ValueError) as error:
        log.warning("cannot use the OpenID Connect provider: %s: %s", type(error).__name__, error)
        raise Unavailable("Failed", "The sign-in provider cannot be used now. The dashboard's log says why.") from None


def caller_of(claims: Json, settings: OidcSettings) -> Caller:
    """The user that kube-apiserver's `--oidc-*` flags of the same names would make of an ID token."""
    name, prefix = claims.get(settings.username_claim), settings.username_prefix
    if not (isinstance(name, str) and name):
        raise Unavailable("Unauthorized", f"Your ID token has no claim {settings.username_claim}.")
    if settings.username_claim == "email" and claims.get("email_verified", True) is not True:
        raise Unavailable("Unauthorized", "The provider has not verified your email address.")
    if not prefix and settings.username_claim != "email":
        prefix = f"{claims['iss']}#"
    given = claims.get(settings.groups_claim) or ()
    groups = [f"{settings.groups_prefix}{each}" for each in (given if isinstance(given, list | tuple) else [given])]
    username = name if prefix == "-" else prefix + name
    if any(each.startswith("system:") for each in (username, *groups)):
        raise Unavailable("Unauthorized", "Your ID token claims a name that Kubernetes keeps for itself.")
    return Caller(username, groups=(*groups, "system:authenticated"))
