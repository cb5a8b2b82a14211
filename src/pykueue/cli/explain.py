"""`pykueue explain`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, complete_job, given_flags, run
from pykueue.cli._options import output_option
from pykueue.cli._output import print_data

if TYPE_CHECKING:
    from pykueue.api.explanation import Explanation
    from pykueue.api.manifests import Manifest
    from pykueue.kube import Client


@click.command(cls=ClusterCommand)
@click.argument("target", nargs=-1, metavar="[KIND/NAME]", shell_complete=complete_job)
@click.option(
    "-f", "--filename", metavar="FILE", help="Explain the jobs of this file, without submitting them. - is stdin."
)
@click.option("--commands", is_flag=True, help="Also print the kubectl command for each change that has one.")
@output_option
def explain(target: tuple[str, ...], filename: str | None, commands: bool, output: str | None) -> None:
    """Say why a job waits, and what would admit it.

    KIND is any kind of job, or workload, localqueue or clusterqueue. A bare NAME is a Job.

    \b
        pykueue explain job/train
        pykueue explain lq/main -n team-a
        pykueue explain -f job.yaml
    """
    from pykueue.api.explanation import Subject
    from pykueue.cli._explanation import lines
    from pykueue.client.explaining import Explainer

    words = "/".join(target).split("/")
    if bool(target) == bool(filename) or len(words) > 2 or (target and not all(words)):
        raise click.UsageError("Name one thing to explain, as in job/train, or give a file with -f.")
    manifests = _read_jobs(filename) if filename else []

    async def ask(client: Client) -> list[Explanation]:
        async with Explainer(client) as explainer:
            if target:
                kind, name = ["job", *words][-2:]
                return [await explainer.explain(Subject(kind, name, client.namespace))]
            return [await explainer.preview(each.body, each.namespace or client.namespace) for each in manifests]

    answers = run(ask)
    if output:
        print_data(answers[0] if len(answers) == 1 else {"items": answers}, output)
    else:
        click.echo("\n\n".join("\n".join(lines(answer, commands=commands)) for answer in answers))


def _read_jobs(filename: str) -> list[Manifest]:
    """The jobs in a file. Queues and other objects beside them are skipped."""
    from pykueue.api.manifests import LIMITS, ConfigurationError, parse_manifests, read_manifests

    try:
        if filename == "-":
            manifests = parse_manifests(sys.stdin.buffer.read(LIMITS.size + 1), "stdin")
        else:
            manifests = read_manifests(Path(filename))
        jobs = [_upgraded(each) for each in manifests if _may_be_a_job(each)]
        for job in jobs:
            if job.namespace and job.namespace != (asked := given_flags().get("namespace", job.namespace)):
                raise job.error(f"it is in namespace {job.namespace}, not {asked}; leave out -n")
    except ConfigurationError as error:
        raise click.ClickException(str(error)) from None
    if not jobs:
        raise click.ClickException(f"{filename} holds no job or Workload; check the file")
    return jobs


def _may_be_a_job(manifest: Manifest) -> bool:
    from pykueue.api import keys
    from pykueue.jobs.known import KNOWN_OWNERS

    labels = manifest.body.get("metadata", {}).get("labels")
    known = {(keys.GROUP, "Workload"), *((each.group, each.kind) for each in KNOWN_OWNERS)}
    return (manifest.group, manifest.kind) in known or (isinstance(labels, dict) and keys.QUEUE_NAME in labels)


def _upgraded(manifest: Manifest) -> Manifest:
    import dataclasses

    from pykueue.api.v1beta1 import ConversionError, upgraded

    try:
        return dataclasses.replace(manifest, body=upgraded(manifest.body))
    except ConversionError as error:
        raise manifest.error(str(error)) from None
