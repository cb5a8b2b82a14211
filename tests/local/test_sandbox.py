import contextlib
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from pykueue.local import LocalClusterError
from pykueue.local.sandbox import Sandbox, free_ports

OWNER = """
import time
from pykueue.local.sandbox import Sandbox

sandbox = Sandbox()
sandbox.spawn("stubborn", ["sh", "-c", "trap '' TERM HUP INT; exec sleep 600"])
print(sandbox.folder, flush=True)
time.sleep(600)
"""


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda s: s.name)
@pytest.mark.timeout(60)
def test_nothing_outlives_its_owner(ending):
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE, text=True, process_group=0) as owner:
        folder = Path(owner.stdout.readline().strip())
        descendants = psutil.Process(owner.pid).children(recursive=True)
        assert len(descendants) == 3
        os.killpg(owner.pid, ending)
    while any(alive(process) for process in descendants):
        time.sleep(0.02)
    assert not folder.exists()


def test_closing_ends_children_and_removes_the_private_folder():
    with contextlib.closing(Sandbox()) as sandbox:
        child = sandbox.spawn("sleeper", ["sleep", "600"])
        assert stat.S_IMODE(sandbox.folder.stat().st_mode) == 0o700
    assert not psutil.pid_exists(child.process.pid)
    assert not sandbox.folder.exists()


def test_a_child_that_dies_is_reported_with_the_end_of_its_log():
    with contextlib.closing(Sandbox()) as sandbox:
        child = sandbox.spawn("server", ["sh", "-c", "echo first; seq 100; echo out of luck >&2; exit 3"])
        with pytest.raises(LocalClusterError, match=r"(?s)server exited with status 3.*out of luck") as caught:
            child.wait_until(lambda: False)
    assert "first" not in str(caught.value)


def test_ports_are_not_handed_out_twice_nor_from_the_kernels_range():
    ports = [port for _ in range(200) for port in free_ports(4)]
    assert len(set(ports)) == 800
    assert max(ports) < 32768
