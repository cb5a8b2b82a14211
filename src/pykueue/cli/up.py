"""`pykueue up`."""

import re
import shlex
from pathlib import Path
from typing import Any

import click

from pykueue.cli._options import job_kind_option

_WELCOME = """
The cluster is up. To use it, and the kubectl that came with it, in another terminal:

  export KUBECONFIG={kubeconfig}
  export PATH={binaries}:"$PATH"

Then try:

  kubectl create job hello --image=busybox -- sleep 10
  kubectl get workloads --watch

Watch the queues in a browser:

  {dashboard}

Jobs in the namespace "default" go through the queue "default". A pod runs for as
long as its `sleep` command says, and no container starts.
The controller's log is {log}
{workers}
Ctrl-C stops the cluster and deletes everything in it."""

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
def up(config: Path | None, job_kinds: tuple[Path, ...], kubernetes: str | None, workers: int) -> None:
    """Run a local cluster until Ctrl-C.

    It has a real control plane, simulated nodes, the controller and a default queue, all on loopback. It needs neither
    Docker nor root. The first run downloads etcd and Kubernetes into your cache.
    """
    from pykueue.cli._local import run_until_signalled

    run_until_signalled(_up(_read(config, job_kinds), job_kinds, kubernetes, workers))


def _read(config: Path | None, job_kinds: tuple[Path, ...]) -> dict[str, Any] | None:
    """A mistake is reported now, and against the user's file rather than our copy."""
    from pykueue.api.config import ConfigurationError, load_configuration, read_document
    from pykueue.jobs.registry import KindError, enabled_kinds

    try:
        enabled_kinds(load_configuration(config).integrations, job_kinds)
        return read_document(config) if config else None
    except (ConfigurationError, KindError) as error:
        raise click.ClickException(str(error)) from error


async def _up(
    configuration: dict[str, Any] | None, job_kinds: tuple[Path, ...], kubernetes: str | None, workers: int
) -> None:
    import asyncio

    from pykueue.cli._local import plain_console, running_cluster
    from pykueue.local.binaries import DEFAULT_KUBERNETES
    from pykueue.web import serving

    console = plain_console()
    async with (
        running_cluster(console, configuration, kubernetes or DEFAULT_KUBERNETES, job_kinds, workers) as cluster,
        serving(cluster.client) as dashboard,
    ):
        commands = "\n".join(
            f"  kubectl get jobs,pods --kubeconfig {shlex.quote(str(worker.kubeconfig))}  # {name}"
            for name, worker in cluster.workers.items()
        )
        console.print(
            _WELCOME.format(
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
