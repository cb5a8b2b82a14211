"""What the commands that run a local cluster share."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import click
from rich.console import Console

from pykueue.api.meta import Json
from pykueue.kube import KubeError
from pykueue.local import LocalCluster, LocalClusterError
from pykueue.local.binaries import DEFAULT_KUBERNETES, fetch_binaries


def run_until_signalled(work: Coroutine[None, None, None]) -> bool:
    """Run `work`, and say whether it came to its end. Ctrl-C, SIGTERM and SIGHUP cancel it."""
    if sys.platform == "win32":
        work.close()
        raise click.ClickException("the Kubernetes servers do not run on Windows. Run this inside WSL.")

    async def guarded() -> bool:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            await task
        except asyncio.CancelledError:
            return False
        return True

    try:
        return asyncio.run(guarded())
    except (LocalClusterError, KubeError) as error:
        raise click.ClickException(str(error)) from error


@asynccontextmanager
async def running_cluster(
    console: Console,
    configuration: Json | None = None,
    kubernetes: str = DEFAULT_KUBERNETES,
    job_kinds: Sequence[Path] = (),
    workers: int = 0,
) -> AsyncIterator[LocalCluster]:
    await fetch_binaries(kubernetes)  # first, because it has a progress bar of its own
    times = f", for each of {workers + 1} clusters" if workers else ""
    console.print(f"Starting etcd, Kubernetes {kubernetes}, simulated nodes and the pykueue controller{times}...")
    async with LocalCluster(configuration, kubernetes=kubernetes, job_kinds=job_kinds, workers=workers) as cluster:
        yield cluster


def plain_console() -> Console:
    """Prints text as it is: no markup, and no wrapping that would break a command."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
