import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from pykueue.local.sandbox import LOOPBACK, free_ports
from tests.faults.calm import CalmCluster


class PostgresServer:
    """A PostgreSQL of our own, on loopback. As root it runs as nobody, since it refuses to be root."""

    def __init__(self, binaries, folder):
        self._binaries, self._folder, self._user = binaries, folder, "nobody" if os.geteuid() == 0 else None
        (self._port,), self.password = free_ports(1), secrets.token_hex(8)
        self.url = f"postgresql://lab:{self.password}@{LOOPBACK}:{self._port}/postgres"
        if self._user:
            shutil.chown(folder, self._user)
        (folder / "password").write_text(self.password)
        self._run("initdb", "--no-sync", "--username=lab", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8")

    def start(self):
        self._run("pg_ctl", "start", "--log=log", "-o", f"-F -h {LOOPBACK} -p {self._port} -k ''")

    def stop(self):
        if (self._folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=fast")

    def _run(self, program, *args):
        command = [self._binaries / program, "-D", "data", *args]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = PostgresServer(Path(found).resolve().parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture
def calm():
    with closing(CalmCluster()) as cluster:
        yield cluster
