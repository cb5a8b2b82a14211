"""The manager's credential for a worker: what it may do there, where it is kept, when it expires, and renewing it."""

from __future__ import annotations

import asyncio
import base64
import logging
import math
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from cryptography import x509

from pykueue.api import keys
from pykueue.api.clock import as_datetime
from pykueue.api.config import Configuration
from pykueue.api.meta import Json, Resource
from pykueue.api.multikueue import ClusterSource
from pykueue.api.resources import CLUSTER_PROFILE, SECRET, SELF_ACCESS_REVIEW, SERVICE_ACCOUNT
from pykueue.api.validation.common import is_dns_subdomain
from pykueue.api.workload import Workload
from pykueue.clusters import profiles
from pykueue.kube import (
    Client,
    CredentialsError,
    Forbidden,
    KubeError,
    NotFound,
    Request,
    Unreachable,
    decoding,
    requests,
)
from pykueue.kube.errors import ProblemLog
from pykueue.kube.kubeconfig import Target
from pykueue.kube.untrusted import LIMITS, UnsafeKubeconfig, parse_untrusted
from pykueue.kube.watcher import WATCH_SECONDS
from pykueue.queueing.registry import Problem

log = logging.getLogger(__name__)

KEY = "kubeconfig"
FOLDER = Path("/etc/multikueue/kubeconfigs")
TOKEN_SECONDS = 365 * 86400
WARNING_SECONDS = 30 * 86400
PAUSE = 1.0
REJOIN = "run `pykueue cluster join` again"
CONNECTED = "Connected"
"""The whole message of a worker's Active condition while the controller has nothing to warn of."""

_BAD = "BadKubeConfig"
_Time = Annotated[int, msgspec.Meta(ge=0, le=2**37)]  # one that has a date


async def missing_rights(client: Client, resource: Resource, verbs: Sequence[str], subresource: str = "") -> str:
    """A message naming the `verbs` that our credential lacks across all namespaces, or "" if it has them all."""

    async def is_allowed(verb: str) -> bool:
        wanted = {"group": resource.group, "resource": resource.plural, "subresource": subresource, "verb": verb}
        return bool(
            (await client.create(SELF_ACCESS_REVIEW, {"spec": {"resourceAttributes": wanted}}))["status"]["allowed"]
        )

    answers = await asyncio.gather(*map(is_allowed, verbs))
    denied = ", ".join(verb for verb, allowed in zip(verbs, answers, strict=True) if not allowed)
    name = ".".join(filter(None, (resource.plural, resource.group))) + (f"/{subresource}" if subresource else "")
    return f"the credential has no permission to {denied} {name}" if denied else ""


def missing_crd(resource: Resource) -> str:
    return f"it has no CRD for {resource.kind} ({resource.api_version})"


async def ping(client: Client, resource: Resource) -> None:
    await client.read(requests.collection(resource, limit="1"))


async def require_workloads(client: Client) -> None:
    """Raise unless the worker serves Workloads, and lets us list and watch them."""
    with suppress(Forbidden):
        await ping(client, Workload.resource)
    if denial := await missing_rights(client, Workload.resource, ("list", "watch")):
        raise Forbidden(403, "Forbidden", denial)


@dataclass(frozen=True, slots=True)
class Kubeconfig:
    content: bytes = field(repr=False)
    renewable_in: str = ""
    """The key of its Secret, if we are to renew its token."""

    def target(self) -> Target | Problem:
        """The vetted cluster and user. This loads certificates, so it is for a thread."""
        try:
            return parse_untrusted(self.content)
        except UnsafeKubeconfig as error:
            return Problem("InsecureKubeConfig", f"its kubeconfig is refused: {error}")


Access = Kubeconfig | profiles.ProfileAccess


class _Claims(msgspec.Struct):
    sub: str = ""
    iat: _Time = 0
    exp: _Time = 0


@dataclass(frozen=True, slots=True)
class Lifetime:
    """When a credential expires, and when it is to be renewed."""

    expires_at: float = math.inf
    renew_at: float = math.inf
    account: str = ""
    """The key of the ServiceAccount whose token it is."""

    @property
    def date(self) -> str:
        return f"{as_datetime(self.expires_at):%Y-%m-%d %H:%M} UTC"

    def warning(self, now: float, *, renewed: bool) -> str:
        """The warning of expiry, or "". A token that we renew gets one only once its renewal is well overdue."""
        if now >= self.expires_at:
            return f"the credential expired on {self.date}; {REJOIN}"
        notice = min(WARNING_SECONDS, (self.expires_at - self.renew_at) / 2) if renewed else WARNING_SECONDS
        return f"the credential expires on {self.date}; {REJOIN}" if now >= self.expires_at - notice else ""


def lifetime_of(target: Target) -> Lifetime:
    """The lifetime that the certificate or token states. An opaque token states none."""
    with suppress(ValueError, IndexError, RecursionError, x509.InvalidVersion):
        if certificate := target.user.client_cert_data:
            pem = base64.b64decode(certificate)
            return Lifetime(x509.load_pem_x509_certificate(pem).not_valid_after_utc.timestamp())
        payload = base64.urlsafe_b64decode((target.user.token or "").split(".")[1] + "==")
        if (claims := msgspec.json.decode(payload, type=_Claims)).exp:
            account = claims.sub.removeprefix("system:serviceaccount:").replace(":", "/")
            return Lifetime(claims.exp, (claims.iat + claims.exp) / 2, account)
    return Lifetime()


