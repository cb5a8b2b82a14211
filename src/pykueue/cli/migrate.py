"""`pykueue migrate`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, run
from pykueue.cli._output import print_table, printable

if TYPE_CHECKING:
    from pykueue.upgrade.stored import Progress

_SUFFIXES = (".yaml", ".yml", ".json")
_STDIN = Path("-")


@click.command(cls=ClusterCommand)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("-i", "--in-place", is_flag=True, help="Change the files instead of printing them.")
@click.option("--to", type=click.Choice(["v1", "v1beta2"]), help="For files. Kueue serves no v1.  [default: v1]")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
def migrate(paths: tuple[Path, ...], in_place: bool, to: str | None, dry_run: bool) -> None:
    """Move objects or manifests off old API versions.

    With PATHS (files, folders, or - for standard input), convert the Kueue objects in them, and keep comments and all
    else as it is. No cluster is needed.

    Without, rewrite the cluster's objects in the storage version, and then trim each CRD's storedVersions. Jobs keep
    running. It can be interrupted, and goes on where it stopped.
    """
    if not paths and (in_place or to):
        raise click.UsageError("--in-place and --to are for files, so name some")
    if in_place and _STDIN in paths:
        raise click.UsageError("standard input cannot be changed in place")
    if paths:
        _migrate_files(paths, to or "v1", in_place=in_place, dry_run=dry_run)
    else:
        _migrate_cluster(dry_run=dry_run)


def _migrate_cluster(*, dry_run: bool) -> None:
    from pykueue.upgrade import stored

    def progress(tally: Progress) -> None:
        if tally.rewritten and not dry_run:
            _say(f"{tally.kind}: {tally.seen} read, {tally.rewritten} rewritten")

    def versions(tally: Progress) -> str:
        return ", ".join([*tally.older, tally.storage]) if dry_run or tally.refused else tally.storage

    tallies = run(lambda client: stored.migrate(client, progress, dry_run=dry_run))
    headers = ["KIND", "OBJECTS", "TO REWRITE" if dry_run else "REWRITTEN", "STORED AS"]
    print_table(headers, ([each.kind, each.seen, each.rewritten, versions(each)] for each in tallies))
    if refused := [line for each in tallies for line in each.refused]:
        _say(*refused)
        raise click.ClickException(
            "the objects above could not be rewritten; correct or delete them, and run this again"
        )


def _migrate_files(paths: Sequence[Path], version: str, *, in_place: bool, dry_run: bool) -> None:
    from pykueue.api.manifests import ConfigurationError
    from pykueue.upgrade.files import Converted, can_pass_over, convert_file

    printed, failures = [], 0
    for path in _files(paths):
        source = "standard input" if path == _STDIN else str(path)
        try:
            data = _read(path)
            if path not in paths and (b"kueue.x-k8s.io/" not in data or can_pass_over(data, version)):
                continue  # a folder also holds templates and other files that are no manifests
            is_template = b"{{" in data and can_pass_over(data, version)
            converted = Converted(data) if is_template else convert_file(data, source, version)
            if in_place and not dry_run and converted.data != data:
                _write(path, converted.data)
        except (ConfigurationError, OSError) as error:
            failures += 1
            _say(*(f"{source}: {error.strerror}" if isinstance(error, OSError) else str(error)).splitlines())
            continue
        _say(*converted.notes)
        if not (in_place or dry_run):
            printed.append(converted.data)
        elif converted.objects:
            count = f"{converted.objects} object{'s' * (converted.objects > 1)}"
            click.echo(printable(f"{source}: {count} {'would be ' * dry_run}converted to {version}"))
    if failures:
        outcome = "left unchanged" if in_place or dry_run else "not converted, so nothing was printed"
        raise click.ClickException(f"{failures} {'files were' if failures > 1 else 'file was'} {outcome}")
    click.echo(_joined(printed), nl=False)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path != _STDIN and path.is_dir():
            yield from sorted(each for each in path.rglob("*") if each.suffix in _SUFFIXES and each.is_file())
        else:
            yield path


def _read(path: Path) -> bytes:
    from pykueue.api.manifests import LIMITS

    with click.open_file(path, "rb") as file:
        data: bytes = file.read(LIMITS.size + 1)
    return data


def _write(path: Path, data: bytes) -> None:
    """Replace a file atomically, so that a full disk leaves it intact."""
    import shutil
    import tempfile

    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        new = Path(folder, target.name)
        new.write_bytes(data)
        shutil.copymode(target, new)
        new.replace(target)


def _joined(files: Sequence[bytes]) -> bytes:
    """The files as one stream of documents, in which a byte order mark can only come first."""
    import codecs

    if len(files) == 1:
        return files[0]
    return b"---\n".join(data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n") + b"\n" for data in files)


def _say(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line), err=True)
