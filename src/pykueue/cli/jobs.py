"""`pykueue jobs`, `wait`, `logs` and `cancel`."""

from __future__ import annotations

import sys
import textwrap
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, complete_job, names_of, run, run_sdk
from pykueue.cli._options import all_namespaces_option, duration, mine_option, output_option, user_option
from pykueue.cli._output import print_data, print_table, printable, report, short_duration

if TYPE_CHECKING:
    from pykueue.client import AsyncClient, JobRow
    from pykueue.client.waiting import Goal
    from pykueue.kube import Client

_COLUMNS = ("NAMESPACE", "JOB", "USER", "QUEUE", "STATE", "USED", "LEFT", "START", "REASON")
_CAUSES = {"OutOfMemory": "out of memory", "TimeLimit": "time limit", "Preempted": "preempted"}
_LONGEST_REASON = 100


@click.command(cls=ClusterCommand)
@user_option
@mine_option
@click.option(
    "-q", "--queue", default="", metavar="NAME", shell_complete=names_of("lq"), help="Only this LocalQueue's."
)
@all_namespaces_option
@output_option
def jobs(output: str | None, all_namespaces: bool, **filters: Any) -> None:
    """List jobs of every kind, and how they stand."""

    async def read(client: Client) -> list[JobRow]:
        from pykueue.client.explaining import Explainer  # not the whole SDK, which takes longer to load
        from pykueue.client.job_list import list_jobs, with_estimates

        async with Explainer(client) as explainer:
            found = await list_jobs(client, "" if all_namespaces else client.namespace, **filters)
            return await with_estimates(explainer, found)

    rows = run(read)
    if output:
        print_data(rows, output)
    elif not rows:
        click.echo("No jobs found. `pykueue submit` queues one.", err=True)
    else:
        now, first = datetime.now(UTC), 0 if all_namespaces else 1
        print_table(_COLUMNS[first:], (_cells(row, now)[first:] for row in rows))


def _cells(row: JobRow, now: datetime) -> list[str]:
    def length(seconds: float | None) -> str:
        return "-" if seconds is None else short_duration(timedelta(seconds=seconds))

    start = f"in {length((row.estimated_start - now).total_seconds())}" if row.estimated_start else "-"
    kind = row.job.partition("/")[0].partition(".")[0]
    times = length(row.seconds_used), length(row.seconds_left), start
    return [row.namespace, f"{kind}/{row.name}", row.user or "-", row.queue, row.state, *times, _why(row)]


def _why(row: JobRow) -> str:
    """How a job ended, or why it does not run."""
    facts = [_CAUSES.get(row.cause), None if row.exit_code is None else f"exit code {row.exit_code}"]
    if row.is_array or not (row.has_ended and any(facts)):
        short = textwrap.shorten(row.message, _LONGEST_REASON, placeholder="...") if sys.stdout.isatty() else ""
        facts.append(short or row.message or row.reason)
    return "; ".join(filter(None, facts))


@click.command(cls=ClusterCommand)
@click.argument("job", metavar="[TYPE/]NAME", shell_complete=complete_job)
@click.option(
    "--until",
    type=click.Choice(["Admitted", "Finished"], case_sensitive=False),
    default="Finished",
    help="Default: finished.",
)
@click.option("--timeout", type=duration, metavar="TIME", help="Give up after so long, such as 10m. The job stays.")
def wait(job: str, until: Goal, timeout: float | None) -> None:
    """Wait until a job has finished, or is admitted.

    The exit code is 1 if it fails, is deactivated or deleted, or the time runs out.
    """
    from pykueue.cli._waiting import await_job, show_end_of_log

    async def await_and_tell(sdk: AsyncClient) -> bool:
        if not (went_well := await await_job(sdk, job, until, timeout)):
            await show_end_of_log(sdk, job, err=True)
        return went_well

    if not run_sdk(await_and_tell):
        sys.exit(1)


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
    from pykueue.cli._waiting import print_line

    def note(problem: str) -> None:
        click.echo(printable(f"Warning: {problem}"), err=True)

    async def show(sdk: AsyncClient) -> None:
        named = prefix
        if named is None:
            named = max(sum(each.pods for each in await sdk.workloads(job)), len(await sdk.pods(job))) > 1
        announced = ""
        async with aclosing(sdk.logs(job, tail=None if tail < 0 else tail, on_unreadable=note, **options)) as lines:
            async for line in lines:
                if line.kept and announced != (announced := line.pod):
                    click.echo(printable(f"The last lines of pod {line.pod}, which was evicted:"), err=True)
                print_line(line, named=named)

    run_sdk(show)


@click.command(cls=ClusterCommand)
@click.argument("jobs", nargs=-1, required=True, metavar="[TYPE/]NAME...", shell_complete=complete_job)
@click.option("--dry-run", type=click.Choice(["none", "server"]), default="none", help="Only check that it would work.")
def cancel(jobs: tuple[str, ...], dry_run: str) -> None:
    """Delete jobs, whether they wait or run.

    Their pods and logs go too. To pause a job instead, use `pykueue stop job`.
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
