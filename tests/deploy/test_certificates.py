import base64
import contextlib
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from msgspec.structs import replace

from pykueue.api.config import Configuration, settings
from pykueue.api.config.settings import InternalCertManagement, Webhook
from pykueue.api.resources import SECRET
from pykueue.controller.webhooks.certificates import Tls, issue, renewed, secret_data, serving_tls
from pykueue.install.errors import StartError
from pykueue.kube import connect

HOST = "kueue-webhook-service.kueue-system.svc"


def trusts(authority, server, host=HOST):
    """By a real handshake."""
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.load_verify_locations(cadata=authority.decode())
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(back, there, server_hostname=host), server.wrap_bio(there, back, server_side=True)
    try:
        for end in ends * 2:
            with contextlib.suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLCertVerificationError:
        return False
    return bool(ends[0].getpeercert())


@pytest.mark.cluster
async def test_replicas_share_an_authority_whose_renewal_breaks_no_trust(control_plane, tmp_path):
    ageing = renewed(None, datetime.now(UTC) + timedelta(days=30))
    old_bundle = base64.b64decode(secret_data(ageing)["ca.crt"])
    (tmp_path / "old.pem").write_bytes(issue(ageing, [HOST]))
    old_replica = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    old_replica.load_cert_chain(tmp_path / "old.pem")
    metadata = {"namespace": "kueue-system", "name": InternalCertManagement().webhook_secret_name}
    async with connect(control_plane.admin_kubeconfig) as client:
        await client.create(SECRET, {"metadata": metadata, "data": secret_data(ageing)})
        first, second = [await serving_tls(client, Configuration(), [HOST]) for _ in range(2)]
        assert old_bundle != first.authority == second.authority
        assert trusts(old_bundle, first.context) and trusts(first.authority, old_replica)
        assert trusts(first.authority, second.context, "kueue-visibility-server.kueue-system.svc")

        await client.delete(SECRET, "/".join(metadata.values()))  # which replaces the key
        await first.refresh()
        assert not trusts(first.authority, second.context)
        await second.refresh()
        assert trusts(first.authority, second.context) and not trusts(old_bundle, second.context)


async def test_given_files_are_read_again_and_a_wrong_pair_spoils_nothing(tmp_path):
    def provide():
        authority = trustme.CA()
        issued = authority.issue_cert(HOST)
        files = {"ca.crt": authority.cert_pem, "tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
        for name, blob in files.items():
            blob.write_to_path(tmp_path / name)
        return authority.cert_pem.bytes()

    config = replace(
        Configuration(), webhook=Webhook(cert_dir=str(tmp_path)), internal_cert_management=InternalCertManagement(False)
    )
    tls = Tls(None, config, [])
    for _ in range(2):
        authority = provide()
        await tls.refresh()
        assert tls.authority == authority and trusts(authority, tls.context)

    trustme.CA().issue_cert(HOST).cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    with pytest.raises(StartError, match=r"cannot load tls\.crt and tls\.key"):
        await tls.refresh()
    assert trusts(authority, tls.context)


@pytest.mark.parametrize(
    ("suites", "older"),
    [
        (["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"], ["ECDHE-ECDSA-AES128-GCM-SHA256"]),
        (["TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"], ["ECDHE-RSA-CHACHA20-POLY1305"]),
        (["TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256"], ["ECDHE-ECDSA-AES128-SHA256"]),
    ],
)
def test_only_the_listed_cipher_suites_are_offered(suites, older):
    context = Tls(None, Configuration(tls=settings.Tls(cipher_suites=tuple(suites))), ()).context
    assert [each["name"] for each in context.get_ciphers() if each["protocol"] != "TLSv1.3"] == older


def test_with_no_safe_cipher_suite_listed_only_tls_1_3_is_offered():
    context = Tls(None, Configuration(tls=settings.Tls(cipher_suites=("TLS_RSA_WITH_RC4_128_SHA",))), ()).context
    assert context.minimum_version == ssl.TLSVersion.TLSv1_3
