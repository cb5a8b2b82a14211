"""`pykueue install`, `uninstall`, `version`, `controller` and `doctor`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, given_flags, run
from pykueue.cli._options import duration, job_kind_option, output_option
from pykueue.cli._output import print_data, printable

if TYPE_CHECKING:
    from pykueue.api.config.remarks import Remark
    from pykueue.api.meta import Json
    from pykueue.deploy.values import Values
    from pykueue.kube import Client
    from pykueue.upgrade.doctor.findings import Finding

_KEPT = "Queues and Workloads are still there. Jobs that were waiting stay suspended, and new ones start unqueued."
_DELETED = "Queues and Workloads are deleted. Jobs that were waiting stay suspended, and new ones start unqueued."
_LABELS = {
    "clientVersion": "Client Version",
    "controllerImage": "Kueue Controller Manager Image",
    "controllerVersion": "Controller Version",
    "kubernetesVersion": "Kubernetes Version",
    "support": "Support",
}
_COLOURS = {"ok": "green", "note": "blue", "warning": "yellow", "problem": "red"}


def _own_namespace(_context: click.Context, _option: click.Parameter, given: str | None) -> str:
    """The controller's namespace. The default is not the context's, which is where a person works."""
    from pykueue.api.names import DEFAULT_NAMESPACE
    from pykueue.api.validation import is_dns_label

    namespace: str = given or given_flags().get("namespace") or DEFAULT_NAMESPACE
    if not is_dns_label(namespace):
        raise click.BadParameter("use at most 63 lower-case letters, digits and '-'")
    return namespace


_namespace_option = click.option(
    "-n", "--namespace", metavar="NAME", callback=_own_namespace, help="The controller's.  [default: kueue-system]"
)


@contextmanager
def _refusals() -> Iterator[None]:
    from pykueue.api.config import ConfigurationError
    from pykueue.api.v1beta1.definitions import StoredVersionError
    from pykueue.deploy.installing import Refusal

    try:
        yield
    except StoredVersionError as error:
        raise click.ClickException(f"nothing was changed: {error}") from None
    except (ConfigurationError, Refusal) as error:
        raise click.ClickException(str(error)) from None


@click.command(cls=ClusterCommand)
@click.option("--image", help="The controller's image. Required the first time.")
@click.option("-f", "--values", "values_file", type=Path, metavar="FILE", help="Values, for our chart or Kueue's.")
@click.option("--reset-values", is_flag=True, help="Keep nothing that is not given again, but the image.")
@click.option("--print-values", is_flag=True, help="Only print what is given, as values for our chart.")
@click.option("--skip-version-check", is_flag=True, help="Install even if the image seems to be of another release.")
@click.option("--config", "config_file", type=Path, metavar="FILE", help="A Configuration file, in Kueue's format.")
@job_kind_option
@click.option(
    "--serve-v1beta1/--no-serve-v1beta1",
    default=None,
    help="Whether to serve Kueue's older API version too.  [default: where it is served already]",
)
@click.option(
    "--dry-run",
    type=click.Choice(["client", "server"]),
    is_flag=False,
    flag_value="client",
    help="Only print the manifests: for a new cluster, or with `server` for this one as it is.",
)
@click.option("--wait/--no-wait", default=True, help="Whether to wait until the controller is ready.")
@click.option("--timeout", type=duration, default="5m", metavar="TIME", show_default=True, help="How long to wait.")
@_namespace_option
def install(
    namespace: str,
    values_file: Path | None,
    config_file: Path | None,
    reset_values: bool,
    skip_version_check: bool,
    print_values: bool,
    dry_run: str | None,
    wait: bool,
    timeout: float,
    **flags: Any,
) -> None:
    """Install or upgrade the controller in a cluster.

    Each value stays as it is unless given again. It ends by checking that the API server reaches the controller.
    """
    from pykueue.deploy import installing
    from pykueue.deploy.values import read_values, remarks_on_config, values_of

    async def work(client: Client) -> None:
        plan = await installing.plan(client, namespace, given, reset=reset_values, check_version=not skip_version_check)
        remark_on_config(plan.values)
        if dry_run:
            _print(namespace, plan.objects)
            return
        await installing.apply(client, namespace, plan.objects)
        click.echo(f"Applied {len(plan.objects)} objects.")
        if wait:
            click.echo("Waiting for the controller.")
            await installing.wait_until_rolled_out(client, namespace, timeout)
            if plan.values.replicas:
                checked = await installing.wait_until_reached(client, plan, timeout)
                click.echo(f"pykueue is running in the namespace {namespace}. {printable(checked)}")
        if plan.is_new and not plan.values.serve_v1beta1:
            click.echo(installing.V1BETA1_HINT.format(setting="--serve-v1beta1"))
        if plan.is_new and not plan.values.history_claim:
            click.echo(f"{installing.HISTORY_HINT} {installing.HISTORY_FIX.format(namespace=namespace)}")

    def remark_on_config(values: Values) -> None:
        if given.get("config"):
            _remark(config_file or f"{values_file}: config", remarks_on_config(given["config"], values, namespace))

    with _refusals():
        file, remarks = read_values(values_file, namespace) if values_file else ({}, [])
        _remark(values_file, remarks)
        given = file | _as_values(namespace, config_file, **flags)
        if print_values:
            print_data(given, "yaml")
        elif dry_run == "client":
            remark_on_config(values := values_of(given, "the flags", namespace))
            _print(namespace, installing.rendered(values, namespace, check_version=not skip_version_check))
        else:
            run(work)


def _remark(source: object, remarks: Sequence[Remark]) -> None:
    for remark in remarks:
        click.echo(f"{remark.level.title()}: {source}: {remark}", err=True)


def _as_values(
    namespace: str, config_file: Path | None, image: str | None, job_kinds: tuple[Path, ...], serve_v1beta1: bool | None
) -> Json:
    """The chart values that the flags stand for. Each file is checked here, so that an error names it."""
    from pykueue.api.config.document import read_document, read_documents
    from pykueue.deploy.values import check_configuration
    from pykueue.jobs.described import described_kinds

    values: Json = {"image": image, "serveV1beta1": serve_v1beta1}
    if config_file:
        values["config"] = read_document(config_file)
        check_configuration(values["config"], config_file, namespace)
    for path in job_kinds:
        described_kinds(path)
        values.setdefault("jobKinds", []).extend(read_documents(path))
    return {name: value for name, value in values.items() if value is not None}


def _print(namespace: str, objects: list[Json]) -> None:
    for obj in ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}, *objects):
        click.echo("---")
        print_data(obj, "yaml")


@click.command(cls=ClusterCommand)
@click.option("--delete-queues", is_flag=True, help="Also delete the CRDs, and with them every queue and Workload.")
@click.option("--keep-finalizers", is_flag=True, help="Leave our finalizers, gates and tokens for Kueue.")
@click.option("--leftovers", is_flag=True, help="Only finish what another tool has deleted, as the chart's hook does.")
@click.option("--check", is_flag=True, help="Only check that no running job needs the controller to start new pods.")
@click.option("--force", is_flag=True, help="Go on even if running jobs need the controller to start new pods.")
@click.option("--dry-run", is_flag=True, help="Only print the steps.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting queues.")
@_namespace_option
def uninstall(
    namespace: str,
    delete_queues: bool,
    keep_finalizers: bool,
    leftovers: bool,
    check: bool,
    force: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove the controller, and keep the queues.

    No webhook, APIService, finalizer or token is left behind. Running jobs keep running.
    """
    from pykueue.deploy import installing

    if delete_queues and (keep_finalizers or leftovers):
        raise click.UsageError("--delete-queues goes with neither --keep-finalizers nor --leftovers")

    async def work(client: Client) -> None:
        if leftovers:
            steps = await installing.leftovers(client, namespace, keep_finalizers=keep_finalizers)
        else:
            steps = await installing.uninstallation(
                client, namespace, keep_finalizers=keep_finalizers, delete_queues=delete_queues, force=force
            )
        if delete_queues and not (yes or dry_run):
            click.confirm(f"Delete every queue and Workload of {client.server}?", abort=True)
        for step in steps:
            click.echo(printable(step.description))
            if not dry_run:
                for line in await step.run() or ():
                    click.echo(f"Warning: {printable(line)}", err=True)
        click.echo("Nothing was changed." if dry_run else _DELETED if delete_queues else _KEPT)

    with _refusals():
        run(installing.require_no_gated_job if check else work)


