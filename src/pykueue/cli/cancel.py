"""`pykueue cancel`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, run_sdk
from pykueue.cli._formats import report
from pykueue.cli._nouns import complete_job

if TYPE_CHECKING:
    from pykueue.client import AsyncClient


@click.command(cls=ClusterCommand)
@click.argument("jobs", nargs=-1, required=True, metavar="[TYPE/]NAME...", shell_complete=complete_job)
@click.option("--dry-run", type=click.Choice(["none", "server"]), default="none", help="Only check that it would work.")
def cancel(jobs: tuple[str, ...], dry_run: str) -> None:
    """Delete jobs, whether they wait or run.

    Their pods and logs go too. To pause a job instead, use `pykueue stop workload`.
    """
    from pykueue.client import NotFound

    async def cancel_each(sdk: AsyncClient) -> bool:
        missed = False
        for job in jobs:
            try:
                for deleted in await sdk.cancel(job, dry_run=dry_run == "server"):
                    report(deleted, "deleted", dry_run)
            except (NotFound, ValueError) as error:
                click.echo(f"Error: {error}", err=True)
                missed = True
        return missed

    sys.exit(1 if run_sdk(cancel_each) else 0)
