from types import SimpleNamespace

import psutil
import pytest

from pykueue.api.config import load_configuration
from pykueue.local import ControllerProcess, ControlPlane, LocalClusterError


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:  # not the shared one, since the controller installs webhooks
        yield plane


@pytest.mark.cluster
def test_listens_on_loopback_whatever_it_is_told_and_can_be_started_again(plane):
    with ControllerProcess(plane, {"health": {"healthProbeBindAddress": ":8081"}}) as controller:
        assert {socket.laddr.ip for socket in psutil.Process(controller.pid).net_connections()} == {"127.0.0.1"}
        controller.kill()
        with pytest.raises(LocalClusterError, match="killed by signal 9"):
            controller.check()

        controller.start()
        controller.wait_until_ready()
        assert controller.stop() == 0


@pytest.mark.cluster
def test_a_refused_configuration_is_reported_with_the_field(plane):
    with pytest.raises(LocalClusterError, match=r"(?s)exited with status.*noSuchField"):
        ControllerProcess(plane, {"noSuchField": True}).__enter__()


@pytest.mark.parametrize("version", ["v1", "v1beta2", "v1beta1"])
def test_its_configuration_is_valid_in_every_version(tmp_path, version):
    plane = SimpleNamespace(sandbox=SimpleNamespace(folder=tmp_path))
    controller = ControllerProcess(plane, {"apiVersion": f"config.kueue.x-k8s.io/{version}", "namespace": "ours"})
    config = load_configuration(*tmp_path.iterdir())
    assert (config.namespace, config.webhook.port) == ("ours", controller.webhook_port)
