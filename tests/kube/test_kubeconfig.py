import os
import pty
import ssl
import sys

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer

from pykueue.kube import CredentialsError, Overrides, Request, connect, kubeconfig
from pykueue.kube.credentials import Credentials
from pykueue.kube.kubeconfig import find_target
from tests.support.proxy import write_kubeconfig

CLUSTER = {"server": "https://127.0.0.1:1"}
V1 = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def test_files_merge_with_the_first_winning_and_paths_relative_to_their_own_file(monkeypatch, tmp_path):
    (tmp_path / "other").mkdir()
    first = tmp_path / "first"
    first.write_text("clusters: [{name: test, cluster: {server: first, certificate-authority: ca.crt}}]\nusers: null")
    second = write_kubeconfig(tmp_path / "other/second", {"server": "second"}, {"tokenFile": "token"})
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/absent:{first}::{second}")
    target = find_target(None, None)
    assert (target.cluster.server, target.cluster.certificate_auth) == ("first", f"{tmp_path}/ca.crt")
    assert target.user.token_file == f"{tmp_path}/other/token"


def test_the_pod_is_the_last_resort(monkeypatch, tmp_path):
    with pytest.raises(CredentialsError, match=r"no kubeconfig at ~/\.kube/config; set KUBECONFIG"):
        find_target(None, None)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    with pytest.raises(CredentialsError, match="automountServiceAccountToken"):
        find_target(None, None)
    (tmp_path / "token").write_text("secret")
    (tmp_path / "namespace").write_text("team")
    target = find_target(None, None)
    assert (target.cluster.server, target.user.token_file) == ("https://[::1]:1", f"{tmp_path}/token")
    (tmp_path / ".kube").mkdir()
    write_kubeconfig(tmp_path / ".kube/config", CLUSTER, {})
    assert find_target(None, None).cluster.server == CLUSTER["server"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    path = write_kubeconfig(tmp_path / "config", CLUSTER, {"token": "secret"})
    path.write_text(f"# Zoë's\n---\n---\n{path.read_text()}---\n", encoding=encoding, newline="\r\n")
    assert find_target(path, None).user.token == "secret"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no current-context"),
        ("- a list", "is not a kubeconfig"),
        ("users:\n- token: secret: [", "not valid YAML at line 2"),
        ("[" * 5000, "not valid YAML"),
        ("current-context: a\ncontexts: [{name: b}]", "has no context 'a'; it has: b"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: 1}}]", r"context 'a' in .* at `\$.cluster`"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_is_one_line(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    with pytest.raises(CredentialsError, match=message) as caught:
        find_target(tmp_path / "config", None)
    assert "secret" not in str(caught.value)


def plugin(code):
    return {"exec": {"apiVersion": V1, "command": sys.executable, "args": ["-c", code]}}


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        ({"server": ""}, {}, "server in .* must be an http"),
        ({"proxy-url": "socks5://me:secret@127.0.0.1:1"}, {}, "proxy-url in .* must be an http"),
        ({"certificate-authority": "absent.crt"}, {}, "absent.crt is missing"),
        ({"certificate-authority-data": "secret"}, {}, "PEM in base64"),
        ({}, {"client-certificate-data": "secret"}, "has no client-key"),
        ({}, {"auth-provider": {"name": "gcp"}}, "use an exec plugin"),
        ({}, {"token": "secret\nmore"}, "line break"),
        ({}, {"tokenFile": "absent"}, "cannot read the token file"),
        ({}, {"exec": {"apiVersion": V1, "command": "./absent", "installHint": "Get it\nhere"}}, "Get it here"),
        ({}, plugin("print('secret'); exit(3)"), "exited with status 3"),
        ({}, plugin("print('secret')"), "did not print an ExecCredential"),
    ],
)
async def test_unusable_credentials_are_one_line_without_the_secret(tmp_path, cluster, user, message):
    with pytest.raises(CredentialsError, match=message) as caught:
        async with connect(write_kubeconfig(tmp_path / "config", CLUSTER | cluster, user)) as client:
            await client.username()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(("expiry", "renewed"), [("2001-01-01T00:00:00Z", True), ("2999-01-01T00:00:00Z", False)])
