"""`pykueue simulate`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pykueue.cli._cluster import ClusterCommand, given_flags, run
from pykueue.cli._options import output_option
from pykueue.cli._output import printable
from pykueue.cli.usage import past_runs

if TYPE_CHECKING:
    from pykueue.api.manifests import Manifest
    from pykueue.kube import Client
    from pykueue.simulator import Setup

_READING = ("resource", "keep_unlimited", "skip_bad_rows", "memory_unit")
_NEEDS = {"seed": "generate", "load": "generate", "since": "from_cluster", "until": "since"} | dict.fromkeys(
    _READING, "jobs"
)


def _file(name: str, help: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(name, type=Path, metavar="FILE", help=help, **settings)


def _date(text: str) -> float:
    from pykueue.simulator.traces import cells

    try:
        if cells.is_date(text) and 0 <= (seconds := cells.moment(text)) < 10**10:
            return seconds
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is not a date such as 2027-03-01 or 2027-03-01T09:00+01:00.")


@click.command(cls=ClusterCommand)
@_file("--queues", "The YAML that one applies, or a folder of it. Repeat it to compare.", multiple=True)
@click.option("--from-cluster", is_flag=True, help="Take the queues from the cluster that kubectl would use.")
@_file("--change", "Also simulate the first queues with this applied. Can be repeated.", multiple=True)
@_file("--config", "A Configuration for all queues, in place of any among them.")
@_file(
    "--jobs", "Jobs as CSV, from sacct or `pykueue history`, from a public GPU trace or as .swf, with or without .gz."
)
@click.option(
    "--since", metavar="TIME", help="Take the cluster's own past jobs instead, from this time on: 30d, 2026-03."
)
@click.option("--until", metavar="TIME", help="For --since: up to this time.")
@click.option("--generate", type=click.IntRange(1, 10**6), metavar="COUNT", help="Make up so many jobs instead.")
@click.option("--seed", default=0, show_default=True, help="For --generate.")
@click.option(
    "--load",
    type=click.FloatRange(0.01, 100),
    default=0.9,
    show_default=True,
    help="For --generate: 1 fills the quota.",
)
@click.option("--resource", default="cpu", show_default=True, metavar="NAME", help="What a processor of a .swf is.")
@click.option("--keep-unlimited", is_flag=True, help="Keep the jobs of a .swf that have no time limit.")
@click.option(
    "--memory-unit",
    type=click.Choice(["Ki", "Mi", "Gi", "k", "M", "G"]),
    help="The unit of a bare number for memory in the jobs.",
)
@click.option("--start", type=_date, metavar="DATE", help="The date of time 0, for jobs that have no dates.")
@click.option("--skip-bad-rows", is_flag=True, help="Count and leave out the rows that cannot be read.")
@click.option("--spread", is_flag=True, help="Deal the users of jobs that name no queue out among the LocalQueues.")
@output_option
@_file("--html", "Also write a report with charts.")
@_file("--outcomes", "Also write what became of each job, as CSV.")
@click.pass_context
def simulate(ctx: click.Context, /, **options: Any) -> None:
    """Try queues on a trace of jobs, with no cluster.

    The controller's own scheduler plays the jobs on a virtual clock.

    \b
      pykueue simulate --queues queues.yaml --jobs jobs.csv
      pykueue simulate --from-cluster --change backfill.yaml --since 30d --html report.html
    """
    _check_usage(ctx)
    from pykueue import simulator
    from pykueue.cli import _simulation_view as view

    try:
        setups = _setups(options["queues"], options["from_cluster"], options["change"], options["config"])
        if options["jobs"]:
            trace = simulator.read_jobs(
                options["jobs"], **{name: options[name] for name in _READING if options[name] is not None}
            )
        elif options["since"] is not None:
            trace = simulator.past_jobs(past_runs(options["since"], options["until"]))
        else:
            trace = simulator.generate_jobs(setups[0], options["generate"], seed=options["seed"], load=options["load"])
        if options["start"] is not None:
            trace = replace(trace, epoch=options["start"])
        results: list[simulator.Result] = []
        for setup in setups:
            with view.progress_of(setup.name, len(trace)) as progress:
                spread, first = options["spread"], next(iter(results), None)
                results.append(simulator.simulate(setup, trace, spread=spread, baseline=first, progress=progress))
    except simulator.ConfigurationError as error:
        raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
    view.show(results, options["output"])
    view.save(results, options["html"], options["outcomes"])


def _check_usage(ctx: click.Context) -> None:
    given = {name for name in ctx.params if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT}
    if not given & {"queues", "from_cluster"}:
        raise click.UsageError("Give --queues or --from-cluster.")
    if len(given & {"jobs", "generate", "since"}) != 1:
        raise click.UsageError("Give either --jobs or --generate, or with --from-cluster --since.")
    for name, needed in _NEEDS.items():
        if name in given and needed not in given:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --{needed.replace('_', '-')}.")
    if (flags := given_flags().keys() - {"namespace"}) and "from_cluster" not in given:
        raise click.UsageError(f"--{min(flags)} needs --from-cluster.")
    if not ctx.params["load"] > 0:
        raise click.UsageError("--load is not a number.")
    _check_targets(ctx.params)


def _check_targets(options: dict[str, Any]) -> None:
    """Check the output files before the run, which may be long."""
    taken = [*options["queues"], *options["change"], options["config"], options["jobs"]]
    for name in ("html", "outcomes"):
        if target := options[name]:
            if any(path and path.resolve() == target.resolve() for path in taken):
                raise click.UsageError(f"--{name} would overwrite {target}, which another option names.")
            if target.is_dir() or not target.parent.is_dir():
                raise click.UsageError(f"--{name} needs the name of a file in a folder that exists.")
            taken.append(target)


def _setups(
    queues: tuple[Path, ...], from_cluster: bool, changes: tuple[Path, ...], config: Path | None
) -> list[Setup]:
    from pykueue.api.config import load_configuration
    from pykueue.simulator import Setup
    from pykueue.simulator.setup import snapshot

    load_configuration(config)  # so that a file of another kind is refused
    configured, paths = [config] if config else [], (*queues, *changes)

    def name_of(path: Path) -> str:
        return str(path) if [each.stem for each in paths].count(path.stem) > 1 else path.stem

    async def live(client: Client) -> tuple[list[Manifest], str]:
        return await snapshot(client), client.namespace

    objects, namespace = run(live) if from_cluster else ([], given_flags().get("namespace") or "default")
    setups = [Setup(*objects, *configured, name="cluster", namespace=namespace)] if from_cluster else []
    setups += (Setup(path, *configured, name=name_of(path), namespace=namespace) for path in queues)
    return setups + [setups[0].changed(path, *configured, name=name_of(path)) for path in changes]
