from pathlib import Path

import pytest

from pykueue.local import ControlPlane
from pykueue.local.binaries import ensure_binaries
from tests.support.confined import confine_every_controller
from tests.support.executing import executing_cluster


def pytest_addoption(parser):
    parser.addoption("--deployed", action="store_true", help="Install from the manifests, not with --install.")
    parser.addoption("--given-cluster", type=Path, metavar="KUBECONFIG", help="The cluster for tests/e2e.")
    parser.addoption("--image", help="An image for tests/e2e to install there.")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster"):
        ensure_binaries()  # here, because a first fetch cannot run inside an async test's event loop


@pytest.fixture(scope="session", autouse=True)
def _least_privilege(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        confine_every_controller(patch, deployed=pytestconfig.getoption("--deployed"))
        yield


@pytest.fixture(scope="session")
def control_plane():
    """etcd and an API server that all tests share. No controller runs, so a Job gets no pods."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="session")
def executing():
    """A user of the one `up --execute` cluster that all tests share. `executing.tenant()` gives a further one."""
    with executing_cluster() as user:
        yield user
