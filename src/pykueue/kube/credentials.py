"""Turns a kubeconfig's user into request headers and a TLS context, and renews them as they expire."""

import asyncio
import base64
import math
import os
import ssl
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import msgspec

from pykueue.kube.errors import CredentialsError
from pykueue.kube.kubeconfig import Cluster, Plugin, Target, User

TOKEN_FILE_SECONDS = 60.0  # the kubelet replaces a token minutes before it expires
PLUGIN_SECONDS = 120.0  # long enough for a person to log in
_PLUGIN_CONFIG = "client.authentication.k8s.io/exec"  # the cluster's extension that is meant for its plugin
_STDIN = 0


@dataclass(frozen=True, slots=True, repr=False)
class AuthMaterial:
    """The headers and TLS context that authenticate a request."""

    headers: list[tuple[str, str]]
    tls: ssl.SSLContext
    expires_at: float  # on the event loop's clock


class _Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: _Issued


class Credentials:
    """The credentials of a kubeconfig's user. Owns the current `AuthMaterial` and its renewal."""

    def __init__(self, target: Target) -> None:
        if target.user.auth_provider:
            raise CredentialsError(f"{target.source} uses auth-provider, which is not supported; use an exec plugin")
        self._target = target
        self._tls = self._tls_context(target.user)
        self._auth: AuthMaterial | None = None
        self._renewal: asyncio.Task[AuthMaterial] | None = None

    async def current(self) -> AuthMaterial:
        if self._auth is None or asyncio.get_running_loop().time() >= self._auth.expires_at:
            # One renewal serves all who wait, and goes on when one of them runs out of patience.
            if self._renewal is None or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
                self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
            return await asyncio.shield(self._renewal)
        return self._auth

    def of_token(self, token: str) -> AuthMaterial:
        """A token alone. Our client certificate would outrank it, and our impersonation would apply to it."""
        return AuthMaterial([("Authorization", f"Bearer {token}")], self._anonymous_tls, math.inf)

    @cached_property
    def _anonymous_tls(self) -> ssl.SSLContext:
        return self._tls_context(User())

    def refused(self, auth: AuthMaterial) -> bool:
        """Note that the server turned `auth` down, and say whether a fresh one could differ."""
        renewable = bool(self._target.user.token_file or self._target.user.exec)
        if renewable and self._auth is auth:
            self._auth = None
        return renewable

    async def close(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    async def _renew(self) -> AuthMaterial:
        user = self._target.user
        token, tls, lifetime = user.token or "", self._tls, math.inf
        if user.token_file:
            token, lifetime = await asyncio.to_thread(_read_token, Path(user.token_file)), TOKEN_FILE_SECONDS
        elif user.exec and not token:
            issued = await self._run(user.exec)
            token = issued.token
            if issued.client_certificate_data:
                certificate, key = _base64(issued.client_certificate_data), _base64(issued.client_key_data)
                tls = self._tls_context(User(client_cert_data=certificate, client_key_data=key))
            if issued.expiration_timestamp:
                lifetime = (issued.expiration_timestamp.astimezone(UTC) - datetime.now(UTC)).total_seconds()
        self._auth = AuthMaterial(self._headers(token.strip()), tls, asyncio.get_running_loop().time() + lifetime)
        return self._auth

    def _headers(self, token: str) -> list[tuple[str, str]]:
        user = self._target.user
        headers = [("Impersonate-Group", group) for group in user.impersonate_groups or ()]
        if user.impersonate:
            headers.append(("Impersonate-User", user.impersonate))
        if user.impersonate_uid:
            headers.append(("Impersonate-Uid", user.impersonate_uid))
        for key, values in (user.impersonate_extra or {}).items():
            headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        if token:
            headers.append(("Authorization", f"Bearer {token}"))
        elif user.username and user.password:
            headers.append(("Authorization", "Basic " + _base64(f"{user.username}:{user.password}")))
        if not all(value.isprintable() for _, value in headers):
            raise CredentialsError(
                f"the token or name from {self._target.source} has a line break or control character"
            )
        return headers

    def _tls_context(self, user: User) -> ssl.SSLContext:
        cluster = self._target.cluster
        problem = f"cannot load the certificates of {self._target.source}"
        if (user.client_cert or user.client_cert_data) and not (user.client_key or user.client_key_data):
            raise CredentialsError(f"{problem}: the client certificate has no client-key")
        for name in (cluster.certificate_auth, user.client_cert, user.client_key):
            if name and not os.access(name, os.R_OK):
                raise CredentialsError(f"{problem}: {name} is missing or unreadable")
        try:
            context = _load_certificates(cluster, user)
        except (OSError, ValueError) as error:
            raise CredentialsError(f"{problem}: {error}; files hold PEM, and *-data fields PEM in base64") from None
        # Python 3.13 turned this on, and many clusters' authorities, which kubectl accepts, do not pass it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate authority needs no root
        return context

    async def _run(self, plugin: Plugin) -> _Issued:
        name = f"credential plugin {plugin.command}"
        interactive = plugin.interactive_mode != "Never" and os.isatty(_STDIN)
        if plugin.interactive_mode == "Always" and not interactive:
            raise CredentialsError(f"{name} has interactiveMode Always, but standard input is no terminal; use one")
        try:
            process = await asyncio.create_subprocess_exec(
                plugin.command,
                *plugin.args or (),
                env=self._environment(plugin, interactive=interactive),
                stdin=None if interactive else asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,  # its stderr stays ours: that is where it asks a person to log in
            )
        except OSError as error:
            raise CredentialsError(
                f"cannot run {name}: {error.strerror}; {plugin.install_hint or 'install it'}"
            ) from None
        try:
            async with asyncio.timeout(None if interactive else PLUGIN_SECONDS):
                output, _ = await process.communicate()
        except TimeoutError:
            raise CredentialsError(f"{name} did not finish in {PLUGIN_SECONDS:g} s; try it by hand") from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode:
            raise CredentialsError(f"{name} exited with status {process.returncode}; log in again, or try it by hand")
        try:
            return msgspec.json.decode(output, type=_ExecCredential).status
        except ValueError as error:
            raise CredentialsError(f"{name} did not print an ExecCredential: {error}") from None

    def _environment(self, plugin: Plugin, *, interactive: bool) -> dict[str, str]:
        spec: dict[str, object] = {"interactive": interactive}
        if plugin.provide_cluster_info:
            spec["cluster"] = cluster = msgspec.to_builtins(self._target.cluster)
            for each in cluster.pop("extensions", ()):
                if each["name"] == _PLUGIN_CONFIG:
                    cluster["config"] = each["extension"]
            if authority := cluster.pop("certificate-authority", None):
                cluster["certificate-authority-data"] = base64.b64encode(Path(authority).read_bytes()).decode()
        info = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
        extra = {variable.name: variable.value for variable in plugin.env or ()}
        return {**os.environ, **extra, "KUBERNETES_EXEC_INFO": info.decode()}


def _load_certificates(cluster: Cluster, user: User) -> ssl.SSLContext:
    with tempfile.TemporaryDirectory() if _has_inline_data(cluster, user) else nullcontext("") as folder:

        def file(name: str, data: str | None) -> str | None:
            """OpenSSL reads keys only from files."""
            if data:
                Path(folder, name).write_bytes(base64.b64decode(data))
            return str(Path(folder, name)) if data else None

        if authority := cluster.certificate_auth or file("authority", cluster.certificate_auth_data):
            context = ssl.create_default_context(cafile=authority)
        else:
            context = ssl.create_default_context()
            if cluster.insecure:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if certificate := file("certificate", user.client_cert_data) or user.client_cert:
            context.load_cert_chain(certificate, file("key", user.client_key_data) or user.client_key)
    return context


def _has_inline_data(cluster: Cluster, user: User) -> bool:
    """Without any, no folder need be writable, as in a pod."""
    return bool(cluster.certificate_auth_data or user.client_cert_data or user.client_key_data)


def _read_token(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise CredentialsError(f"cannot read the token file {path}: {error.strerror}") from None


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
