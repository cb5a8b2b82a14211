"""`pykueue run`, `exec` and `port-forward`."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli import _cluster
from pykueue.cli._cluster import ClusterCommand, complete_job, run_sdk
from pykueue.cli._job_options import job_options, new_submission, no_defaults_option, warn
from pykueue.cli._output import printable

if TYPE_CHECKING:
    from pykueue.client import AsyncClient, JobOptions

_job_argument = click.argument("job", metavar="[TYPE/]NAME", shell_complete=complete_job)
_pod_option = click.option("--pod", default="", metavar="NAME", help="A pod's name or index. Default: the first.")


def _tty_option(flags: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def chosen(_context: click.Context, _option: click.Parameter, tty: bool | None) -> bool:
        return sys.stdin.isatty() and sys.stdout.isatty() if tty is None else tty

    help = "Give the command a terminal. Default: if input and output are one."
    return click.option(*flags.split(), default=None, callback=chosen, help=help)


@click.command(cls=ClusterCommand)
@job_options(without=("array", "retries"))
@_tty_option("--tty/--no-tty")
@no_defaults_option
def run(options: JobOptions, tty: bool, no_defaults: bool) -> None:
    """Queue a command or a shell, and attach to it.

    The exit code is the command's. The job ends with this command, even if the connection is lost.

    \b
      pykueue run --image python:3.12 --gpu 1 --time-limit 1h
      pykueue run --image python:3.12 --code . -- python train.py
    """
    from pykueue.client import sessions
    from pykueue.client.stdio import Stdio

    submission = new_submission(options, no_defaults=no_defaults)
    stdio = Stdio(sys.stdin.buffer, None, None, tty)

    def tell(news: str) -> None:
        click.echo(printable(news), err=True)

    sys.exit(_cluster.run(lambda kube: _unless_signalled(sessions.run(kube, submission, kube.namespace, stdio, tell))))


@click.command("exec", cls=ClusterCommand)
@_job_argument
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@_pod_option
@click.option("-c", "--container", default="", metavar="NAME", help="Default: the pod's first.")
@_tty_option("-t --tty/--no-tty")
@click.option("-i", "--stdin", is_flag=True, hidden=True, expose_value=False, help="As in kubectl, but always on.")
def exec_(job: str, command: tuple[str, ...], **options: Any) -> None:
    """Run a command or a shell inside a running job.

    It shares the job's resources, and the exit code is the command's.
    """
    sys.exit(run_sdk(lambda sdk: _unless_signalled(sdk.exec(job, command, stdin=sys.stdin.buffer, **options))))


def _ports(_context: click.Context, _argument: click.Parameter, texts: tuple[str, ...]) -> list[tuple[int, int]]:
    pairs = []
    for text in texts:
        if not (found := re.fullmatch("(?:([0-9]{0,5}):)?([0-9]{1,5})", text)):
            raise click.BadParameter(f"{text!r} is not PORT, LOCAL:PORT or :PORT, such as 8888.")
        pairs.append((int(found[2] if found[1] is None else found[1] or 0), int(found[2])))
    return pairs


@click.command("port-forward", cls=ClusterCommand)
@_job_argument
@click.argument("ports", nargs=-1, required=True, callback=_ports, metavar="[LOCAL:]PORT...")
@_pod_option
def port_forward(job: str, ports: list[tuple[int, int]], pod: str) -> None:
    """Reach a running job's ports on localhost.

    It goes on until Ctrl-C or the job's end. `:PORT` picks a free local port.
    """
    import asyncio

    from pykueue.client.objects import BadArgument

    async def forward(sdk: AsyncClient) -> None:
        async with AsyncExitStack() as stack:
            for wanted, port in ports:
                local = await stack.enter_async_context(
                    sdk.port_forward(job, port, local_port=wanted, pod=pod, on_problem=warn)
                )
                click.echo(f"Forwarding from 127.0.0.1:{local} -> {port}")
            try:
                await sdk.wait(job)
            except BadArgument:  # a Deployment, or a job in no queue, has no end to wait for
                await asyncio.Future()
        click.echo(printable(f"{job} has ended"), err=True)

    run_sdk(forward)


async def _unless_signalled(work: Awaitable[int]) -> int:
    """The exit code of `work`. SIGTERM and SIGHUP cancel it as Ctrl-C does, so that it cleans up."""
    import asyncio

    task, received = asyncio.ensure_future(work), []

    def cancel(number: int) -> None:
        received.append(number)
        task.cancel()

    with suppress(NotImplementedError):  # on Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, cancel, signal.SIGTERM)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, cancel, signal.SIGHUP)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        return 128 + received[0]