@click.command(cls=ClusterCommand)
@click.option("--client", "client_only", is_flag=True, help="Ask no cluster.")
@output_option
@_namespace_option
def version(namespace: str, client_only: bool, output: str | None) -> None:
    """Show versions, and whether this cluster is supported."""
    from importlib import metadata

    facts: Json = {"clientVersion": metadata.version("pykueue")}
    try:
        if not client_only:
            facts |= run(lambda client: _of_cluster(client, namespace, facts["clientVersion"]))
    finally:  # our own version is worth having without a cluster
        if output:
            print_data(facts, output)
        else:
            click.echo("\n".join(f"{label}: {printable(facts[key])}" for key, label in _LABELS.items() if key in facts))


async def _of_cluster(client: Client, namespace: str, client_version: str) -> Json:
    from datetime import date

    from pykueue.api import names
    from pykueue.api.resources import DEPLOYMENT
    from pykueue.deploy.support import kubernetes_version, policy
    from pykueue.kube import Forbidden, NotFound

    facts: Json = {"kubernetesVersion": await kubernetes_version(client)}
    with suppress(Forbidden, NotFound):
        deployment = await client.get(DEPLOYMENT, f"{namespace}/{names.CONTROLLER}")
        facts["controllerImage"] = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        if names.is_ours(deployment):
            facts["controllerVersion"] = deployment["metadata"]["labels"].get(names.VERSION_LABEL, "unknown")
    judged = facts.get("controllerVersion", client_version)
    coverage = policy().coverage(judged, facts["kubernetesVersion"], date.today())
    verdict = "Covered" if coverage.covered else "Not covered"
    return facts | {"covered": coverage.covered, "support": f"{verdict}. {coverage.reason}"}


