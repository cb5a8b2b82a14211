"""TLS for our servers. The replicas share an authority, kept in a Secret, and each issues its own certificate.

The authority is renewed by signing it again with the same key. Its old and new forms then vouch for the same
certificates, so replicas and CA bundles can change over in any order.
"""

import asyncio
import base64
import ipaddress
import logging
import re
import ssl
import tempfile
import weakref
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from pykueue.api.config import Configuration
from pykueue.api.meta import Json
from pykueue.api.resources import SECRET
from pykueue.install.addresses import METRICS_SERVICE, VISIBILITY_SERVICE, service_host
from pykueue.install.api_services import OUTSIDE_SERVICE_NAME
from pykueue.install.errors import StartError
from pykueue.kube import Client, Conflict, Fenced, KubeError
from pykueue.kube.errors import ProblemLog

log = logging.getLogger(__name__)

LIFETIME = timedelta(days=3650)
MIN_REMAINING = timedelta(days=365)
LOOK_EVERY = 10.0
_IANA_ONLY = re.compile("^TLS_|WITH_|CBC_")
"""The parts of a cipher suite's name that OpenSSL leaves out."""

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


class Authority(NamedTuple):
    certificate: x509.Certificate
    key: Key


class Tls:
    """A serving certificate that is kept current in `context`: issued from the shared authority, or read from files."""

    def __init__(self, client: Client, config: Configuration, hosts: Sequence[str]) -> None:
        self._client, self._config = client, config
        self._hosts = [
            *hosts,
            *(
                service_host(name, config.namespace)
                for name in (VISIBILITY_SERVICE, OUTSIDE_SERVICE_NAME, METRICS_SERVICE)
            ),
        ]
        self.context = self._new_context()
        self._contexts = weakref.WeakSet([self.context])
        self._chain_and_key = b""
        self.authority = b""
        """What the API server must trust, in PEM. Empty if someone else sees to that."""

    def context_trusting(self, clients_authority: str) -> ssl.SSLContext:
        """Another context that is kept current. It asks callers for a certificate of that authority, in PEM."""
        context = self._new_context()
        context.verify_mode = ssl.CERT_OPTIONAL
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate authority needs no root
        context.load_verify_locations(cadata=clients_authority)
        self._contexts.add(context)
        self._load(self._chain_and_key)
        return context

    async def refresh(self) -> None:
        """Load the current certificate. Raises `Conflict` if another replica wrote the Secret at the same time."""
        if not self._config.internal_cert_management.enable:
            self._load_given(Path(self._config.webhook.cert_dir))
            return
        authority = await self._shared_authority()
        if _pem(authority.certificate) != self.authority:
            self._load(issue(authority, self._hosts))
            self.authority = _pem(authority.certificate)

    async def keep_fresh(self) -> None:
        problems = ProblemLog(log, "renew our certificate")
        while True:
            await asyncio.sleep(LOOK_EVERY)
            try:
                await self.refresh()
                problems.clear()
            except (Conflict, Fenced):
                pass  # the leader sees to it
            except KubeError as error:
                problems.report(error)
            except StartError as error:
                log.warning("keeping the last good certificate: %s", error)

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if self._config.tls.min_version == "VersionTLS13":
            context.minimum_version = ssl.TLSVersion.TLSv1_3
        elif self._config.tls.cipher_suites:
            restrict_ciphers(context, self._config.tls.cipher_suites)
        return context

    def _load_given(self, folder: Path) -> None:
        try:
            self._load(b"\n".join((folder / name).read_bytes() for name in ("tls.crt", "tls.key")))
            self.authority = (folder / "ca.crt").read_bytes() if (folder / "ca.crt").exists() else b""
        except OSError as error:
            problem = f"webhook.certDir: cannot load tls.crt and tls.key from {folder} ({error})"
            raise StartError(f"{problem}; put them there, or set internalCertManagement.enable to true") from None

    def _load(self, chain_and_key: bytes) -> None:
        with tempfile.NamedTemporaryFile() as file:  # the ssl module reads keys only from files
            file.write(chain_and_key)
            file.flush()
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file.name)  # a wrong pair would spoil ours
            for context in self._contexts:
                context.load_cert_chain(file.name)
        self._chain_and_key = chain_and_key

    async def _shared_authority(self) -> Authority:
        namespace, name = self._config.namespace, self._config.internal_cert_management.webhook_secret_name
        new = {"metadata": {"name": name, "namespace": namespace}}
        secret: Json = await self._client.find(SECRET, f"{namespace}/{name}") or new
        stored = _stored_authority(secret.get("data") or {})
        if stored and stored.certificate.not_valid_after_utc > datetime.now(UTC) + MIN_REMAINING:
            return stored
        authority = renewed(stored, datetime.now(UTC) + LIFETIME)
        write = self._client.replace if "uid" in secret["metadata"] else self._client.create
        await write(SECRET, {**secret, "data": secret_data(authority)})
        return authority


async def serving_tls(client: Client, config: Configuration, hosts: Sequence[str]) -> Tls:
    tls = Tls(client, config, hosts)
    await tls.refresh()
    return tls


def restrict_ciphers(context: ssl.SSLContext, suites: Sequence[str]) -> None:
    """Allow for TLS 1.2 only these suites, given by their IANA names. As in Go, those of TLS 1.3 are always on."""
    wanted = [_IANA_ONLY.sub("", suite).replace("AES_", "AES").replace("_", "-") for suite in suites]
    wanted = [name.replace("POLY1305-SHA256", "POLY1305") for name in wanted]
    if usable := [cipher["name"] for cipher in context.get_ciphers() if cipher["name"] in wanted]:
        context.set_ciphers(":".join(usable))
    else:
        context.minimum_version = ssl.TLSVersion.TLSv1_3


def renewed(old: Authority | None, until: datetime) -> Authority:
    """The same authority with another end, or else a new one."""
    key = old.key if old else ec.generate_private_key(ec.SECP256R1())
    name = old.certificate.subject if old else _name("pykueue")
    builder = _certificate(name, key, name, until).add_extension(x509.BasicConstraints(True, 0), critical=True)
    return Authority(builder.sign(key, hashes.SHA256()), key)


def issue(authority: Authority, hosts: Sequence[str]) -> bytes:
    """A server's certificate and its key, in PEM. It lasts as long as the authority."""
    key, issuer = ec.generate_private_key(ec.SECP256R1()), authority.certificate
    certificate = (
        _certificate(_name(hosts[0][:64]), key, issuer.subject, issuer.not_valid_after_utc)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(authority.key, hashes.SHA256())
    )
    return _pem(certificate) + _pem(key)


def secret_data(authority: Authority) -> Json:
    return {
        name: base64.b64encode(_pem(item)).decode() for name, item in zip(("ca.crt", "ca.key"), authority, strict=True)
    }


def _stored_authority(data: Json) -> Authority | None:
    try:
        certificate = x509.load_pem_x509_certificate(base64.b64decode(data["ca.crt"]))
        key = serialization.load_pem_private_key(base64.b64decode(data["ca.key"]), None)
    except (KeyError, ValueError):
        return None
    return Authority(certificate, key) if isinstance(key, Key) else None


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _certificate(subject: x509.Name, key: Key, issuer: x509.Name, until: datetime) -> x509.CertificateBuilder:
    since = datetime.now(UTC) - timedelta(hours=1)  # clocks differ
    return x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), since, until)


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(item: x509.Certificate | Key) -> bytes:
    if isinstance(item, x509.Certificate):
        return item.public_bytes(serialization.Encoding.PEM)
    return item.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
