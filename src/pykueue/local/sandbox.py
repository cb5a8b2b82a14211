"""A private folder and a group of child processes, neither of which outlives this process.

Signal handlers cannot promise that, because SIGKILL has none. So a small shell leads the children's process group and
waits on a pipe that only we hold. However we end, the pipe closes and the shell kills its group. A second shell waits
for the first in the same way, and removes the folder. Closing the sandbox is closing that pipe.

The group is not the terminal's, so Ctrl-C reaches only us.
"""

import contextlib
import itertools
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pykueue.local.errors import LocalClusterError

LOOPBACK = "127.0.0.1"
_START_TIMEOUT = 120
_POLL_INTERVAL = 0.05
_LOG_TAIL_LINES = 15
_PORTS = range(12_000, 30_000)  # below those that the kernel picks from
_REMOVE = 'chmod -R u+rwX "$0" 2>/dev/null; rm -rf "$0"'  # a job may leave folders that are read-only
_candidates = itertools.cycle(random.sample(_PORTS, len(_PORTS)))


@dataclass(frozen=True, slots=True)
class Child:
    """A process in a sandbox, and its log."""

    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        """Raise if the process has ended."""
        code = self.process.poll()
        if code is not None:
            raise self._failure(f"was killed by signal {-code}" if code < 0 else f"exited with status {code}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready within {_START_TIMEOUT} s")
            time.sleep(_POLL_INTERVAL)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _failure(self, what: str) -> LocalClusterError:
        tail = self.log.read_text(errors="replace").splitlines()[-_LOG_TAIL_LINES:]
        return LocalClusterError("\n  ".join([f"{self.name} {what}. The end of its log:", *tail]))


class Sandbox:
    """A temporary folder and a process group. Owns both, and destroys both when closed or when this process ends."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pykueue-"))
        self._children: list[Child] = []
        released, held = os.pipe()
        self.hold = os.fdopen(held, "wb")  # the folder stays for as long as any process has this open
        self._leader = subprocess.Popen(
            ["sh", "-c", "read _; kill -KILL 0"], stdin=subprocess.PIPE, stdout=self.hold, process_group=0
        )
        self._sweeper = subprocess.Popen(
            ["sh", "-c", f"read _; {_REMOVE}", self.folder], stdin=released, process_group=0
        )
        os.close(released)

    def spawn(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Child:
        """Start `command`, appending its output to NAME.log in the folder. `env` adds to our environment."""
        log = self.folder / f"{name}.log"
        with log.open("ab") as output:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env={**os.environ, **(env or {})},
                process_group=self._leader.pid,
            )
        self._children.append(child := Child(name, process, log))
        return child

    def close(self) -> None:
        for child in reversed(self._children):
            child.kill()
        self.hold.close()
        with self._sweeper, self._leader:  # leaving a Popen closes its pipes and waits for it
            pass


def remove(folder: Path) -> None:
    if folder.exists():
        subprocess.run(["sh", "-c", _REMOVE, folder], check=False)


def free_ports(count: int) -> list[int]:
    """Unused ports for servers that bind them later. Neither another call nor an outgoing connection takes them."""
    return list(itertools.islice(filter(_is_free, _candidates), count))


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server((LOOPBACK, port)):
        return True
    return False