def _parse_gates(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, bool]:
    from pykueue.api.config.gates import parse_flag

    try:
        return parse_flag(",".join(values))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.option("--config", "config_file", type=Path, metavar="FILE", help="A Configuration file, in Kueue's format.")
@click.option(
    "--feature-gates",
    "gates",
    multiple=True,
    callback=_parse_gates,
    metavar="NAME=BOOL,...",
    help="Feature gates, beside those of the Configuration.",
)
@job_kind_option
@click.option("--install", is_flag=True, help="First put the CRDs and webhooks in place. Safe to repeat.")
@click.option(
    "--serve-v1beta1/--no-serve-v1beta1",
    default=None,
    help="With --install: whether to serve Kueue's older API version too.  [default: where it is served already]",
)
@click.option(
    "--history-file",
    type=Path,
    metavar="FILE",
    help="The SQLite file for past runs, unless a Secret names PostgreSQL.  [default: in ~/.local/state/pykueue]",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning"]), default="info", show_default=True)
def controller(
    config_file: Path | None,
    gates: dict[str, bool],
    job_kinds: tuple[Path, ...],
    install: bool,
    serve_v1beta1: bool | None,
    history_file: Path | None,
    log_level: str,
) -> None:
    """Queue the jobs of the cluster that kubectl would use, or of the pod's own."""
    import uvloop

    from pykueue.api.config import ConfigurationError, load_with_remarks
    from pykueue.controller import process
    from pykueue.controller.process import LostLease
    from pykueue.install.errors import StartError
    from pykueue.jobs.registry import KindError, enabled_kinds
    from pykueue.kube import CredentialsError

    if serve_v1beta1 is not None and not install:
        raise click.UsageError("the CRDs say which versions are served, so this flag needs --install")
    try:
        config, remarks = load_with_remarks(config_file, gates)
        kinds = enabled_kinds(config.integrations, job_kinds, config.features)
        process.log_as_json(log_level)
        process.log_remarks(remarks)
        uvloop.run(process.run(config, kinds, installs=install, serve_v1beta1=serve_v1beta1, history_file=history_file))
    except (ConfigurationError, CredentialsError, KindError, LostLease, StartError) as error:
        raise click.ClickException(str(error)) from None


@click.command(cls=ClusterCommand)
@click.option("--config", "config_file", type=Path, metavar="FILE", help="Judge this Configuration, not the cluster's.")
@output_option
def doctor(config_file: Path | None, output: str | None) -> None:
    """Check an installation, or a switch from Kueue.

    On a cluster that runs Kueue, it says what would not carry over to pykueue. It changes nothing, and exits 1 if it
    finds a problem.
    """
    from datetime import UTC, datetime

    from pykueue.api.config import ConfigurationError, read_document
    from pykueue.upgrade.doctor.checks import diagnose
    from pykueue.upgrade.doctor.findings import check_settings
    from pykueue.upgrade.doctor.survey import take_survey

    try:
        settings = check_settings(read_document(config_file), str(config_file)) if config_file else None
    except ConfigurationError as error:
        raise click.ClickException(str(error)) from None
    survey = run(lambda client: take_survey(client, settings))
    findings = sorted(diagnose(survey, datetime.now(UTC)), key=lambda finding: list(_COLOURS).index(finding.level))
    if output:
        print_data({"switching": survey.is_kueues, "findings": findings}, output)
    else:
        if survey.is_kueues:
            click.echo("This cluster is Kueue's. For a switch to pykueue:\n")
        _print_findings(findings)
    if any(finding.level == "problem" for finding in findings):
        raise click.exceptions.Exit(1)


def _print_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        level = click.style(f"{finding.level:9}", fg=_COLOURS[finding.level])
        click.echo(f"{level}{finding.topic:15}{printable(finding.message)}")
        if finding.fix:
            click.echo(f"{'':24}{printable(finding.fix)}")
    counts = {level: sum(finding.level == level for finding in findings) for level in ("problem", "warning")}
    click.echo("\n" + ", ".join(f"{count} {level}{'s' * (count != 1)}" for level, count in counts.items()))
