"""Options that several commands take."""

from pathlib import Path

import click

job_kind_option = click.option(
    "--job-kind",
    "job_kinds",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Also queue the kinds that this file describes. Can be repeated.",
)
