"""The two programs by which kubectl runs and completes `kubectl kueue`."""

import sys

import click
from click.shell_completion import ShellComplete

from pykueue.cli import main

_NAME = "kubectl kueue"
_FILES, _NO_FILES = ":0", ":4"  # the last line tells the shell whether to fall back on file names


def run() -> None:
    main(prog_name=_NAME)


def complete() -> None:
    *words, start = sys.argv[1:] or [""]
    found = ShellComplete(main, {}, _NAME, "").get_completions(words, start)
    for item in found:
        if item.type == "plain":
            click.echo(f"{item.value}\t{item.help}" if item.help else item.value)
    click.echo(_NO_FILES if all(item.type == "plain" for item in found) else _FILES)