async def issue_token(worker: Client, account: str) -> str:
    """A token for a year, or for as long as the worker allows."""
    body = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
    encoded = msgspec.json.encode({**body, "spec": {"expirationSeconds": TOKEN_SECONDS}})
    answer = await worker.write(Request("POST", f"{requests.get(SERVICE_ACCOUNT, account).path}/token", body=encoded))
    return str(decoding.decode(answer, Json)["status"]["token"])


async def renew(manager: Client, worker: Client, secret_key: str, target: Target) -> None:
    token = await issue_token(worker, lifetime_of(target).account)
    secret = await manager.get(SECRET, secret_key)
    content = content_of(secret).replace((target.user.token or "").encode(), token.encode())
    unchanged = {"resourceVersion": secret["metadata"]["resourceVersion"]}
    await manager.patch(SECRET, secret_key, {"metadata": unchanged, "data": {KEY: content}})


def content_of(secret: Json) -> bytes:
    return base64.b64decode(secret.get("data", {}).get(KEY, ""))


def from_secret(secret: Json | None, key: str) -> Kubeconfig | Problem:
    if secret is None:
        return Problem(_BAD, f"Secret {key} does not exist; create it with `pykueue cluster join`")
    if not (content := content_of(secret)):
        return Problem(_BAD, f"Secret {key} has nothing under the key {KEY}; put the worker's kubeconfig there")
    return Kubeconfig(content, key if secret["metadata"].get("annotations", {}).get(keys.RENEW_TOKEN) == "true" else "")


def from_file(location: str, folder: Path = FOLDER) -> Kubeconfig | Problem:
    try:
        path = Path(location).resolve()
        if not (Path(location).is_absolute() and path.is_relative_to(folder.resolve())):
            return Problem(_BAD, f"the path {location} is not allowed; mount the kubeconfig under {folder}")
        if path.is_file():
            with path.open("rb") as file:
                return Kubeconfig(file.read(LIMITS.size + 1))
    except (OSError, ValueError, RuntimeError):  # the last two for a NUL and for a loop of links
        pass
    return Problem(_BAD, f"the file {location} is missing or unreadable; mount it into the controller's container")


async def kubeconfigs(
    client: Client, config: Configuration, source: ClusterSource
) -> AsyncGenerator[Access | Problem, None]:
    """The way to the worker now, and again whenever it may have changed."""
    where, profile = source.kube_config, source.cluster_profile_ref
    if where is not None and where.location_type == "Path":
        while True:
            yield await asyncio.to_thread(from_file, where.location)
            await asyncio.sleep(PAUSE)
    read: Callable[[Json | None, str], Access | Problem]
    if where is not None:
        resource, name, reason, read = SECRET, where.location, _BAD, from_secret
        misnamed = "kubeConfig.location is not the name of a Secret; correct it, or set locationType to Path"
    elif profile is not None and config.features.cluster_profiles:
        resource, name, reason = CLUSTER_PROFILE, profile.name, profiles.BAD
        read = partial(profiles.from_profile, section=config.multi_kueue.cluster_profile)
        misnamed = "clusterProfileRef.name is not the name of a ClusterProfile; correct it"
    else:
        fix = "turn on the feature gate MultiKueueClusterProfile, or use kubeConfig"
        yield Problem("MultiKueueClusterProfileFeatureDisabled", f"it has a clusterProfileRef; {fix}")
        return
    if not is_dns_subdomain(name):
        yield Problem(reason, misnamed)
        return
    key = f"{config.namespace}/{name}"
    denied = Problem(reason, f"the controller may not list and watch {resource.kind} {key}; grant that with a Role")
    async with aclosing(_versions(client, resource, key)) as versions:
        async for found in versions:
            yield denied if isinstance(found, Forbidden) else read(found, key)


async def _versions(client: Client, resource: Resource, key: str) -> AsyncGenerator[Json | Forbidden | None, None]:
    """One object, at each change. Only that object is asked for, so no other Secret enters our memory."""
    namespace, _, name = key.partition("/")
    only, problems = f"metadata.name={name}", ProblemLog(log, f"read {resource.kind} {key}")
    while True:
        try:
            page = decoding.page(await client.read(requests.collection(resource, namespace, fieldSelector=only)))
            yield decoding.decode(page.items[0], Json) if page.items else None
            since = {"resourceVersion": page.metadata.resource_version, "timeoutSeconds": str(WATCH_SECONDS)}
            watch = requests.collection(resource, namespace, fieldSelector=only, watch="true", **since)
            async with aclosing(client.watch(watch)) as events:
                await anext(events, None)
            problems.clear()
            await asyncio.sleep(PAUSE / 20)
        except KubeError as error:
            if isinstance(error, Forbidden | NotFound):  # the second for a kind that is not installed
                yield error if isinstance(error, Forbidden) else None
            problems.report(error)
            await asyncio.sleep(PAUSE)


def why_unusable(error: BaseException, lifetime: Lifetime, now: float) -> str:
    if isinstance(error, TimeoutError):
        return "the worker is unreachable: it does not answer; check that it is running and can be reached from here"
    if isinstance(error, CredentialsError):
        refused = f"the worker does not accept the credential, which may have been revoked; {REJOIN}"
        return lifetime.warning(now, renewed=False) if now >= lifetime.expires_at else refused
    if isinstance(error, Forbidden):
        return f"the credential has no permission to list and watch workloads.{Workload.resource.group}; {REJOIN}"
    if isinstance(error, NotFound):
        return f"{missing_crd(Workload.resource)}; install pykueue or Kueue there"
    if isinstance(error, Unreachable):
        return str(error)
    return f"the worker answers with an error: {error if isinstance(error, KubeError) else type(error).__name__}"
