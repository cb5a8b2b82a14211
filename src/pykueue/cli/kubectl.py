"""`pykueue get`, `describe`, `edit` and `patch`, and the template formats of `-o`, which all run kubectl."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import click

from pykueue.cli._cluster import INTERRUPTED, ClusterCommand, Verb, given_flags, names_of

KUEUE_NOUNS = ("clusterqueue", "localqueue", "reservation", "resourceflavor", "workload")


class PassThrough(ClusterCommand):
    """`kubectl VERB NOUN`, with every argument as it was typed."""

    def __init__(self, verb: str, noun: str) -> None:
        self._start = (verb, "reservations.pykueue.dev" if noun == "reservation" else f"{noun}s.kueue.x-k8s.io")
        words = click.Argument(["words"], nargs=-1, metavar="[NAME] [KUBECTL FLAGS]", shell_complete=names_of(noun))
        super().__init__(noun, params=[words], help=f"Run `kubectl {verb} {noun}`.")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing or set(args) & set(ctx.help_option_names):
            ctx.ignore_unknown_options = True
            return super().parse_args(ctx, args)
        ctx.params["words"] = args
        return []

    def invoke(self, ctx: click.Context) -> None:
        flags = [
            f"--{name}={value}s" if isinstance(value, float) else f"--{name}={value}"
            for name, values in given_flags().items()
            for value in (values if isinstance(values, tuple) else (values,))
        ]
        command = [_kubectl(f"`{self._start[0]}`"), *self._start, *flags, *ctx.params["words"]]
        try:
            ctx.exit(subprocess.run(command, check=False).returncode)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


def _verb(verb: str, help: str) -> Verb:
    return Verb(verb, [PassThrough(verb, noun) for noun in KUEUE_NOUNS], help=help)


def render(document: bytes, flags: list[str]) -> None:
    """Print JSON with kubectl's output flags. It is a patch to a stub, since kubectl would take a list apart."""
    with tempfile.TemporaryDirectory() as folder:
        (patch := Path(folder, "patch.json")).write_bytes(document)
        command = [_kubectl("this output format"), "patch", "--local", "--filename=-", "--type=merge"]
        stub = b'{"apiVersion": "v1", "kind": "Stub"}'
        result = subprocess.run(
            [*command, f"--patch-file={patch}", *flags], input=stub, capture_output=True, check=False
        )
    if result.returncode:
        problem = result.stderr.decode(errors="replace").partition("\n")[0].removeprefix("error: ")
        raise click.ClickException(f"kubectl cannot print this: {problem.partition('. Printing more')[0]}; check -o")
    click.echo(result.stdout, nl=False)


def _kubectl(purpose: str) -> str:
    if path := shutil.which("kubectl"):
        return path
    raise click.ClickException(f"{purpose} needs kubectl; install it, or add its folder to PATH")


get = _verb("get", "Show queues, flavors or Workloads as stored.")

describe = _verb("describe", "Show them in detail, with their Events.")

edit = _verb("edit", "Change them in your editor.")

patch = _verb("patch", "Change some of their fields.")
