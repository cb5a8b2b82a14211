"""Kubernetes' IP addresses, CIDRs and URLs in CEL. The first two have no tag, so that `string()` gives their text."""

import re
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface
from urllib.parse import SplitResult, parse_qs, quote, unquote_to_bytes, urlsplit

from pykueue.queueing.devices.library.function import Function, succeeds

_URL = b"url "
_BROADCAST = IPv4Address("255.255.255.255")
_HOST = re.compile(r"(\[[^\]]*\]|[^\s\[\]\\^`{|}:]*)(?::([0-9]*))?")
_IN_PATH = "/$&+,:;=@"


def _ip(value: str | bytes) -> IPv4Address | IPv6Address:
    address = ip_address(value if isinstance(value, str) else value.decode())
    if isinstance(address, IPv6Address) and (address.scope_id or address.ipv4_mapped is not None):
        raise ValueError("an IP address may have no zone, and may not be IPv4-mapped")
    return address


def _cidr(value: str | bytes) -> IPv4Interface | IPv6Interface:
    address, _, length = (value if isinstance(value, str) else value.decode()).partition("/")
    if not re.fullmatch("0|[1-9][0-9]{0,2}", length):
        raise ValueError("expected a CIDR like 10.0.0.0/8")
    return ip_interface(f"{_ip(address)}/{length}")


def _packed(value: object) -> bytes:
    return str(value).encode()


def _contains_ip(cidr: bytes, address: str | bytes) -> bool:
    return _ip(address) in _cidr(cidr).network


def _contains_cidr(cidr: bytes, other: str | bytes) -> bool:
    outer, inner = _cidr(cidr).network, _cidr(other).network
    return inner.network_address in outer and inner.prefixlen >= outer.prefixlen


def _is_link_local_multicast(value: bytes) -> bool:
    octets = _ip(value).packed
    return octets[:3] == b"\xe0\0\0" if len(octets) == 4 else octets[0] == 0xFF and octets[1] & 0x0F == 2


def _is_global_unicast(value: bytes) -> bool:
    """Private addresses count too, as in Kubernetes."""
    ip = _ip(value)
    return not (ip.is_unspecified or ip.is_loopback or ip.is_multicast or ip.is_link_local or ip == _BROADCAST)


def as_url(text: str) -> bytes:
    """An absolute URL or path, as tagged bytes."""
    parts = urlsplit(text)
    is_broken = re.search(r"[\0-\x1f\x7f]|^ ", text) or re.search("%(?![0-9A-Fa-f]{2})", parts.path)
    if is_broken or not (parts.scheme or text.startswith("/")) or not _HOST.fullmatch(_host(parts)):
        raise ValueError("expected an absolute URL or path")
    return _URL + text.encode()


def _url(value: bytes) -> SplitResult:
    if not value.startswith(_URL):
        raise ValueError("expected a URL")
    return urlsplit(value[len(_URL) :].decode())


def _host(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]


def _name_and_port(value: bytes) -> tuple[str, str]:
    if (match := _HOST.fullmatch(_host(_url(value)))) is None:
        raise ValueError("expected a URL")
    return match[1].strip("[]"), match[2] or ""


def _escaped_path(value: bytes) -> str:
    path = _url(value).path
    is_escaped = path == quote(path, safe=f"{_IN_PATH}%!'()*[]")
    return path if is_escaped else quote(unquote_to_bytes(path), safe=_IN_PATH)


FUNCTIONS = (
    Function("ip", (str,), bytes, lambda text: _packed(_ip(text)), is_member=False),
    Function("isIP", (str,), bool, succeeds(_ip), is_member=False),
    Function("ip.isCanonical", (str,), bool, lambda text: str(_ip(text)) == text, is_member=False),
    Function("family", (bytes,), int, lambda value: _ip(value).version),
    Function("isUnspecified", (bytes,), bool, lambda value: _ip(value).is_unspecified),
    Function("isLoopback", (bytes,), bool, lambda value: _ip(value).is_loopback),
    Function("isLinkLocalUnicast", (bytes,), bool, lambda value: _ip(value).is_link_local),
    Function("isLinkLocalMulticast", (bytes,), bool, _is_link_local_multicast),
    Function("isGlobalUnicast", (bytes,), bool, _is_global_unicast),
    Function("cidr", (str,), bytes, lambda text: _packed(_cidr(text)), is_member=False),
    Function("isCIDR", (str,), bool, succeeds(_cidr), is_member=False),
    Function("containsIP", (bytes, str), bool, _contains_ip),
    Function("containsIP", (bytes, bytes), bool, _contains_ip),
    Function("containsCIDR", (bytes, str), bool, _contains_cidr),
    Function("containsCIDR", (bytes, bytes), bool, _contains_cidr),
    Function("ip", (bytes,), bytes, lambda value: _packed(_cidr(value).ip)),
    Function("masked", (bytes,), bytes, lambda value: _packed(_cidr(value).network)),
    Function("prefixLength", (bytes,), int, lambda value: _cidr(value).network.prefixlen),
    Function("url", (str,), bytes, as_url, is_member=False),
    Function("isURL", (str,), bool, succeeds(as_url), is_member=False),
    Function("getScheme", (bytes,), str, lambda value: _url(value).scheme),
    Function("getHost", (bytes,), str, lambda value: _host(_url(value))),
    Function("getHostname", (bytes,), str, lambda value: _name_and_port(value)[0]),
    Function("getPort", (bytes,), str, lambda value: _name_and_port(value)[1]),
    Function("getEscapedPath", (bytes,), str, _escaped_path),
    Function("getQuery", (bytes,), object, lambda value: parse_qs(_url(value).query, keep_blank_values=True)),
)
