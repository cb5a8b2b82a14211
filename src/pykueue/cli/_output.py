"""Printing in kubectl's style. Control characters in text from a cluster never reach the terminal."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import click

_GAP = 3
_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNITS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
_PRECISIONS = (  # up to how many seconds, in which units
    (2 * _MINUTE, (1,)),
    (10 * _MINUTE, (_MINUTE, 1)),
    (3 * _HOUR, (_MINUTE,)),
    (8 * _HOUR, (_HOUR, _MINUTE)),
    (2 * _DAY, (_HOUR,)),
    (8 * _DAY, (_DAY, _HOUR)),
    (2 * _YEAR, (_DAY,)),
    (8 * _YEAR, (_YEAR, _DAY)),
)


def printable(text: str) -> str:
    """`text` on one line, with a question mark for each control character."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)


def short_duration(length: timedelta) -> str:
    """A length of time as in kubectl's AGE column: `95s`, `3m20s`, `17h`."""
    seconds = max(0, int(length.total_seconds()))
    parts = []
    for unit in next((units for limit, units in _PRECISIONS if seconds < limit), (_YEAR,)):
        count, seconds = divmod(seconds, unit)
        parts += [f"{count}{_UNITS[unit]}"] if count else []
    return "".join(parts) or "0s"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. A cell that is None stays empty."""
    lines = [headers, *(["" if cell is None else printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) + _GAP for column in zip(*lines, strict=True)]
    click.echo("\n".join("".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def print_data(value: object, output: str) -> None:
    """Print JSON values, structs or dataclasses as `json` or `yaml`."""
    import json

    import msgspec
    import yaml

    data = msgspec.json.decode(msgspec.json.encode(value))  # plain lists, and no value twice for YAML to alias
    if output == "json":
        click.echo(json.dumps(data, indent=4))
    else:
        click.echo(yaml.dump(data, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False), nl=False)
