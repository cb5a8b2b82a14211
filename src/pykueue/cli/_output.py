"""Printing in kubectl's style, with its `-o`. Control characters in text from a cluster never reach the terminal."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pykueue.api.meta import Resource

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
_OURS = ("json", "yaml", "name")
_TEMPLATES = (
    "go-template",
    "go-template-file",
    "template",
    "templatefile",
    "jsonpath",
    "jsonpath-as-json",
    "jsonpath-file",
)
_DRY_RUNS = {"none": "", "client": " (client dry run)", "server": " (server dry run)"}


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


@dataclass(frozen=True, slots=True)
class Printer:
    """The output flags of one command, and the printing of objects in that format."""

    output: str
    template: str | None
    allow_missing_template_keys: bool
    show_managed_fields: bool

    def outcome(self, body: dict[str, Any], verb: str, dry_run: str) -> None:
        """Print the object if a format was asked for, and otherwise a line on what was done to it."""
        if self.output:
            self._print(self._tidy(body), [body])
        else:
            report(_name(body), verb, dry_run)

    def objects(self, resource: Resource, items: Sequence[dict[str, Any]]) -> None:
        envelope = {"apiVersion": resource.api_version, "kind": f"{resource.kind}List", "metadata": {}}
        self._print({**envelope, "items": [*map(self._tidy, items)]}, items)

    def _tidy(self, body: dict[str, Any]) -> dict[str, Any]:
        if self.show_managed_fields:
            return body
        return {**body, "metadata": {key: value for key, value in body["metadata"].items() if key != "managedFields"}}

    def _print(self, document: dict[str, Any], items: Sequence[dict[str, Any]]) -> None:
        if self.output == "name":
            click.echo("".join(f"{_name(item)}\n" for item in items), nl=False)
        elif self.output in _OURS:
            print_data(document, self.output)
        else:
            import msgspec

            from pykueue.cli.kubectl import render

            flags = [f"--output={self.output}", f"--allow-missing-template-keys={self.allow_missing_template_keys}"]
            render(msgspec.json.encode(document), flags + ([f"--template={self.template}"] if self.template else []))


def report(name: str, verb: str, dry_run: str) -> None:
    click.echo(f"{printable(name)} {verb}{_DRY_RUNS[dry_run]}")


def _name(body: dict[str, Any]) -> str:
    from pykueue.client.objects import reference_of

    return reference_of(body)


def printer_options(*extra: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that adds the output flags and passes a `printer`. The command handles `extra` formats itself."""
    formats = (*extra, *_OURS, "kyaml", *_TEMPLATES)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option(
            "-o",
            "--output",
            metavar="FORMAT",
            shell_complete=lambda _context, _option, start: [each for each in formats if each.startswith(start)],
            help=f"{', '.join((*extra, *_OURS))}, or with kubectl installed jsonpath=... or go-template=...",
        )
        @click.option("--template", metavar="TEXT", help="The template, or its file, for such a format.")
        @click.option("--allow-missing-template-keys/--no-allow-missing-template-keys", default=True, hidden=True)
        @click.option("--show-managed-fields", is_flag=True, hidden=True)
        @functools.wraps(command)
        def with_printer(
            output: str | None,
            template: str | None,
            allow_missing_template_keys: bool,
            show_managed_fields: bool,
            **rest: Any,
        ) -> None:
            output = output or ("go-template" if template else "")
            if output and output not in formats and output.partition("=")[0] not in _TEMPLATES:
                raise click.BadParameter(f"{output!r} is not one of {', '.join(formats)}.", param_hint="'-o'")
            command(printer=Printer(output, template, allow_missing_template_keys, show_managed_fields), **rest)

        return with_printer

    return decorate
