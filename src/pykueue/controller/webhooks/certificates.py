"""TLS for the webhooks. The replicas share an authority, kept in a Secret, and each issues its own certificate."""

from __future__ import annotations

import base64
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from pykueue.api.config import Configuration
from pykueue.api.meta import Json, Resource
from pykueue.controller.errors import StartError
from pykueue.kube import Client, NotFound

SECRET = Resource("", "v1", "Secret", "secrets", namespaced=True)
LIFETIME = timedelta(days=3650)
MIN_REMAINING = timedelta(days=365)

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


@dataclass(frozen=True, slots=True)
class Tls:
    context: ssl.SSLContext
    authority: bytes
    """What the API server must trust, in PEM. Empty if someone else sees to that."""


async def serving_tls(client: Client, config: Configuration, hosts: Sequence[str]) -> Tls:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if config.tls.min_version == "VersionTLS13":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    if not config.internal_cert_management.enable:
        return Tls(context, _load_given(context, Path(config.webhook.cert_dir)))
    authority, authority_key = await _shared_authority(client, config)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _certificate(hosts[0][:64], key, authority.subject, authority.not_valid_after_utc)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    with tempfile.NamedTemporaryFile() as file:  # the ssl module reads keys only from files
        file.write(_pem(certificate) + _pem(key))
        file.flush()
        context.load_cert_chain(file.name)
    return Tls(context, _pem(authority))


def _load_given(context: ssl.SSLContext, folder: Path) -> bytes:
    try:
        context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    except OSError as error:
        fix = "put them there, or set internalCertManagement.enable to true"
        raise StartError(f"webhook.certDir: cannot load tls.crt and tls.key from {folder} ({error}); {fix}") from None
    return (folder / "ca.crt").read_bytes() if (folder / "ca.crt").exists() else b""


async def _shared_authority(client: Client, config: Configuration) -> tuple[x509.Certificate, Key]:
    """Raises `Conflict` if another replica made one at the same time."""
    name = config.internal_cert_management.webhook_secret_name
    try:
        secret = await client.get(SECRET, f"{config.namespace}/{name}")
    except NotFound:
        secret = {"metadata": {"name": name, "namespace": config.namespace}}
    if usable := _stored_authority(secret.get("data") or {}):
        return usable
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "pykueue")])
    authority = (
        _certificate("pykueue", key, issuer, datetime.now(UTC) + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    data = {"ca.crt": base64.b64encode(_pem(authority)).decode(), "ca.key": base64.b64encode(_pem(key)).decode()}
    await (client.replace if "uid" in secret["metadata"] else client.create)(SECRET, {**secret, "data": data})
    return authority, key


def _stored_authority(data: Json) -> tuple[x509.Certificate, Key] | None:
    try:
        authority = x509.load_pem_x509_certificate(base64.b64decode(data["ca.crt"]))
        key = serialization.load_pem_private_key(base64.b64decode(data["ca.key"]), None)
    except (KeyError, ValueError):
        return None
    lasts = authority.not_valid_after_utc > datetime.now(UTC) + MIN_REMAINING
    return (authority, key) if lasts and isinstance(key, Key) else None


def _certificate(name: str, key: Key, issuer: x509.Name, until: datetime) -> x509.CertificateBuilder:
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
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
