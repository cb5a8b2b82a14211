"""Printing, as kubectl does it. What comes from a cluster is text, and can never steer the terminal."""

from collections.abc import Iterable, Sequence

import click

_GAP = 3


def printable(text: str) -> str:
    """`text` on one line, with a question mark for each control character."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns. A cell that is None stays empty."""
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
