"""Options that several commands take."""

import re
from pathlib import Path

import click

_SECONDS = {"d": 86400.0, "h": 3600.0, "ms": 0.001, "m": 60.0, "s": 1.0}
_NUMBER = r"[0-9]{1,10}(?:\.[0-9]{1,9})?"
_PART = re.compile(f"({_NUMBER})({'|'.join(_SECONDS)})")


def duration(text: str) -> float:
    """The `type` of an option that takes a length of time such as `1h30m`, as seconds. A bare number is seconds too."""
    if re.fullmatch(_NUMBER, str(text)):
        return float(text)
    if not re.fullmatch(f"(?:{_PART.pattern})+", text):
        raise click.BadParameter(f"{text!r} is not a length of time such as 90s, 15m or 1h30m.")
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))


all_namespaces_option = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")

output_option = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print data for programs instead of text."
)

job_kind_option = click.option(
    "--job-kind",
    "job_kinds",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Also queue the kinds that this file describes. Can be repeated.",
)
