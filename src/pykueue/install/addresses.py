"""Where we listen, and where the API server is told to find us."""

import ipaddress
import os
from urllib.parse import urlsplit

from pykueue.api.config import Configuration
from pykueue.install.errors import StartError

VISIBILITY_SERVICE = "kueue-visibility-server"
METRICS_SERVICE = "kueue-controller-manager-metrics-service"

EVERYWHERE = ("", "0.0.0.0", "::")


def in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def bind_host(host: str) -> str:
    """The host to listen on. Unset, it is every address in a pod, where the kubelet must get in, and else loopback."""
    return host or ("" if in_pod() else "127.0.0.1")


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return bind_host(host.strip("[]")), int(port)


def service_host(name: str, namespace: str) -> str:
    return f"{name}.{namespace}.svc"


def webhook_host(config: Configuration) -> str:
    """The host of the webhooks' URL, or "" if they are reached through their Service."""
    if config.webhook.host in EVERYWHERE:
        return "" if in_pod() else "127.0.0.1"
    return config.webhook.host


def webhook_url(config: Configuration) -> str:
    host = webhook_host(config)
    return host and f"https://{f'[{host}]' if ':' in host else host}:{config.webhook.port}"


def is_deployed(config: Configuration) -> bool:
    """Whether our address is meant for the API server, rather than a guess that it runs on this machine."""
    return in_pod() or config.webhook.host not in EVERYWHERE


def require_reachable(config: Configuration, server: str) -> None:
    host = webhook_host(config)
    if is_loopback(host) and not is_loopback(urlsplit(server).hostname or ""):
        raise StartError(
            f"the API server at {server} could not reach webhooks on {host}, so nothing was installed;"
            " run the controller in the cluster, or set webhook.host to an address that the API server can reach"
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
