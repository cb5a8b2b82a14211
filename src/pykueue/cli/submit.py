"""`pykueue submit` and `resubmit`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pykueue.cli._cluster import ClusterCommand, complete_job, given_flags, run
from pykueue.cli._job_options import job_options, new_submission, no_defaults_option, warn
from pykueue.cli._options import dry_run_option, duration
from pykueue.cli._output import Printer, printer_options

if TYPE_CHECKING:
    from pykueue.client import JobOptions
    from pykueue.client.submitting import Submission
    from pykueue.kube import Client

_BESIDE_A_MANIFEST = ("queue", "code", "array", "after", "after_any", "after_failure")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")


class _WithScript(ClusterCommand):
    """A command that notes how many words follow `--`, as none of those names a script."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[__name__] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)


@dataclass(frozen=True, slots=True)
class _Sending:
    """The flags that say what to do with jobs once they are described."""

    wait: bool
    timeout: float | None
    dry_run: str
    printer: Printer

    def __post_init__(self) -> None:
        if self.wait and self.dry_run != "none":
            raise click.UsageError("A dry run leaves nothing to --wait for.")
        if self.timeout is not None and not self.wait:
            raise click.UsageError("--timeout limits --wait. To limit the job, use --time-limit.")

    def show(self, submissions: Sequence[Submission]) -> None:
        from pykueue.client.objects import BadArgument
        from pykueue.client.submitting import named

        for each in submissions:
            try:
                self.printer.outcome(named(each.manifest), "submitted", self.dry_run)
            except BadArgument as error:
                raise click.UsageError(str(error)) from None

    async def send(self, client: Client, submissions: Sequence[Submission]) -> bool:
        """Returns whether all went well."""
        import asyncio

        from pykueue.cli._waiting import await_job, show_end_of_log
        from pykueue.client.asynchronous import from_client
        from pykueue.client.objects import reference_of
        from pykueue.client.submitting import check_all, submit

        if len(submissions) > 1:  # so that a mistake in one does not leave the others submitted
            await check_all(client, submissions, client.namespace)
        async with from_client(client) as sdk:
            jobs = []
            for each in submissions:
                body = await submit(client, each, sdk.namespace, dry_run=self.dry_run == "server")
                if (wanted := each.manifest["metadata"].get("name")) and wanted != body["metadata"]["name"]:
                    warn(f"there is a job {wanted} already, and a dependency on that name still means the older one")
                self.printer.outcome(body, "submitted", self.dry_run)
                jobs.append((sdk.in_namespace(body["metadata"]["namespace"]), reference_of(body)))
            if not self.wait:
                return True
            outcomes = await asyncio.gather(
                *(await_job(*job, "Finished", self.timeout, just_sent=True) for job in jobs)
            )
            for job in jobs:
                await show_end_of_log(*job, err=bool(self.printer.output))
            return all(outcomes)


def _sending_options(command: Callable[..., None]) -> Callable[..., None]:
    ends = "Wait for the end, print the end of the log, and exit with 1 unless it succeeds."
    wait = click.option("--wait", is_flag=True, help=ends)
    timeout = click.option(
        "--timeout", type=duration, metavar="TIME", help="Give up waiting after so long. The job stays."
    )
    return wait(timeout(dry_run_option(printer_options()(command))))


@click.command(cls=_WithScript, options_metavar="[OPTIONS] [SCRIPT]")
@job_options()
@click.option(
    "-f", "--filename", metavar="FILE", type=click.Path(), help="Jobs of any kind instead. - is standard input."
)
@no_defaults_option
@_sending_options
def submit(options: JobOptions, filename: str | None, no_defaults: bool, **flags: Any) -> None:
    """Queue a job.

    Flags outrank a script's #SBATCH lines, and those outrank the project's pykueue.toml. Without --queue it goes to the
    namespace's LocalQueue `default`, or to its only one.

    \b
      pykueue submit --image python:3.12 --code . --gpu 1 --wait -- python train.py
      pykueue submit train.sbatch --image python:3.12 --code .
      pykueue submit -q research -f rayjob.yaml
    """
    sending = _Sending(**flags)
    submissions = (
        _read(filename, options) if filename else [new_submission(_scripted(options), no_defaults=no_defaults)]
    )
    if sending.dry_run == "client":
        sending.show(submissions)
    elif not run(lambda client: sending.send(client, submissions)):
        sys.exit(1)


@click.command(cls=_WithScript)
@click.argument("job", metavar="[TYPE/]NAME", shell_complete=complete_job)
@job_options()
@click.option("--failed", is_flag=True, help="Of an array, only the points that failed.")
@_sending_options
def resubmit(job: str, options: JobOptions, failed: bool, **flags: Any) -> None:
    """Queue a job again, with any flags changed.

    The new job has a new name, and the code that the old one was sent with. The old one stays.

    \b
      pykueue resubmit train --memory 64Gi
      pykueue resubmit train --code . -- python train.py --resume
    """
    sending = _Sending(**flags)

    async def repeat(client: Client) -> bool:
        from pykueue.client import related, resubmitting

        found = await related.find_job(client, job, client.namespace)
        submission = await resubmitting.prepare(client, found, _scripted(options), warn, failed=failed)
        if sending.dry_run == "client":
            sending.show([submission])
            return True
        return await sending.send(client, [submission])

    if not run(repeat):
        sys.exit(1)


def _scripted(options: JobOptions) -> JobOptions:
    """The options with the command's first word as the script, if that word is before any `--` and names one."""
    words = options.get("command", ())
    if len(words) <= click.get_current_context().meta[__name__]:
        return options
    try:
        with Path(words[0]).open("rb") as file:
            start = file.read(4096)
        is_script = words[0].endswith(_SCRIPT_SUFFIXES) or b"#SBATCH" in start or start.startswith(b"#!")
    except OSError:
        is_script = words[0].endswith(_SCRIPT_SUFFIXES)
    return {**options, "script": words[0], "command": words[1:]} if is_script else options


def _read(filename: str, options: JobOptions) -> list[Submission]:
    from pykueue.api.config import ConfigurationError
    from pykueue.api.manifests import LIMITS, parse_manifests, read_manifests
    from pykueue.client.submitting import manifest_problem, prepare

    ctx = click.get_current_context()
    for param in ctx.command.params:
        is_for_job = param.name in (*options, "cpu", "memory", "gpu") and param.name not in _BESIDE_A_MANIFEST
        if is_for_job and ctx.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{param.opts[-1]} does not go with -f. Put it in the manifest.")
    try:
        if filename == "-":
            manifests = parse_manifests(sys.stdin.buffer.read(LIMITS.size + 1), "standard input")
        else:
            manifests = read_manifests(Path(filename))
        asked = given_flags().get("namespace")
        for each in manifests:
            if asked and each.namespace not in ("", asked):
                raise each.error(f"metadata.namespace: is not {asked}; remove it, or leave out -n")
            if problem := manifest_problem(each.body):
                raise each.error(problem)
        if not manifests:
            raise click.ClickException(f"{filename} holds no object; put a job's manifest in it")
        return [prepare(each.body, options, warn) for each in manifests]
    except (ConfigurationError, ValueError) as error:
        raise click.ClickException(str(error)) from None