async def test_a_plugin_is_run_again_when_its_token_expires_or_is_refused(tmp_path, expiry, renewed):
    code = f"""if True:
        import json, os
        info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
        token = info["spec"]["cluster"]["server"] + os.environ["SUFFIX"] + str(os.getpid())
        print(json.dumps(info | {{"status": {{"token": token, "expirationTimestamp": "{expiry}"}}}}))
    """
    user = plugin(code)
    user["exec"] |= {"provideClusterInfo": True, "env": [{"name": "SUFFIX", "value": "/"}]}
    credentials = Credentials(find_target(write_kubeconfig(tmp_path / "config", CLUSTER, user), None))
    first, second = await credentials.current(), await credentials.current()
    assert dict(first.headers)["Authorization"].startswith("Bearer https://127.0.0.1:1/")
    assert (first.headers != second.headers) == renewed
    assert credentials.refused(second)
    assert (await credentials.current()).headers != second.headers


@pytest.fixture
def terminal():
    """Standard input is a terminal, on which a person has typed a code."""
    (keyboard, screen), saved = pty.openpty(), os.dup(0)
    os.dup2(screen, 0)
    os.write(keyboard, b"123456\n")
    yield
    os.dup2(saved, 0)
    for descriptor in (keyboard, screen, saved):
        os.close(descriptor)


@pytest.mark.parametrize(
    ("mode", "token"), [(None, "True-123456"), ("Always", "True-123456"), ("Never", "False-")], ids=str
)
async def test_a_plugin_gets_the_terminal_and_its_clusters_config(terminal, tmp_path, mode, token):
    user = plugin("""if True:
        import json, os, sys
        spec = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]
        token = f"{spec['cluster']['config']['audience']}-{spec['interactive']}-{sys.stdin.readline()}"
        print(json.dumps({"status": {"token": token}}))
    """)
    user["exec"] |= {"provideClusterInfo": True, "interactiveMode": mode}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}, {"name": "other"}]
    path = write_kubeconfig(tmp_path / "config", CLUSTER | {"extensions": extensions}, user)
    assert (await Credentials(find_target(path, None)).current()).headers == [("Authorization", f"Bearer lab-{token}")]


async def test_a_plugin_that_needs_a_terminal_is_not_run_without_one(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    user = {"exec": plugin("")["exec"] | {"interactiveMode": "Always"}}
    with pytest.raises(CredentialsError, match="standard input is no terminal"):
        await Credentials(find_target(write_kubeconfig(tmp_path / "config", CLUSTER, user), None)).current()


async def test_an_intermediate_authority_is_trusted_without_its_root(tmp_path):
    async def version(_):
        return web.Response(text="reached")

    authority, tls = trustme.CA().create_child_ca(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    (app := web.Application()).router.add_get("/version", version)
    await (server := TestServer(app)).start_server(ssl=tls)
    cluster = {"server": f"https://127.0.0.1:{server.port}", "certificate-authority": "ca.crt"}
    async with server, connect(write_kubeconfig(tmp_path / "config", cluster, {})) as client:
        assert await client.read(Request("GET", "/version")) == b"reached"


def test_flags_displace_what_the_file_says_in_another_way(monkeypatch, tmp_path):
    cluster = {**CLUSTER, "certificate-authority-data": "AA==", "tls-server-name": "old"}
    path = write_kubeconfig(tmp_path / "config", cluster, {"tokenFile": "token"})
    assert find_target(path, None).namespace == "default"
    monkeypatch.chdir(tmp_path)
    flags = {"server": "https://127.0.0.1:2", "certificate-authority": "ca.crt"}
    target = find_target(path, None, Overrides({"namespace": "team"}, flags, {"token": "t", "as-groups": ("g",)}))
    assert target.cluster == kubeconfig.Cluster(server=flags["server"], certificate_auth=f"{tmp_path}/ca.crt")
    assert target.user == kubeconfig.User(token="t", impersonate_groups=["g"])
    assert target.namespace == "team"
    with pytest.raises(CredentialsError, match="has no user 'nobody'"):
        find_target(path, None, Overrides({"user": "nobody"}))


def test_a_server_on_the_command_line_needs_no_kubeconfig():
    assert find_target(None, None, Overrides(cluster=CLUSTER)).cluster.server == CLUSTER["server"]
