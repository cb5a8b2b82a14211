"""`pykueue list`."""

from collections.abc import Callable
from typing import Any

import click

from pykueue.cli._cluster import Verb, complete_job, names_of, run
from pykueue.cli._options import all_namespaces_option, comma_list, mine_option, user_option
from pykueue.cli._output import Printer, printer_options

_STATUSES = ("all", "pending", "quotareserved", "admitted", "finished")


def _list_options(*formats: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    selector = click.option("-l", "--selector", default="", metavar="LABELS", help="Only those with such labels.")
    fields = click.option("--field-selector", default="", metavar="FIELDS", help="Only those with such fields.")
    return lambda command: selector(fields(printer_options(*formats)(command)))


def _queue_option(short: str, noun: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(short, f"--{noun}", default="", metavar="NAME", shell_complete=names_of(noun), help=help)


def _booleans(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> set[bool]:
    return {click.BOOL.convert(text, option, context) for text in comma_list(context, option, texts)}


@click.group("list", cls=Verb)
def list_() -> None:
    """List queues, flavors, Reservations, Budgets, Workloads or a job's pods."""


@list_.command()
@click.option(
    "--active", multiple=True, callback=_booleans, metavar="true|false", help="Only those that admit, or not."
)
@_list_options()
def clusterqueue(active: set[bool], printer: Printer, **scope: Any) -> None:
    """List ClusterQueues."""
    from pykueue.cli._listing import Listing

    run(lambda client: Listing(client, printer, **scope).cluster_queues(active))


@list_.command()
@_queue_option("-c", "clusterqueue", "Only those that lead to this ClusterQueue.")
@all_namespaces_option
@_list_options()
def localqueue(clusterqueue: str, printer: Printer, **scope: Any) -> None:
    """List LocalQueues."""
    from pykueue.cli._listing import Listing

    run(lambda client: Listing(client, printer, **scope).local_queues(clusterqueue))


@list_.command()
@_list_options()
def resourceflavor(printer: Printer, **scope: Any) -> None:
    """List ResourceFlavors."""
    from pykueue.cli._listing import Listing

    run(lambda client: Listing(client, printer, **scope).flavors())


@list_.command()
@_list_options()
def reservation(printer: Printer, **scope: Any) -> None:
    """List Reservations, each with its present or next occurrence."""
    from pykueue.cli._listing import Listing

    run(lambda client: Listing(client, printer, **scope).reservations())


@list_.command()
@_list_options()
def budget(printer: Printer, **scope: Any) -> None:
    """List Budgets, with the hours that are spent and left."""
    from pykueue.cli._listing import Listing

    run(lambda client: Listing(client, printer, **scope).budgets())


@list_.command()
@_queue_option("-q", "localqueue", "Only those in this LocalQueue.")
@_queue_option("-c", "clusterqueue", "Only those that were given quota by this ClusterQueue.")
@click.option(
    "--status", multiple=True, type=click.Choice(_STATUSES, case_sensitive=False), help="Only these. Can be repeated."
)
@click.option("--for", "job", default="", metavar="TYPE/NAME", shell_complete=complete_job, help="Only this job's.")
@user_option
@mine_option
@all_namespaces_option
@_list_options()
def workload(
    localqueue: str,
    clusterqueue: str,
    status: tuple[str, ...],
    job: str,
    user: str,
    mine: bool,
    printer: Printer,
    **scope: Any,
) -> None:
    """List Workloads, with their places in line."""
    from pykueue.cli._listing import Listing

    statuses = () if "all" in status else status
    run(lambda client: Listing(client, printer, **scope).workloads(job, localqueue, clusterqueue, statuses, user, mine))


@list_.command()
@click.option("--for", "job", required=True, metavar="TYPE/NAME", shell_complete=complete_job, help="The job.")
@all_namespaces_option
@_list_options("wide")
def pods(job: str, printer: Printer, **scope: Any) -> None:
    """List the pods of a job, or a pod's whole group."""
    from pykueue.cli._listing import Listing

    run(lambda client: Listing(client, printer, **scope).pods(job))
