"""`pykueue reserve`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

import click

from pykueue.cli._cluster import ClusterCommand, given_flags, names_of, run_sdk
from pykueue.cli._options import comma_list, comma_pairs, dry_run_option, duration
from pykueue.cli._output import Printer, printer_options

if TYPE_CHECKING:
    from pykueue.client import AsyncClient

_REPEATS = {
    "hourly": "{0.minute} * * * *",
    "daily": "{0.minute} {0.hour} * * *",
    "weekdays": "{0.minute} {0.hour} * * MON-FRI",
    "weekly": "{0.minute} {0.hour} * * {0:%w}",
    "monthly": "{0.minute} {0.hour} {0.day} * *",
}


@click.command(cls=ClusterCommand)
@click.argument("name")
@click.option("--start", required=True, metavar="TIME", help='Like "tuesday 9:00", "in 2 hours", now or an ISO date.')
@click.option(
    "--end", default="", metavar="TIME", help='The same, or the first after the start: "11:00", "friday 5pm".'
)
@click.option("--duration", "length", type=duration, metavar="LENGTH", help="Instead of --end, like 2h or 3d.")
@click.option(
    "-c",
    "--clusterqueue",
    "cluster_queue",
    default="",
    metavar="NAME",
    shell_complete=names_of("clusterqueue"),
    help="Whose quota. By default, that behind --localqueue.",
)
@click.option("--cohort", default="", metavar="NAME", shell_complete=names_of("cohort"), help="Or a Cohort's.")
@click.option("--flavor", default="", metavar="NAME", shell_complete=names_of("resourceflavor"), help="Only of this.")
@click.option(
    "--resources",
    multiple=True,
    callback=comma_pairs,
    metavar="NAME=AMOUNT",
    help="How much, like cpu=64,memory=1Ti. By default, everything.",
)
@click.option(
    "--gpu", "gpus", type=click.IntRange(1), metavar="COUNT", help="Short for --resources nvidia.com/gpu=COUNT."
)
@click.option(
    "-q",
    "--localqueue",
    "local_queue",
    default="",
    metavar="[NAMESPACE/]NAME",
    shell_complete=names_of("localqueue"),
    help="For the jobs of this LocalQueue.",
)
@click.option("--users", multiple=True, callback=comma_list, metavar="NAMES", help="For the jobs of these users.")
@click.option("--repeat", default="", metavar="WHEN", help=f"{', '.join(_REPEATS)}, or a cron schedule.")
@click.option("--until", default="", metavar="TIME", help="When the repeats stop.")
@click.option("--time-zone", "zone_name", default="", metavar="ZONE", help="Like Europe/Berlin. By default, yours.")
@dry_run_option
@printer_options()
def reserve(
    name: str,
    start: str,
    end: str,
    length: float | None,
    gpus: int | None,
    until: str,
    zone_name: str,
    dry_run: str,
    printer: Printer,
    **options: Any,
) -> None:
    """Set quota aside for a time, or for maintenance.

    Without --localqueue and --users, nobody may use it.

    \b
      pykueue reserve class --start "tuesday 9:00" --end 11:00 --gpu 6 -q teaching/lab --repeat weekly
      pykueue reserve upgrade --start "saturday 6am" --duration 4h --cohort all
    """
    from pykueue.cli import _times
    from pykueue.client.calendar import ReservationOptions, reservation
    from pykueue.kube import KubeError

    _check_usage(end, length, until, options)
    zone = _times.time_zone(zone_name)
    first = _times.parse_time(start, now := datetime.now(zone), "--start")
    last = _times.parse_time(end or f"{length:f}s", now, "--end" if end else "--duration", first)
    if first < last <= now and not options["repeat"]:
        raise click.UsageError(f"It would end in the past, on {_times.shown(last, zone)}.")
    options["resources"] |= {"nvidia.com/gpu": gpus} if gpus else {}
    if repeat := options["repeat"]:
        options["repeat"] = _REPEATS[repeat].format(first) if repeat in _REPEATS else repeat
        options |= {"time_zone": zone.key, "until": _times.parse_time(until, now, "--until", first) if until else None}

    async def create(sdk: AsyncClient) -> dict[str, Any]:
        return await sdk.reserve(name, first, last, dry_run=dry_run == "server", **options)

    try:
        namespace = given_flags().get("namespace") or "default"
        offline = dry_run == "client" and reservation(name, first, last, namespace, cast(ReservationOptions, options))
    except KubeError as error:
        raise click.UsageError(str(error)) from None
    when = f"created from {_times.shown(first, zone)} to {_times.shown(last, zone)}"
    printer.outcome(offline or run_sdk(create), when, dry_run)


def _check_usage(end: str, length: float | None, until: str, options: dict[str, Any]) -> None:
    if bool(end) == (length is not None):
        raise click.UsageError("Give either --end or --duration.")
    if options["cluster_queue"] and options["cohort"]:
        raise click.UsageError("Give either --clusterqueue or --cohort.")
    if not (options["cluster_queue"] or options["cohort"] or options["local_queue"]):
        raise click.UsageError("Give --clusterqueue, --cohort or --localqueue.")
    if until and not options["repeat"]:
        raise click.UsageError("--until needs --repeat.")
