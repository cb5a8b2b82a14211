"""A manager and two workers from `pykueue up --workers 2`. So the manager has only the rights that a join gives it."""

import asyncio
import contextlib
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from pykueue.kube import connect
from tests.multikueue.fleet import CONFIGURATION, EXAMPLE, Fleet, Team, install_crds


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    config = tmp_path_factory.mktemp("fleet") / "configuration.yaml"
    config.write_text(yaml.safe_dump(CONFIGURATION))
    flags = ["--workers=2", f"--config={config}", f"--job-kind={EXAMPLE / 'job-kind.yaml'}"]
    command = [sys.executable, "-m", "tests.support.confined", "up", *flags]  # `pykueue`, with the chart's rights
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True) as up:
        try:
            welcome = ""
            while "Ctrl-C" not in welcome:
                line = up.stdout.readline()
                assert line, "pykueue up has ended"
                welcome += line
            servers = psutil.Process(up.pid).children(recursive=True)
            kubeconfigs = {name: Path(path) for path, name in re.findall(r"--kubeconfig (\S+)  # (\S+)", welcome)}
            fleet = Fleet(Path(re.search(r"KUBECONFIG=(\S+)", welcome)[1]), kubeconfigs, servers)
            asyncio.run(install_crds(fleet))
            yield fleet
            logs = [line for log in fleet.logs() for line in log.splitlines()]
            assert [line for line in logs if "exc_info" in json.loads(line)] == []
        finally:
            up.send_signal(signal.SIGTERM)
    assert up.returncode == 0
    assert not any(server.is_running() for server in servers)


@pytest.fixture
async def team(fleet):
    async with contextlib.AsyncExitStack() as stack:
        paths = (fleet.manager, *fleet.workers.values())
        team = Team(*[await stack.enter_async_context(connect(path)) for path in paths])
        yield team
        await team.describe()  # which pytest shows if the test has failed
        for job in await team.manager.list("Job"):
            await team.manager.delete("Job", job["metadata"]["name"])
