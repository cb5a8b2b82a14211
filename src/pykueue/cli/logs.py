"""`pykueue logs`."""

from __future__ import annotations

import re
import sys
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, run_sdk
from pykueue.cli._nouns import complete_job
from pykueue.cli._options import duration

if TYPE_CHECKING:
    from pykueue.client import AsyncClient

_STEERING = re.compile(r"(?!\x1b\[[0-9;]*m)[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # all but colours, tabs and returns


@click.command(cls=ClusterCommand)
@click.argument("job", metavar="[TYPE/]NAME", shell_complete=complete_job)
@click.option("-f", "--follow", is_flag=True, help="Wait for its pods, and go on until the job has ended.")
@click.option("-c", "--container", default="", metavar="NAME", help="Only this container. Default: all.")
@click.option("--tail", type=click.IntRange(-1), default=-1, metavar="LINES", help="Only so many last lines of each.")
@click.option("--since", type=duration, metavar="TIME", help="Only lines newer than this, such as 5m.")
@click.option("--timestamps", is_flag=True, help="Start each line with its time.")
@click.option("--prefix/--no-prefix", default=None, help="Name each line's source. Default: if there are several pods.")
def logs(job: str, tail: int, prefix: bool | None, **options: Any) -> None:
    """Print what all of a job's pods wrote."""
    on_terminal = sys.stdout.isatty()

    async def show(sdk: AsyncClient) -> None:
        named = prefix
        if named is None:
            named = max(sum(each.pods for each in await sdk.workloads(job)), len(await sdk.pods(job))) > 1
        async with aclosing(sdk.logs(job, tail=None if tail < 0 else tail, **options)) as lines:
            async for line in lines:
                text = _STEERING.sub("?", line.text) if on_terminal else line.text
                click.echo(f"[pod/{line.pod}/{line.container}] {text}" if named else text, color=True)

    run_sdk(show)
