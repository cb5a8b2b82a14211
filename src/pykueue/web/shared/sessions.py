"""Who is signed in. Sessions live in this process alone, so a browser holds only a random name for one."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

from pykueue.web.errors import Unavailable
from pykueue.web.shared.oidc import Grant, Provider

MAX_SESSIONS_EACH = 20
RENEW_BEFORE = 30.0
"""Seconds before an ID token expires."""


@dataclass(slots=True, repr=False)
class Session:
    """One browser's sign-in. `token` is what the API server is shown, and `grant` is there if a provider issued it."""

    username: str
    token: str
    grant: Grant | None
    ends_at: float
    renewal: asyncio.Lock = field(default_factory=asyncio.Lock)


class Sessions:
    """Owns the sessions. One ends after `lifetime` seconds, or sooner with an ID token that cannot be renewed."""

    def __init__(self, lifetime: float, provider: Provider | None) -> None:
        self._lifetime, self._provider = lifetime, provider
        self._sessions: dict[str, Session] = {}

    def start(self, username: str, token: str, grant: Grant | None = None) -> str:
        """Returns the value for the cookie."""
        now = time.time()
        self._sessions = {name: each for name, each in self._sessions.items() if each.ends_at > now}
        own = [name for name, each in self._sessions.items() if each.username == username]
        for name in own[: 1 - MAX_SESSIONS_EACH]:
            self.end(name)
        self._sessions[name := secrets.token_urlsafe(32)] = Session(username, token, grant, now + self._lifetime)
        return name

    def end(self, name: str) -> None:
        self._sessions.pop(name, None)

    async def find(self, name: str) -> Session | None:
        if (session := self._sessions.get(name)) and session.grant:
            async with session.renewal:
                await self._renew(session)
        if session and session.ends_at <= time.time():
            self.end(name)
        return self._sessions.get(name)

    async def _renew(self, session: Session) -> None:
        assert session.grant and self._provider
        expires_at = float(session.grant.claims["exp"])
        margin = min(RENEW_BEFORE, (expires_at - float(session.grant.claims["iat"])) / 2)
        if time.time() < expires_at - margin or session.ends_at <= expires_at:
            return
        if not session.grant.refresh_token:
            session.ends_at = expires_at
            return
        try:
            session.grant = await self._provider.refresh(session.grant)
            session.token = session.grant.id_token
        except Unavailable as error:
            if error.reason == "Unauthorized" or time.time() >= expires_at:
                session.ends_at = expires_at
