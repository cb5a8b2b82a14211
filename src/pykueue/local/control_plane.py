"""A real Kubernetes control plane on loopback, for as long as a `with` block lasts.

Other users of the machine can reach its ports, so both servers authenticate: the API server by random tokens, and etcd
by a client certificate. All of these live in the sandbox's private folder.
"""

import http.client
import json
import secrets
import ssl
from http import HTTPStatus
from pathlib import Path
from typing import Self

import trustme
import yaml

from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.local.binaries import DEFAULT_KUBERNETES, ensure_binaries
from pykueue.local.egress import Relay
from pykueue.local.sandbox import LOOPBACK, Child, Sandbox, free_ports

_IDENTITIES = ("admin", "pykueue-controller", "kube-controller-manager", "kube-scheduler")
_NAMESPACES = ("default", DEFAULT_NAMESPACE)
_FRONT_PROXY = "front-proxy-client"


class ControlPlane:
    """etcd and kube-apiserver, and with `run_pods` kube-controller-manager and kube-scheduler.

    Owns their processes, credentials and data. Without `endpoints`, Services get no Endpoints or EndpointSlices.
    """

    def __init__(self, *, run_pods: bool = False, endpoints: bool = True, kubernetes: str = DEFAULT_KUBERNETES) -> None:
        self._binaries = ensure_binaries(kubernetes)
        self._run_pods = run_pods
        self._controllers = "*" if endpoints else "*,-endpoints-controller,-endpointslice-controller"
        self._servers: dict[str, Child] = {}
        self._tokens = {identity: secrets.token_hex() for identity in _IDENTITIES}
        self._port, etcd_port, self._etcd_peer_port = free_ports(3)
        self.url = f"https://{LOOPBACK}:{self._port}"
        self.etcd_url = f"https://{LOOPBACK}:{etcd_port}"
        self.sandbox = Sandbox()
        self.ca_file = self.sandbox.folder / "ca.crt"
        self._cert_file = self.sandbox.folder / "tls.crt"
        self._key_file = self.sandbox.folder / "tls.key"
        self._token_file = self.sandbox.folder / "tokens.csv"
        self._proxy_ca_file = self.sandbox.folder / "front-proxy-ca.crt"
        self._proxy_file = self.sandbox.folder / "front-proxy.pem"
        self._kubelet_ca_file = self.sandbox.folder / "kubelet-client-ca.crt"
        self._kubelet_client_file = self.sandbox.folder / "kubelet-client.pem"
        self._egress_file = self.sandbox.folder / "egress.yaml"
        self._relay = Relay(self.sandbox.folder / "egress.sock")
        self.admin_kubeconfig = self._kubeconfig("admin")
        self.controller_kubeconfig = self._kubeconfig("pykueue-controller")

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self._write_credentials()
        self._egress_file.write_text(yaml.safe_dump(self._relay.configuration))
        self._start_etcd()
        self._start_api_server()
        for namespace in _NAMESPACES:
            self._create_namespace(namespace)
        if self._run_pods:
            self._start_client(
                "kube-controller-manager",
                "--node-monitor-grace-period=87600h",  # simulated nodes send no heartbeats, and stay as last set
                "--flex-volume-plugin-dir=volumes",  # it creates this folder, by default under /usr
                "--feature-gates=WatchListClient=false",
                f"--controllers={self._controllers}",
            )
            self._start_client("kube-scheduler")

    def close(self) -> None:
        self.sandbox.close()
        self._relay.close()

    def binary(self, name: str) -> Path:
        """The path of a fetched program, such as `kubectl`."""
        return self._binaries / name

    @property
    def kubelet_tls(self) -> ssl.SSLContext:
        """The settings for a kubelet's port, with which it admits the API server and nobody else."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self._kubelet_ca_file)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_cert_chain(self._cert_file, self._key_file)
        return context

    def check(self) -> None:
        """Raise, with the end of its log, if a server has died."""
        for server in self._servers.values():
            server.check()

    def restart_api_server(self) -> None:
        """Kill the API server, and wait for a new one with the same address and data."""
        self._servers.pop("kube-apiserver").kill()
        self._start_api_server()

    def _kubeconfig(self, identity: str) -> Path:
        return self.sandbox.folder / f"{identity}.kubeconfig"

    def _write_credentials(self) -> None:
        authority = trustme.CA()
        certificate = authority.issue_cert(LOOPBACK)
        authority.cert_pem.write_to_path(self.ca_file)
        certificate.cert_chain_pems[0].write_to_path(self._cert_file)
        certificate.private_key_pem.write_to_path(self._key_file)
        proxy_authority = trustme.CA()  # of its own, since whoever it vouches for can claim to be any user
        proxy_authority.cert_pem.write_to_path(self._proxy_ca_file)
        proxy = proxy_authority.issue_cert(LOOPBACK, common_name=_FRONT_PROXY)
        proxy.private_key_and_cert_chain_pem.write_to_path(self._proxy_file)
        kubelet_authority = trustme.CA()
        kubelet_authority.cert_pem.write_to_path(self._kubelet_ca_file)
        kubelet_authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(self._kubelet_client_file)
        self._token_file.write_text(
            "".join(f"{token},{identity},{identity},system:masters\n" for identity, token in self._tokens.items())
        )
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        for identity, token in self._tokens.items():
            kubeconfig = {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "pykueue", "cluster": cluster}],
                "users": [{"name": identity, "user": {"token": token}}],
                "contexts": [{"name": "pykueue", "context": {"cluster": "pykueue", "user": identity}}],
                "current-context": "pykueue",
            }
            self._kubeconfig(identity).touch(mode=0o600)
            self._kubeconfig(identity).write_text(yaml.safe_dump(kubeconfig))

    def _spawn(self, name: str, *flags: str) -> Child:
        server = self._servers[name] = self.sandbox.spawn(name, [self.binary(name), *flags])
        return server

    def _start_etcd(self) -> None:
        peer_url = f"https://{LOOPBACK}:{self._etcd_peer_port}"
        tls = ("client-cert-auth", f"cert-file={self._cert_file}", f"key-file={self._key_file}")
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",  # even a lone member waits out an election before it serves
            "--election-timeout=100",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            *(f"--{side}{flag}" for side in ("", "peer-") for flag in (*tls, f"trusted-ca-file={self.ca_file}")),
        )

    def _start_api_server(self) -> None:
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--etcd-cafile={self.ca_file}",
            f"--etcd-certfile={self._cert_file}",
            f"--etcd-keyfile={self._key_file}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self._cert_file}",
            f"--tls-private-key-file={self._key_file}",
            f"--token-auth-file={self._token_file}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self._key_file}",
            f"--service-account-signing-key-file={self._key_file}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            f"--proxy-client-cert-file={self._proxy_file}",
            f"--proxy-client-key-file={self._proxy_file}",
            f"--requestheader-client-ca-file={self._proxy_ca_file}",
            f"--requestheader-allowed-names={_FRONT_PROXY}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            f"--kubelet-certificate-authority={self.ca_file}",
            f"--kubelet-client-certificate={self._kubelet_client_file}",
            f"--kubelet-client-key={self._kubelet_client_file}",
            f"--egress-selector-config-file={self._egress_file}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",  # both wait on kube-controller-manager
            "--feature-gates=WatchList=false",  # with etcd 3.4, a watch without a resourceVersion would fail
        ).wait_until(self._ready)

    def _start_client(self, name: str, *flags: str) -> None:
        self._spawn(name, f"--kubeconfig={self._kubeconfig(name)}", "--leader-elect=false", "--secure-port=0", *flags)

    def _ready(self) -> bool:
        self._servers["etcd"].check()
        return self._request("GET", "/readyz") == HTTPStatus.OK

    def _create_namespace(self, name: str) -> None:
        body = json.dumps({"metadata": {"name": name}})
        self._servers["kube-apiserver"].wait_until(
            lambda: self._request("POST", "/api/v1/namespaces", body) in (HTTPStatus.CREATED, HTTPStatus.CONFLICT)
        )

    def _request(self, method: str, path: str, body: str | None = None) -> int | None:
        """The reply's status, or None if there is no reply."""
        context = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection(LOOPBACK, self._port, timeout=5, context=context)
        try:
            connection.request(method, path, body, {"Authorization": f"Bearer {self._tokens['admin']}"})
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()
