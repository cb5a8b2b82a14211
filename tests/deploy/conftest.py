import asyncio
import subprocess

import pytest

from pykueue.local.binaries import Bundle, fetch_once
from tests.controller.conftest import client, plane  # noqa: F401


@pytest.fixture(scope="session")
def helms():
    bundles = {major: Bundle(f"helm-{major}", f"Helm {major}", (f"kubernetes-helm {major}.*",)) for major in (3, 4)}
    return {major: asyncio.run(fetch_once(bundle)) / "helm" for major, bundle in bundles.items()}


@pytest.fixture
def helm(helms, tmp_path):
    """It reaches a cluster only if it is given `--kubeconfig`. A failure raises, with what Helm said."""

    def run(*arguments, major=4):
        environment = {"HOME": str(tmp_path)}
        done = subprocess.run([helms[major], *arguments], capture_output=True, text=True, env=environment)
        if done.returncode:
            raise RuntimeError(done.stderr + done.stdout)
        return done.stdout

    return run
