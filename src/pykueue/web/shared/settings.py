"""What a shared dashboard is told, with the combinations that would be unsafe refused."""

from dataclasses import dataclass, field
from pathlib import Path

from yarl import URL

from pykueue.install.addresses import is_loopback
from pykueue.kube.proxies import http_url
from pykueue.web.errors import DashboardError


@dataclass(frozen=True, slots=True)
class OidcSettings:
    """The provider, and our registration with it. The claims and prefixes mean what the API server's flags do."""

    issuer_url: str
    client_id: str
    client_secret: str = field(default="", repr=False)
    ca_file: Path | None = None
    scopes: str = "openid email profile"
    username_claim: str = ""
    """Without it, the API server says whose an ID token is."""
    username_prefix: str = ""
    groups_claim: str = ""
    groups_prefix: str = ""

    def __post_init__(self) -> None:
        if not (self.issuer_url and self.client_id):
            raise DashboardError("OpenID Connect takes both --oidc-issuer-url and --oidc-client-id")
        _private_url(self.issuer_url, "--oidc-issuer-url")
        if (self.username_prefix or self.groups_claim or self.groups_prefix) and not self.username_claim:
            raise DashboardError("claims and prefixes are the API server's unless you give --oidc-username-claim too")


@dataclass(frozen=True, slots=True)
class Settings:
    """The flags of `pykueue dashboard --shared`."""

    address: str = "127.0.0.1"
    port: int = 0
    namespace: str = ""
    url: str = ""
    tls_cert_file: Path | None = None
    tls_private_key_file: Path | None = None
    behind_proxy: bool = False
    session_lifetime: float = 8 * 3600
    oidc: OidcSettings | None = None

    def __post_init__(self) -> None:
        if (self.tls_cert_file is None) != (self.tls_private_key_file is None):
            raise DashboardError("TLS takes both --tls-cert-file and --tls-private-key-file")
        if not (self.tls_cert_file or self.behind_proxy or is_loopback(self.address)):
            advice = "give --tls-cert-file and --tls-private-key-file, or --behind-proxy if a proxy serves TLS for it"
            raise DashboardError(f"tokens would reach {self.address} in the clear; {advice}")
        if not self.url and (self.behind_proxy or (self.oidc and not is_loopback(self.address))):
            raise DashboardError("give --url, the address that people open, such as https://queues.example.com")
        if self.url and str(_private_url(self.url, "--url").relative()) not in ("", "/"):
            raise DashboardError("--url must have no path; give the dashboard a host name of its own")
        if self.session_lifetime <= 0:
            raise DashboardError("--session-lifetime must be more than 0")

    @property
    def origin(self) -> str:
        """`url` as a browser writes it, or ""."""
        return str(URL(self.url).origin()) if self.url else ""


def _private_url(text: str, flag: str) -> URL:
    url = http_url(text, default_scheme="https") if "://" in text else None
    if url is None or not (url.scheme == "https" or is_loopback(url.host or "")):
        raise DashboardError(f"{flag} must start with https://, unless it is on loopback")
    return url
