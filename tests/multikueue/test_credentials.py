import base64
import json
import math
from datetime import UTC, datetime

import pytest
import trustme

from pykueue.api.config.settings import AccessProvider, ClusterProfile, ExecConfig, Variable
from pykueue.clusters.credentials import Kubeconfig, from_file, lifetime_of
from pykueue.clusters.profiles import from_profile
from pykueue.kube.kubeconfig import Cluster, Target, User

DAY = 86400


def lifetime(**user):
    return lifetime_of(Target("", Cluster(), User(**user)))


def token(**claims):
    return f"head.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.signature"


def test_a_credential_states_its_own_end():
    year = lifetime(token=token(sub="system:serviceaccount:ns:me", iat=0, exp=360 * DAY))
    assert (year.expires_at, year.renew_at, year.account) == (360 * DAY, 180 * DAY, "ns/me")
    end = datetime(2030, 1, 1, tzinfo=UTC)
    pem = trustme.CA().issue_cert("me", not_after=end).cert_chain_pems[0].bytes()
    assert lifetime(client_cert_data=base64.b64encode(pem).decode()).expires_at == end.timestamp()


@pytest.mark.parametrize("text", ["opaque", "a.b.c", token(sub="legacy"), token(exp="soon"), token(exp=10**18)])
def test_any_other_token_has_no_known_end(text):
    assert lifetime(token=text).expires_at == math.inf
    assert lifetime(token=text).warning(0, renewed=True) == ""


@pytest.mark.parametrize(
    ("days", "age", "renewed", "words"),
    [
        (365, 334, False, ""),
        (365, 336, True, "expires"),
        (1, 0, False, "expires"),
        (1, 0.7, True, ""),
        (1, 0.8, True, "expires"),
        (1, 1, True, "expired"),
    ],
)
def test_the_warning_comes_early_unless_a_renewal_is_still_due(days, age, renewed, words):
    warning = lifetime(token=token(exp=days * DAY)).warning(age * DAY, renewed=renewed)
    assert warning.removeprefix("the credential ")[:7] == words


def test_a_file_must_lie_in_the_folder(tmp_path):
    (folder := tmp_path / "allowed").mkdir()
    (folder / "east").write_bytes(b"content")
    (tmp_path / "outside").write_bytes(b"content")
    (folder / "link").symlink_to(tmp_path / "outside")
    assert from_file(str(folder / "east"), folder) == Kubeconfig(b"content")
    for location in (folder / "link", folder / ".." / "outside", "east"):
        assert "is not allowed" in from_file(str(location), folder).message
    for location in (folder / "absent", folder, f"{folder}/\0"):
        assert "missing or unreadable" in from_file(str(location), folder).message


def plugin(name):
    return AccessProvider(name, ExecConfig(name, "client.authentication.k8s.io/v1", "Always", env=(Variable("EMPTY"),)))


def through_profile(status):
    access = from_profile({"status": status}, "ns/east", ClusterProfile((plugin("first"), plugin("second"))))
    return access.target() if hasattr(access, "target") else access


def offer(name, **cluster):
    return [{"name": name, "cluster": {"server": f"https://{name}.example.com", **cluster}}]


def test_a_profile_gives_the_address_and_the_configuration_the_plugin():
    unsafe = {"insecure-skip-tls-verify": True, "certificate-authority": "/etc/passwd"}
    target = through_profile({"accessProviders": offer("second"), "credentialProviders": offer("first", **unsafe)})
    assert target.cluster == Cluster(server="https://first.example.com")
    assert (target.user.exec.command, target.user.exec.env[0].value) == ("first", "")


@pytest.mark.parametrize(
    ("status", "reason", "words"),
    [
        ({}, "BadClusterProfile", "offers these providers: none"),
        ({"accessProviders": offer("other")}, "BadClusterProfile", "other; add one of them"),
        ({"accessProviders": 3}, "BadClusterProfile", "cannot be read"),
        ({"accessProviders": offer("first", server="http://a.example.com")}, "BadRestConfig", "is plain HTTP"),
        ({"accessProviders": offer("first", **{"proxy-url": "socks5://a"})}, "BadRestConfig", "proxy-url"),
        ({"accessProviders": offer("first", **{"certificate-authority-data": "YQ=="})}, "BadRestConfig", "certificate"),
    ],
)
def test_a_profile_that_cannot_be_used_says_why(status, reason, words):
    problem = through_profile(status)
    assert (problem.reason, words in problem.message) == (reason, True)
