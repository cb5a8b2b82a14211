import psutil
import pytest

from pykueue.local import ControllerProcess, ControlPlane, LocalClusterError

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:  # not the shared one, since the controller installs webhooks
        yield plane


def test_listens_on_loopback_whatever_it_is_told_and_can_be_started_again(plane):
    with ControllerProcess(plane, {"health": {"healthProbeBindAddress": ":8081"}}) as controller:
        assert {socket.laddr.ip for socket in psutil.Process(controller.pid).net_connections()} == {"127.0.0.1"}
        controller.kill()
        with pytest.raises(LocalClusterError, match="killed by signal 9"):
            controller.check()

        controller.start()
        controller.wait_until_ready()
        assert controller.stop() == 0


def test_a_refused_configuration_is_reported_with_the_field(plane):
    with pytest.raises(LocalClusterError, match=r"(?s)exited with status.*noSuchField"):
        ControllerProcess(plane, {"noSuchField": True}).__enter__()
