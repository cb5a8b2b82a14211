import json
import ssl
import subprocess
import urllib.error
import urllib.request

import psutil
import pytest

from pykueue.local import ControlPlane, LocalClusterError

pytestmark = pytest.mark.cluster


def kubectl(plane, kubeconfig, *arguments):
    command = [plane.binary("kubectl"), "--kubeconfig", kubeconfig, "--cache-dir", plane.sandbox.folder, *arguments]
    return json.loads(subprocess.check_output([*command, "--output=json"]))


def get_without_credentials(plane, url):
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=plane.ca_file))
    return urllib.request.build_opener(tls, urllib.request.ProxyHandler({})).open(url, timeout=10)


def test_the_controller_has_an_identity_of_its_own(control_plane):
    kubeconfigs = control_plane.admin_kubeconfig, control_plane.controller_kubeconfig
    names = [kubectl(control_plane, file, "auth", "whoami")["status"]["userInfo"]["username"] for file in kubeconfigs]
    assert names == ["admin", "pykueue-controller"]


def test_neither_server_is_open_to_other_local_users(control_plane):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        get_without_credentials(control_plane, f"{control_plane.url}/api/v1/secrets")
    with pytest.raises(OSError, match=r"(?i)certificate|reset|broken pipe|EOF"):
        get_without_credentials(control_plane, f"{control_plane.etcd_url}/version")


def test_sockets_restart_and_death_of_a_server():
    others = set(psutil.Process().children())
    with ControlPlane(run_pods=True) as plane:
        plane.restart_api_server()
        assert kubectl(plane, plane.admin_kubeconfig, "get", "namespace/kueue-system")["status"]["phase"] == "Active"

        servers = {process.name(): process for process in set(psutil.Process().children()) - others}
        sockets = [socket for process in servers.values() for socket in process.net_connections()]
        assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}

        servers["etcd"].kill()
        with pytest.raises(LocalClusterError, match="etcd was killed by signal 9"):
            while True:
                plane.check()
    assert set(psutil.Process().children()) == others
