"""`pykueue up` and `demo`, which run a local cluster."""

from __future__ import annotations

import importlib
import re
import shlex
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._options import job_kind_option

if TYPE_CHECKING:
    from rich.console import Console

    from pykueue.local import LocalCluster

_WELCOME = """
The cluster is up. To use it, and the kubectl that came with it, in another terminal:

  export KUBECONFIG={kubeconfig}
  export PATH={binaries}:"$PATH"

Then try:

{first_steps}

Watch the queues in a browser:

  {dashboard}

Jobs in the namespace "default" go through the queue "default".
{pods}
The controller's log is {log}
{workers}
Ctrl-C stops the cluster and deletes everything in it."""

_SIMULATED_STEPS = """\
  kubectl create job hello --image=busybox -- sleep 10
  kubectl get kwl --watch"""
_EXECUTED_STEPS = """\
  pykueue submit --name hello --image busybox -- echo Hello from a job
  pykueue logs -f hello"""

_SIMULATED = """\
A pod runs for as long as its `sleep` command says, and no container starts.
To really run the commands, use `pykueue up --execute`."""
_EXECUTED = """\
Each container's command runs as a process of this machine, with your own user's
rights and no sandbox: submit only what you would run yourself. The image is ignored,
so programs come from your PATH."""
_NO_NAMESPACES = """
This machine grants no user namespaces, so a volume's path works only where a pod's
command, variables or working folder name it, and not inside a script's file."""

_WORKERS = """
This cluster is a manager: its jobs run in the workers, which `pykueue cluster list` shows.
To look inside one:

{commands}
"""
_MOST_WORKERS = 8


def _version(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"v?1(\.[0-9]{1,3}){1,2}", text):
        raise click.BadParameter(f"{text!r} is not a version such as 1.33.")
    return text and text.removeprefix("v")


@click.command()
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Configuration file for the controller. Its listening addresses are replaced by free loopback ports.",
)
@job_kind_option
@click.option("--kubernetes", metavar="VERSION", callback=_version, help="Another Kubernetes version, such as 1.33.")
@click.option(
    "--workers",
    type=click.IntRange(0, _MOST_WORKERS),
    default=0,
    metavar="N",
    help="Also start N worker clusters, and send every job to them.",
)
@click.option(
    "--execute",
    is_flag=True,
    help="Run each container's command on this machine, with your rights. Images are ignored.",
)
def up(config: Path | None, job_kinds: tuple[Path, ...], kubernetes: str | None, workers: int, execute: bool) -> None:
    """Run a local cluster until Ctrl-C.

    It has a real control plane, simulated nodes, the controller, its roles and a default queue, all on loopback, and
    serves v1beta1 too. It needs neither Docker nor root. The first run downloads etcd and Kubernetes into your cache.
    """
    _require_support()
    _run_until_signalled(_up(_read(config, job_kinds), job_kinds, kubernetes, workers, execute))


def _read(config: Path | None, job_kinds: tuple[Path, ...]) -> dict[str, Any] | None:
    """The checked Configuration. Checking it here makes an error name the user's file rather than our copy."""
    from pykueue.api.config import ConfigurationError, load_with_remarks, read_document
    from pykueue.jobs.registry import KindError, enabled_kinds

    try:
        loaded, remarks = load_with_remarks(config, {})
        enabled_kinds(loaded.integrations, job_kinds)
        for remark in remarks:
            click.echo(f"{remark.level.title()}: {config}: {remark}", err=True)
        return read_document(config) if config else None
    except (ConfigurationError, KindError) as error:
        raise click.ClickException(str(error)) from error


async def _up(
    configuration: dict[str, Any] | None,
    job_kinds: tuple[Path, ...],
    kubernetes: str | None,
    workers: int,
    execute: bool,
) -> None:
    import asyncio

    from pykueue.web.server import serving

    console = _plain_console()
    async with (
        _running_cluster(
            console, configuration, kubernetes, job_kinds, workers, for_users=True, execute=execute
        ) as cluster,
        serving(cluster.client) as dashboard,
    ):
        commands = "\n".join(
            f"  kubectl get jobs,pods --kubeconfig {shlex.quote(str(worker.kubeconfig))}  # {name}"
            for name, worker in cluster.workers.items()
        )
        executed = _EXECUTED if cluster.has_namespaces else _EXECUTED + _NO_NAMESPACES
        console.print(
            _WELCOME.format(
                first_steps=_EXECUTED_STEPS if execute else _SIMULATED_STEPS,
                pods=executed if execute else _SIMULATED,
                kubeconfig=shlex.quote(str(cluster.kubeconfig)),
                binaries=shlex.quote(str(cluster.plane.binary("kubectl").parent)),
                dashboard=dashboard,
                log=cluster.controller.log,
                workers=_WORKERS.format(commands=commands) if workers else "",
            )
        )
        while True:
            cluster.check()
            await asyncio.sleep(0.5)


@click.command()
def demo() -> None:
    """Watch two teams share GPUs on a local cluster.

    Starts the same cluster as `pykueue up`, and plays a story of under a minute with real Jobs: queueing, borrowing,
    preemption and priorities. Exits 0 only if every Job finished.
    """
    _require_support()
    if not _run_until_signalled(_demo()):
        raise click.Abort


async def _demo() -> None:
    from pykueue.cli._demo_view import LiveView, PlainView
    from pykueue.local.demo.player import play

    console = _plain_console()
    async with _running_cluster(console) as cluster:
        if console.is_interactive:
            with LiveView() as view:
                await play(cluster, view)
        else:
            await play(cluster, PlainView(console))
    console.print("The cluster is gone. To try your own Jobs, run `pykueue up`.")


def _require_support() -> None:
    if sys.platform == "win32":
        raise click.ClickException("the Kubernetes servers do not run on Windows. Run this inside WSL.")
    try:
        importlib.import_module("pykueue.local")
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"a local cluster needs the module {error.name}, which the controller's image leaves out. "
            "Install pykueue on your own machine with pip, and run this there."
        ) from None


def _run_until_signalled(work: Coroutine[None, None, None]) -> bool:
    """Run `work`, and say whether it came to its end. Ctrl-C, SIGTERM and SIGHUP cancel it."""
    import asyncio

    from pykueue.kube import KubeError
    from pykueue.local import LocalClusterError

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
async def _running_cluster(
    console: Console,
    configuration: dict[str, Any] | None = None,
    kubernetes: str | None = None,
    job_kinds: Sequence[Path] = (),
    workers: int = 0,
    *,
    for_users: bool = False,
    execute: bool = False,
) -> AsyncIterator[LocalCluster]:
    """A running cluster. `for_users` adds what only their own manifests need: v1beta1 and the roles."""
    from pykueue.local import LocalCluster
    from pykueue.local.binaries import DEFAULT_KUBERNETES, fetch_binaries

    kubernetes = kubernetes or DEFAULT_KUBERNETES
    await fetch_binaries(kubernetes)  # first, because it has a progress bar of its own
    times = f", for each of {workers + 1} clusters" if workers else ""
    console.print(f"Starting etcd, Kubernetes {kubernetes}, simulated nodes and the pykueue controller{times}...")
    async with LocalCluster(
        configuration,
        kubernetes=kubernetes,
        job_kinds=job_kinds,
        workers=workers,
        serve_v1beta1=for_users,
        roles=for_users,
        execute=execute,
    ) as cluster:
        yield cluster


def _plain_console() -> Console:
    """A console that prints text as it is: no markup, and no wrapping that would break a command."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
