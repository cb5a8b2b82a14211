"""The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose, by kubectl's rules.

Python's own rules differ: they know no CIDR ranges, which is how clusters are usually listed, and they proxy loopback.
"""

import ipaddress
from collections.abc import Mapping

from yarl import URL

from pykueue.kube.errors import CredentialsError

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def proxy_from(environment: Mapping[str, str], server: URL) -> URL | None:
    """The proxy for `server`, or None to connect directly. Raises `CredentialsError` if it is not one for HTTP."""

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    name, host = f"{server.scheme.upper()}_PROXY", (server.raw_host or "").lower()
    address = _address(host)
    if not (text := variable(name)) or host == "localhost" or (address and address.is_loopback):
        return None
    if any(_covers(entry.strip(), host, server.port) for entry in variable("NO_PROXY").lower().split(",")):
        return None
    if (proxy := http_url(text, default_scheme="http")) is None:
        raise CredentialsError(f"{name} must be an http:// or https:// URL; correct it, or add {host} to NO_PROXY")
    return proxy


def http_url(text: str, *, default_scheme: str) -> URL | None:
    """The http:// or https:// URL that the text spells, or None if it spells none."""
    try:
        url = URL(text if "://" in text else f"{default_scheme}://{text}")
    except ValueError:
        return None
    return url if url.scheme in ("http", "https") and url.host else None


def _covers(entry: str, host: str, port: int | None) -> bool:
    """Whether an entry of NO_PROXY covers the server: `*`, a CIDR range, or an address or domain with optional port."""
    address = _address(host)
    if entry == "*":
        return True
    if "/" in entry:
        try:
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
        except ValueError:
            return False
    if ":" in entry and not _address(entry):
        entry, _, only_port = entry.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    if address:
        return address == _address(entry.strip("[]"))
    if entry.startswith((".", "*.")):  # subdomains only
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")


def _address(text: str) -> _Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
