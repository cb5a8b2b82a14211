"""A folder as the archive that travels with a job."""

import heapq
import io
import itertools
import os
import stat
import tarfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import rignore

from pykueue.client.objects import BadArgument

MOST_PACKED = 2**20
"""Bytes after compression: what a ConfigMap holds."""
MOST_UNPACKED = 32 * 2**20
MOST_FILES = 20_000

_NAMED = 5


class _Entry(NamedTuple):
    name: str
    status: os.stat_result

    @property
    def size(self) -> int:
        return self.status.st_size if stat.S_ISREG(self.status.st_mode) else 0


def pack(folder: str | os.PathLike[str], note: Callable[[str], None]) -> bytes:
    """The gzipped tar of what git would not ignore. Links are never followed, and `note` hears of any that leave."""
    root = Path(folder).resolve()
    if not root.is_dir():
        raise BadArgument(f"{folder} is not a folder; give the one that holds the code")
    try:
        entries = sorted(itertools.islice(_walk(root), MOST_FILES + 1))
        if len(entries) > MOST_FILES:
            raise _too_large(folder, f"has more than {MOST_FILES:,} files, the most that can be sent", entries)
        if all(stat.S_ISDIR(each.status.st_mode) for each in entries):
            raise BadArgument(f"{folder} has no file that git would not ignore; check the folder and its .gitignore")
        if sum(each.size for each in entries) > MOST_UNPACKED or not (archive := _archive(root, entries, note)):
            limits = f"{_size(MOST_PACKED)} compressed, and {_size(MOST_UNPACKED)} before that"
            total = _size(sum(each.size for each in entries))
            raise _too_large(folder, f"is too large to send: it holds {total}, and the limit is {limits}", entries)
    except OSError as error:
        raise BadArgument(f"cannot read the code in {folder}: {error}; mend that, or list it in .gitignore") from None
    return archive


def _walk(root: Path) -> Iterator[_Entry]:
    top = next((each for each in (root, *root.parents) if (each / ".git").exists()), None)
    for parent in root.parents:
        if top and parent.is_relative_to(top):
            _require_readable_rules(parent)
    paths = rignore.walk(
        root,
        ignore_hidden=False,
        read_ignore_files=False,
        read_parents_ignores=bool(top),
        require_git=bool(top),  # which stops the search for parents' rules at the top of the repository
        overrides=["!.git"],
    )
    folders = []
    try:
        for path in paths:
            if stat.S_ISDIR((status := path.lstat()).st_mode):
                _require_readable_rules(path)
                folders.append(path)
            if path != root:
                yield _Entry(path.relative_to(root).as_posix(), status)
    except BadArgument:
        raise
    except ValueError:  # which does not say of which file
        odd = (ascii(str(each)) for folder in folders for each in folder.iterdir() if not each.name.isprintable())
        raise BadArgument(f"the name of {next(odd, 'a file')} is not UTF-8; rename it, or have git ignore it") from None


def _require_readable_rules(folder: Path) -> None:
    """The walk would pass over the rest of such a file, and so send what was meant to stay."""
    if (rules := folder / ".gitignore").is_file():
        try:
            rules.read_text("utf-8")
        except UnicodeDecodeError:
            raise BadArgument(f"{rules} is not UTF-8 text; save it as that") from None


def _archive(root: Path, entries: Sequence[_Entry], note: Callable[[str], None]) -> bytes | None:
    """None if the archive would be too large."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=tarfile.GNU_FORMAT, compresslevel=6) as archive:
        for entry in entries:
            path, mode, member = root / entry.name, entry.status.st_mode, tarfile.TarInfo(entry.name)
            member.mode, member.mtime = mode & 0o777, max(0, int(entry.status.st_mtime))
            content = path.read_bytes() if stat.S_ISREG(mode) else b""
            if stat.S_ISDIR(mode):
                member.type, member.mode = tarfile.DIRTYPE, member.mode | stat.S_IRWXU
            elif stat.S_ISLNK(mode):
                member.type, member.linkname = tarfile.SYMTYPE, _target(root, path, note)
            elif not stat.S_ISREG(mode):  # a socket or a pipe means nothing elsewhere
                continue
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
            if packed.tell() > MOST_PACKED:
                return None
    return packed.getvalue() if packed.tell() <= MOST_PACKED else None


def _target(root: Path, link: Path, note: Callable[[str], None]) -> str:
    """Where a link is to point in the copy, which has another path than the folder."""
    real = Path(os.path.realpath(link))
    if real.is_relative_to(root):
        return os.path.relpath(real, link.parent)
    note(f"{link.relative_to(root)} is a link that leaves the folder, so what it points to is not sent")
    return str(link.readlink())


def _too_large(folder: object, problem: str, entries: Sequence[_Entry]) -> BadArgument:
    largest = heapq.nlargest(_NAMED, (each for each in entries if each.size), key=lambda each: each.size)
    tops = [(name, len(list(same))) for name, same in itertools.groupby(each.name.split("/")[0] for each in entries)]
    crowded, count = max(tops, key=lambda each: each[1])
    facts = [f"The largest files are {', '.join(f'{each.name!r} ({_size(each.size)})' for each in largest)}."]
    facts = [*(facts if largest else ()), *([f"{count:,} files are in {crowded!r}."] if count > 1000 else ())]
    advice = "List what the job does not need in .gitignore; put data on a --volume, and libraries in the --image"
    return BadArgument(" ".join((f"the code in {folder} {problem}.", *facts, advice)))


def _size(count: int) -> str:
    unit, scale = next(
        (each for each in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)) if count >= each[1]), ("B", 1)
    )
    return f"{round(count / scale, 1):g} {unit}"
