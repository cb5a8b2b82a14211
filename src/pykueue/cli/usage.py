"""`pykueue usage` and `pykueue history`."""

from __future__ import annotations

import csv
import io
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pykueue.api.spreadsheets import as_text
from pykueue.cli._cluster import ClusterCommand, given_flags, run
from pykueue.cli._options import comma_list, comma_pairs
from pykueue.cli._output import print_data, print_table, printable, short_duration

if TYPE_CHECKING:
    from pykueue.api.usage import Filters, RunSummary, UsageRow
    from pykueue.kube import Client

T = TypeVar("T")

_OUTCOMES = ("Succeeded", "Failed", "Deleted", "Evicted", "Stopped", "TimedOut", "Resized")
_NAMES = ("month", "day", "namespace", "queue", "cluster_queue", "user", "flavor")
_OPTIONS = (
    click.option("--since", metavar="TIME", help="From this time on: 30d, yesterday, last-month, 2026-03, 2026-03-31."),
    click.option("--until", metavar="TIME", help="Up to this time. A day or month stands for its start."),
    click.option("--time-zone", default="UTC", show_default=True, metavar="NAME", help="Of dates, days and months."),
    click.option("--user", default="", metavar="NAME", help="Only this user's jobs."),
    click.option("--mine", is_flag=True, help="Only your own jobs."),
    click.option("--queue", default="", metavar="NAME", help="Only those of this LocalQueue."),
    click.option("--cluster-queue", default="", metavar="NAME", help="Only those of this ClusterQueue."),
    click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace. Default without -n, if you may."),
    click.option(
        "-o", "--output", type=click.Choice(["table", "csv", "json", "yaml"]), default="table", help="The format."
    ),
)


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command(cls=ClusterCommand)
@click.option(
    "--by",
    multiple=True,
    default=["user"],
    callback=comma_list,
    metavar="NAME,...",
    help="user (the default), queue, clusterqueue, namespace, flavor, day, month or label:KEY.",
)
@click.option("--resource", default="", metavar="NAME", help="Only this resource, such as nvidia.com/gpu.")
@click.option(
    "--price",
    "prices",
    multiple=True,
    callback=comma_pairs,
    metavar="FLAVOR[:RESOURCE]=PRICE",
    help="What an hour costs, in place of the price on the flavor.",
)
@_filters
def usage(by: list[str], resource: str, prices: dict[str, str], output: str, **filters: Any) -> None:
    """Show who used how many hours.

    Running jobs count up to now. An hour is one of a core, of a GiB or of a device.

    \b
      pykueue usage --by user --resource nvidia.com/gpu
      pykueue usage --by namespace,flavor --since last-month --until this-month -o csv
    """
    from pykueue.client import usage as asking

    given: dict[str, dict[str, Any]] = {}
    for key, number in prices.items():
        flavor, _, priced = key.partition(":")
        if not (priced or resource):
            raise click.UsageError(f"--price {key} needs --resource, or write it as {key}:RESOURCE={number}.")
        given.setdefault(flavor, {})[priced or resource] = number
    rows = _ask(filters, lambda client, it: asking.usage(client, client.namespace, it, by, resource, given, _warn))
    if output in ("json", "yaml"):
        print_data(rows, output)
    elif output == "csv":
        _print_csv(*_usage_cells(rows))
    elif rows:
        titles, cells = _usage_cells(rows)
        print_table(_headers(titles), ([_shown(cell) for cell in row] for row in cells))
    else:
        click.echo("No usage found.", err=True)


@click.command(cls=ClusterCommand)
@click.argument("name", default="")
@click.option("--outcome", type=click.Choice(_OUTCOMES, case_sensitive=False), help="Only the runs that ended so.")
@click.option("--limit", type=click.IntRange(0), metavar="COUNT", help="0 for all. Default: 100 in a table, else all.")
@_filters
def history(name: str, outcome: str | None, limit: int | None, output: str, **filters: Any) -> None:
    """List past jobs, also those that have been deleted.

    There is a row for each run, the latest first, so a job that was evicted has several. `pykueue simulate --jobs`
    reads the CSV and the JSON.

    \b
      pykueue history --mine --since 7d
      pykueue history train-7 -o json
    """
    from pykueue.api.schedule import zone_named
    from pykueue.client import usage as asking

    shown = (100 if output == "table" else None) if limit is None else limit or None
    job, asked = name.rpartition("/")[2], shown and shown + 1
    runs = _ask(filters, lambda kube, it: asking.history(kube, kube.namespace, it, job, outcome or "", asked, _warn))
    if shown and len(runs) > shown:
        runs = runs[:shown]
        _warn(f"these are the last {shown} runs; --limit 0 lists all")
    if output in ("json", "yaml"):
        print_data(runs, output)
    elif output == "csv":
        _print_csv(*_history_cells(runs))
    elif runs:
        _print_history(runs, zone_named(filters["time_zone"]))
    else:
        click.echo("No past jobs found.", err=True)


