"""Options that several commands take."""

import re
from collections.abc import Iterable
from pathlib import Path

import click

from pykueue.api.clock import parse_duration

_MAX_SECONDS = 1e15


def duration(text: str) -> float:
    """The `type` of an option that takes a length of time such as `1h30m`, as seconds. A bare number is seconds too."""
    seconds = parse_duration(f"{text}s" if re.fullmatch("[0-9.]+", str(text)) else text)
    if seconds is None or seconds > _MAX_SECONDS:
        raise click.BadParameter(f"{text!r} is not a length of time such as 90s, 15m or 1h30m.")
    return seconds


all_namespaces_option = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")

user_option = click.option("--user", default="", metavar="NAME", help="Only those that this user submitted.")
mine_option = click.option("--mine", is_flag=True, help="Only those that you submitted.")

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


def pairs(_context: click.Context, _option: click.Parameter, texts: Iterable[str]) -> dict[str, str]:
    """The `callback` of an option that takes KEY=VALUE and can be repeated."""
    found = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{text!r} is not of the form KEY=VALUE.")
        found[key] = value
    return found


def comma_list(_context: click.Context, _option: click.Parameter, texts: Iterable[str]) -> list[str]:
    """The `callback` of an option that takes a list with commas and can be repeated."""
    return [item for text in texts for item in text.split(",") if item]


def comma_pairs(context: click.Context, option: click.Parameter, texts: Iterable[str]) -> dict[str, str]:
    """`pairs`, of which each word may hold several."""
    return pairs(context, option, comma_list(context, option, texts))


dry_run_option = click.option(
    "--dry-run",
    type=click.Choice(["none", "client", "server"]),
    default="none",
    help="Change nothing. With server, the API server checks the change.",
)
