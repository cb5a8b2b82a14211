"""`pykueue install`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, run
from pykueue.cli._deploy import own_namespace_option, refusals
from pykueue.cli._options import duration, job_kind_option
from pykueue.cli._output import print_data

if TYPE_CHECKING:
    from pykueue.api.meta import Json
    from pykueue.kube import Client


@click.command(cls=ClusterCommand)
@click.option("--image", help="The controller's image. Required the first time.")
@click.option("-f", "--values", "values_file", type=Path, metavar="FILE", help="Values, as for the Helm chart.")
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
@own_namespace_option
def install(
    namespace: str, values_file: Path | None, dry_run: str | None, wait: bool, timeout: float, **given: Any
) -> None:
    """Install or upgrade the controller in a cluster.

    The image, the Configuration, the job kinds and the other values each stay as they are unless given again.
    """
    from pykueue.deploy import installing
    from pykueue.deploy.values import read_values, values_of

    async def work(client: Client) -> None:
        objects = await installing.plan(client, namespace, file, flags)
        if dry_run:
            _print(namespace, objects)
            return
        await installing.apply(client, namespace, objects)
        click.echo(f"Applied {len(objects)} objects.")
        if wait:
            click.echo("Waiting for the controller.")
            await installing.wait_until_rolled_out(client, namespace, timeout)
            click.echo(f"pykueue is running in the namespace {namespace}.")

    with refusals():
        file, flags = read_values(values_file, namespace) if values_file else None, _as_values(namespace, **given)
        if dry_run == "client":
            _print(namespace, installing.rendered(values_of((file or {}) | flags, "the flags", namespace), namespace))
        else:
            run(work)


def _as_values(
    namespace: str, image: str | None, config_file: Path | None, job_kinds: tuple[Path, ...], serve_v1beta1: bool | None
) -> Json:
    """Each file is checked here, so that a mistake is reported against its name."""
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
