"""Runs seeds from the command line."""

import re
import time
from collections import defaultdict

import click

from tests.faults.simulation import Case, run, sweep


def _seeds(text):
    first, end, step = [*text.split(":"), "", ""][:3]
    return range(int(first), int(end or int(first) + 1), int(step or 1))


@click.command()
@click.option("--seeds", type=_seeds, default="0:1000", metavar="N[:END[:STEP]]", help="One seed, or a range.")
@click.option("--sweep", "sweeping", is_flag=True, help="Also crash before and after each write in turn.")
@click.option("--crash", type=int, help="Crash at this one point of a sweep.")
@click.option("--trace", is_flag=True, help="Print every write and fault.")
def main(seeds, sweeping, crash, trace):
    """Run the controller under simulated faults, and exit with 1 if an invariant breaks."""
    started, runs, failures = time.process_time(), 0, defaultdict(list)
    for seed in seeds:
        for outcome in sweep(seed) if sweeping else [run(Case(seed, crash))]:
            runs += 1
            if trace:
                click.echo(outcome.trace())
            if outcome.failure:
                alike = failures[re.sub(r"job-[\w-]+|\d+", "_", outcome.failure.splitlines()[0])[:200]]
                alike.append(outcome.case)
                if len(alike) == 1:
                    click.echo(outcome.report())
            if runs % 500 == 0:
                click.echo(f"{runs} runs, up to seed {seed}: {sum(map(len, failures.values()))} failed", err=True)
    for failure, cases in failures.items():
        click.echo(f"{len(cases):6} x {failure}\n         seeds {[case.seed for case in cases[:8]]}")
    pace = (time.process_time() - started) / max(runs, 1) * 1000
    click.echo(f"{runs} runs, {sum(map(len, failures.values()))} failed, {pace:.0f} ms of CPU each")
    raise SystemExit(bool(failures))


main()
