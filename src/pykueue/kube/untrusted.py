"""Connecting with a kubeconfig that someone else wrote.

Such a file must not make us read a file, run a program, or send a credential unprotected. No message quotes
any of it, not even a name or an address.
"""

import base64
import dataclasses
import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from pykueue.api.config.document import ConfigurationError, Limits, parse_documents
from pykueue.api.meta import Json
from pykueue.api.validation.common import is_dns_subdomain
from pykueue.kube.credentials import Credentials
from pykueue.kube.errors import CredentialsError, Unreachable
from pykueue.kube.http import HttpTransport
from pykueue.kube.kubeconfig import Cluster, Kubeconfig, NamedEntry, Target, User
from pykueue.kube.requests import Request, Response

LIMITS = Limits(size=256 * 1024, depth=16, values=5000, scalar_length=256 * 1024)

_INLINE = "use an inline token, or client-certificate-data and client-key-data"
_IN_ANY_CLUSTER = {
    "insecure-skip-tls-verify": "would trust any server; remove it, and set certificate-authority-data",
    "certificate-authority": "is a file path; put the certificate into certificate-authority-data",
    "proxy-url": "would send the traffic through a proxy; remove it",
}
_IN_ANY_USER = {
    "tokenFile": "is a file path; put the token into token",
    "client-certificate": "is a file path; put the certificate into client-certificate-data",
    "client-key": "is a file path; put the key into client-key-data",
}
_IN_THE_CURRENT_USER = {
    "exec": f"would run a program; {_INLINE}",
    "auth-provider": f"would load a plugin; {_INLINE}",
    "username": f"is basic authentication; {_INLINE}",
    "password": f"is basic authentication; {_INLINE}",
}
_MOST_REPORTED = 8


class UnsafeKubeconfig(CredentialsError):
    """A kubeconfig that is refused, or a text that is no kubeconfig."""


def parse_untrusted(content: bytes) -> Target:
    """The cluster and user of a kubeconfig's current context. Raises `UnsafeKubeconfig`."""
    file = _parse(content)
    context = _named(file.contexts, file.current_context, "current-context names no entry of contexts").context or {}
    cluster = _named(file.clusters, context.get("cluster"), "the current context names no entry of clusters")
    user = _named(file.users, context.get("user"), "the current context names no entry of users")
    if problems := list(_problems(file, user)):
        raise UnsafeKubeconfig(". ".join(problems[:_MOST_REPORTED]))
    target = Target("the kubeconfig", _converted(cluster.cluster or {}, Cluster), _converted(user.user or {}, User))
    if not (target.user.token or "").strip().isprintable():
        raise UnsafeKubeconfig("the token has a line break or control character; put it on one line")
    try:
        # OpenSSL would ask the terminal for the password, and wait.
        if b"ENCRYPTED" in base64.b64decode(target.user.client_key_data or ""):
            raise UnsafeKubeconfig("client-key-data is encrypted; store the key without a password")
        Credentials(target)
    except UnsafeKubeconfig:
        raise
    except (CredentialsError, ValueError):
        fix = "each *-data field holds PEM in base64, and a client certificate needs its key"
        raise UnsafeKubeconfig(f"its certificates cannot be loaded; {fix}") from None
    return target


def _parse(content: bytes) -> Kubeconfig:
    try:
        documents = parse_documents(content, "", LIMITS)
    except ConfigurationError:  # whose message may quote the text
        limits = f"of at most {LIMITS.size // 1024} KiB and {LIMITS.depth} levels, with no key twice"
        raise UnsafeKubeconfig(f"it is not valid YAML {limits}; try it with kubectl --kubeconfig") from None
    file: Kubeconfig = _converted(documents[0][0] if documents else {}, Kubeconfig)
    return file


def _converted(fields: Any, model: type[Any]) -> Any:
    if isinstance(fields, dict):
        fields = {name: value for name, value in fields.items() if value not in ("", {})}
    try:
        return msgspec.convert(fields, model)
    except msgspec.ValidationError as error:  # which names types and fields, never values
        raise UnsafeKubeconfig(f"it does not have the form of a kubeconfig ({error}); correct that") from None


def _named(entries: list[NamedEntry] | None, name: object, problem: str) -> NamedEntry:
    if (entry := next((entry for entry in entries or () if name and entry.name == name), None)) is None:
        raise UnsafeKubeconfig(f"{problem}; write a kubeconfig with one cluster, one user and one context")
    return entry


def _problems(file: Kubeconfig, current_user: NamedEntry) -> Iterator[str]:
    for index, entry in enumerate(file.clusters or ()):
        cluster = entry.cluster or {}
        yield from _forbidden(f"clusters[{index}].cluster", cluster, _IN_ANY_CLUSTER)
        if problem := server_problem(cluster.get("server")):
            yield f"clusters[{index}].cluster.server {problem}"
    for index, entry in enumerate(file.users or ()):
        rules = _IN_ANY_USER | (_IN_THE_CURRENT_USER if entry is current_user else {})
        yield from _forbidden(f"users[{index}].user", entry.user or {}, rules)


def _forbidden(path: str, fields: Json, rules: dict[str, str]) -> Iterator[str]:
    return (f"{path}.{name} {problem}" for name, problem in rules.items() if fields.get(name))


def server_problem(server: object) -> str:
    fix = "give the API server's https:// address"
    if not server:
        return f"is empty; {fix}"
    with suppress(ValueError):
        url = URL(text if "://" in (text := str(server)) else f"https://{text}")
        if url.scheme == "http":
            return f"is plain HTTP; {fix}"
        if url.user is not None or url.password is not None:
            return f"holds a username or password; {_INLINE}"
        if url.scheme == "https" and text.isascii() and text.isprintable() and not (url.query_string or url.fragment):
            if not is_dns_subdomain(host := url.raw_host or ""):
                ipaddress.ip_address(host)
            return ""
    return f"is not a URL whose host is an IP address or a DNS name; {fix}"


class RedactingTransport(HttpTransport):
    """A transport whose errors show `name` for the server's address, and hide a token that the server echoes."""

    def __init__(self, target: Target, name: str) -> None:
        super().__init__(target)
        self._name, self._token = name, (target.user.token or "").strip().encode()

    async def send(self, request: Request) -> Response:
        response = await super().send(request)
        if response.status < 300 or not self._token:
            return response
        return dataclasses.replace(response, body=response.body.replace(self._token, b"..."))

    def _unreachable(self, error: Exception) -> Unreachable:
        cause, fix = "the connection broke", "check that it is running and that the kubeconfig has its address"
        if isinstance(error, aiohttp.ClientSSLError):
            cause = "its certificate is not trusted"
            fix = "correct certificate-authority-data or tls-server-name in the kubeconfig"
        elif isinstance(error, aiohttp.ClientConnectorError):
            cause = "no connection can be opened"
        elif isinstance(error, TimeoutError):
            cause = "it does not answer"
        return Unreachable(f"{self._name} is unreachable: {cause}; {fix}")
