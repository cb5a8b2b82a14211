"""`pykueue cluster`."""

from pathlib import Path

import click

from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.cli._cluster import ClusterGroup, given_flags, run
from pykueue.cli._options import duration, output_option
from pykueue.cli._output import print_data, print_table, printable

_QUESTION = "Go on? (--yes does not ask)"
_KUBECONFIG = click.Path(exists=True, dir_okay=False, path_type=Path)

_worker_context_option = click.option("--worker-context", metavar="NAME", help="The context to use in that file.")
_timeout_option = click.option(
    "--timeout", type=duration, default="60s", metavar="TIME", show_default=True, help="How long to wait."
)


@click.group(cls=ClusterGroup)
def cluster() -> None:
    """Send jobs to worker clusters.

    These commands talk to the manager: the cluster that kubectl would use. For them, --namespace is that of its
    controller, kueue-system by default.
    """


@cluster.command()
@click.argument("name")
@click.option("--worker-kubeconfig", type=_KUBECONFIG, required=True, help="An admin's kubeconfig. It is not stored.")
@_worker_context_option
@click.option("--queue", "queues", multiple=True, metavar="NAME", help="A ClusterQueue that is to send its jobs there.")
@click.option("--kind", "kinds", multiple=True, metavar="Kind.version.group", help="An external kind to allow too.")
@click.option("--worker-server", default="", metavar="URL", help="The worker's address as the manager sees it.")
@click.option("--worker-namespace", default=DEFAULT_NAMESPACE, metavar="NAME", help="Where the ServiceAccount goes.")
@click.option("--dry-run", is_flag=True, help="Print the objects, without the credential, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even if jobs are at risk.")
@_timeout_option
def join(
    name: str,
    worker_kubeconfig: Path,
    worker_context: str | None,
    queues: tuple[str, ...],
    kinds: tuple[str, ...],
    worker_server: str,
    worker_namespace: str,
    dry_run: bool,
    yes: bool,
    timeout: float,
) -> None:
    """Make another cluster a worker of this one. Safe to repeat.

    The worker, which runs pykueue or Kueue, gets a ServiceAccount with the least rights that work. The manager gets its
    token, and renews that before it expires.
    """
    from pykueue.clusters import joining

    options = joining.JoinOptions(
        name, worker_kubeconfig, worker_context, queues, _namespace(), worker_namespace, worker_server, kinds
    )
    steps = run(lambda manager: joining.plan(manager, options))
    for line in (*steps.notes, *steps.risks):
        click.echo(printable(line), err=dry_run)
    if dry_run:
        for where, manifests in steps.shown().items():
            for manifest in manifests:
                click.echo(f"---\n# on the {where}")
                print_data(manifest, "yaml")
        return
    if steps.risks and not yes:
        click.confirm(_QUESTION, abort=True)
    _tell(f"{name}: {run(lambda manager: joining.join(manager, options, timeout=timeout, progress=_tell))}")
    _tell("Next, `pykueue cluster check` finds what would still stop a job.")


@cluster.command()
@click.argument("name")
@click.option("--worker-kubeconfig", type=_KUBECONFIG, help="An admin's kubeconfig, to delete the ServiceAccount too.")
@_worker_context_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even if jobs still run there.")
@_timeout_option
def leave(name: str, worker_kubeconfig: Path | None, worker_context: str | None, yes: bool, timeout: float) -> None:
    """Undo a join. Jobs that run there are stopped and queued again."""
    from pykueue.clusters import leaving

    if worker_context and not worker_kubeconfig:
        raise click.UsageError("--worker-context needs --worker-kubeconfig.")
    departure = run(lambda manager: leaving.plan_leave(manager, name))
    for risk in departure.risks:
        _tell(risk)
    if departure.risks and not yes:
        click.confirm(_QUESTION, abort=True)
        departure = run(lambda manager: leaving.plan_leave(manager, name))  # another worker may have joined meanwhile
    run(
        lambda manager: leaving.leave(
            manager,
            departure,
            _namespace(),
            worker_kubeconfig=worker_kubeconfig,
            worker_context=worker_context,
            timeout=timeout,
            progress=_tell,
        )
    )
    _tell(f"{name} has left.")


@cluster.command("list")
@output_option
def list_(output: str | None) -> None:
    """Show each worker's health and jobs."""
    from pykueue.clusters.manager import summaries

    workers = run(lambda manager: summaries(manager, _namespace()))
    if output:
        print_data(workers, output)
    elif not workers:
        click.echo("This cluster has no workers. Add one with `pykueue cluster join`.", err=True)
    else:
        print_table(
            ("NAME", "ACTIVE", "RUNNING", "OFFERED", "QUEUES", "EXPIRES", "MESSAGE"),
            (
                (
                    *(each.name, each.active, each.running, each.offered, ",".join(each.queues) or "<none>"),
                    each.credential_expires.date() if each.credential_expires else "-",
                    each.message,
                )
                for each in workers
            ),
        )


@cluster.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@output_option
def check(names: tuple[str, ...], output: str | None) -> None:
    """Name each thing that would stop a job, with its fix.

    Exits with status 1 if there is any.
    """
    from pykueue.clusters import checking

    workers, findings = run(lambda manager: checking.check(manager, _namespace(), names))
    if output:
        print_data(findings, output)
    else:
        for name in workers:
            if all(finding.subject != f"worker {name}" for finding in findings):
                _tell(f"ok       worker {name}")
        for finding in findings:
            _tell(f"PROBLEM  {finding.subject}: {finding.problem}")
    if findings:
        raise click.exceptions.Exit(1)


def _namespace() -> str:
    return str(given_flags().get("namespace") or DEFAULT_NAMESPACE)


def _tell(text: str) -> None:
    click.echo(printable(text))
