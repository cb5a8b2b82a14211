"""`pykueue doctor`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, run
from pykueue.cli._options import output_option
from pykueue.cli._output import print_data, printable

if TYPE_CHECKING:
    from pykueue.upgrade.doctor import Finding

_COLOURS = {"ok": "green", "note": "blue", "warning": "yellow", "problem": "red"}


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
    from pykueue.upgrade.doctor import diagnose, take_survey
    from pykueue.upgrade.doctor.settings import check_settings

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
        _print(findings)
    if any(finding.level == "problem" for finding in findings):
        raise click.exceptions.Exit(1)


def _print(findings: Sequence[Finding]) -> None:
    for finding in findings:
        level = click.style(f"{finding.level:9}", fg=_COLOURS[finding.level])
        click.echo(f"{level}{finding.topic:15}{printable(finding.message)}")
        if finding.fix:
            click.echo(f"{'':24}{printable(finding.fix)}")
    counts = {level: sum(finding.level == level for finding in findings) for level in ("problem", "warning")}
    click.echo("\n" + ", ".join(f"{count} {level}{'s' * (count != 1)}" for level, count in counts.items()))