def past_runs(since: str, until: str | None) -> list[RunSummary]:
    """The runs of that time, as `history` would list them."""
    from pykueue.client import usage as asking

    filters = {"since": since, "until": until}
    return _ask(filters, lambda client, it: asking.history(client, client.namespace, it, "", "", None, _warn))


def _ask(options: dict[str, Any], question: Callable[[Client, Filters], Awaitable[T]]) -> T:
    """The answer for the namespace of `-n`. With neither that nor `-A`, for all that the user may see."""
    from pykueue.kube import Forbidden

    if options.get("mine") and options["user"]:
        raise click.UsageError("Give either --user or --mine.")

    async def ask(client: Client) -> T:
        filters: Any = {name: value for name, value in options.items() if name != "mine"}
        if options.get("mine"):
            filters["user"] = await client.username()
        if not (options.get("all_namespaces") or given_flags().get("namespace")):
            try:
                return await question(client, filters | {"all_namespaces": True})
            except Forbidden:
                _warn(f"this is namespace {client.namespace} alone, since you may not see all")
        return await question(client, filters)

    return run(ask)


def _warn(note: str) -> None:
    click.echo(f"Note: {printable(note)}.", err=True)


def _usage_cells(rows: Sequence[UsageRow]) -> tuple[list[str], Iterable[Sequence[object]]]:
    names = [name for name in _NAMES if rows and getattr(rows[0], name) is not None]
    labels = list(rows[0].labels or ()) if rows else []
    figures = ["resource", "hours", "lost_hours", *(["cost"] if any(row.cost is not None for row in rows) else [])]
    cells = (
        [*(getattr(row, name) for name in names), *(row.labels or {}).values(), *(getattr(row, n) for n in figures)]
        for row in rows
    )
    return [*names, *labels, *figures], cells


def _history_cells(runs: Sequence[RunSummary]) -> tuple[list[str], Iterable[Sequence[object]]]:
    from pykueue.api.usage import RunSummary

    plain = [name for name in RunSummary.__struct_fields__ if name not in ("resources", "hours", "labels")]
    spread = {"resources": "", "hours": "hours:", "labels": "label:"}
    keys = [(name, key) for name in spread for key in sorted({key for run in runs for key in getattr(run, name)})]
    cells = ([*(getattr(run, n) for n in plain), *(getattr(run, n).get(key) for n, key in keys)] for run in runs)
    return [*plain, *(spread[name] + key for name, key in keys)], cells


def _print_history(runs: Sequence[RunSummary], zone: tzinfo) -> None:
    from pykueue.api.quantity import is_in_bytes

    def row(run: RunSummary) -> Sequence[object]:
        job = run.name if run.kind == "Job" else f"{run.kind.lower()}/{run.name}"
        held = ",".join(f"{name}={n:g}{'Gi' * is_in_bytes(name)}" for name, n in sorted(run.resources.items()))
        started, ran = f"{run.start.astimezone(zone):%Y-%m-%d %H:%M}", short_duration(timedelta(seconds=run.seconds))
        outcome = f"{run.outcome} ({run.reason})" if run.reason else run.outcome
        return run.namespace, job, _shown(run.user), run.queue, ",".join(run.flavors), held, started, ran, outcome

    titles = "namespace", "job", "user", "queue", "flavor", "resources", "started", "ran", "outcome"
    print_table(_headers(titles), map(row, runs))


def _headers(titles: Iterable[str]) -> list[str]:
    return [title.upper().replace("_", " ") for title in titles]


def _shown(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.2f}" if cell >= 0.1 or not cell else f"{cell:.4f}"
    return "<none>" if cell == "" else cell


def _print_csv(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_in_csv(cell) for cell in row] for row in (titles, *rows))
    click.echo(text.getvalue(), nl=False)


def _in_csv(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.9f}".rstrip("0").removesuffix(".")
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(cell, tuple):
        cell = " ".join(cell)
    return as_text(printable(cell)) if isinstance(cell, str) else cell
