"""Reaching a worker through its ClusterProfile. The profile gives the address, and the Configuration the plugin."""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec

from pykueue.api.config import settings
from pykueue.api.meta import Json, Wire
from pykueue.kube import CredentialsError
from pykueue.kube.credentials import Credentials
from pykueue.kube.kubeconfig import Cluster, Target, User
from pykueue.kube.untrusted import server_problem
from pykueue.queueing.registry import Problem

BAD = "BadClusterProfile"

_TAKEN = ("server", "certificate-authority-data", "proxy-url", "extensions")
"""Of a profile's cluster. Any other field could make us read a file, or trust any server."""


class _Provider(Wire, frozen=True):
    name: str = ""
    cluster: Json = {}


class _Status(Wire, frozen=True):
    access_providers: tuple[_Provider, ...] = ()
    credential_providers: tuple[_Provider, ...] = ()
    """The older name."""


@dataclass(frozen=True, slots=True)
class ProfileAccess:
    """The address from a ClusterProfile, and the plugin that gives credentials for it."""

    key: str
    cluster: Json = field(repr=False)
    plugin: settings.ExecConfig = field(repr=False)
    renewable_in = ""

    def target(self) -> Target | Problem:
        """The vetted cluster and user. This loads certificates, so it is for a thread."""
        where, proxy = f"ClusterProfile {self.key}", str(self.cluster.get("proxy-url", "http://"))
        if problem := server_problem(self.cluster.get("server")):
            return Problem("BadRestConfig", f"the server of {where} {problem}")
        if not proxy.startswith(("http://", "https://")):
            return Problem("BadRestConfig", f"the proxy-url of {where} must be an http:// or https:// URL")
        plugin = msgspec.to_builtins(self.plugin) | {"interactiveMode": "Never"}
        plugin["env"] = [{"name": each.name, "value": each.value} for each in self.plugin.env]
        try:
            target = Target(where, msgspec.convert(self.cluster, Cluster), msgspec.convert({"exec": plugin}, User))
            Credentials(target)
        except (CredentialsError, ValueError):
            return Problem("BadRestConfig", f"the cluster in {where} cannot be used; check its certificate and fields")
        return target


def from_profile(profile: Json | None, key: str, section: settings.ClusterProfile) -> ProfileAccess | Problem:
    """The way in through the first configured provider that the profile offers."""
    if profile is None:
        return Problem(BAD, f"ClusterProfile {key} does not exist; create it, or correct clusterProfileRef")
    try:
        status = msgspec.convert(profile.get("status") or {}, _Status)
    except msgspec.ValidationError as error:
        return Problem(BAD, f"the status of ClusterProfile {key} cannot be read: {error}")
    offered = {each.name: each.cluster for each in (*status.credential_providers, *status.access_providers)}
    for provider in section.access_providers or section.credentials_providers:
        if (cluster := offered.get(provider.name)) is not None:
            return ProfileAccess(
                key, {name: cluster[name] for name in _TAKEN if cluster.get(name)}, provider.exec_config
            )
    fix = "add one of them to multiKueue.clusterProfile.accessProviders"
    return Problem(BAD, f"ClusterProfile {key} offers these providers: {', '.join(offered) or 'none'}; {fix}")
