"""A project's defaults for `pykueue submit`, from its file pykueue.toml."""

import os
import stat
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec

from pykueue.api.clock import parse_duration
from pykueue.client.batch import blank_job, with_options
from pykueue.client.objects import BadArgument
from pykueue.client.options import JobOptions
from pykueue.client.variables import GPU

FILE = "pykueue.toml"

_Amount = str | int | float


class _Defaults(msgspec.Struct, rename="kebab", omit_defaults=True):
    """The keys of the file, which are the long flags of `pykueue submit`."""

    image: str | None = None
    command: list[str] | None = None
    code: str | None = None
    queue: str | None = None
    cpu: _Amount | None = None
    memory: str | None = None
    gpu: str | int | None = None
    requests: dict[str, _Amount] = msgspec.field(default={}, name="request")
    pods: Annotated[int, msgspec.Meta(ge=1)] | None = None
    time_limit: str | None = None
    priority_class: str | None = None
    flavor: str | None = None
    retries: Annotated[int, msgspec.Meta(ge=0)] | None = None
    env: dict[str, str | int] = {}
    labels: dict[str, str] = msgspec.field(default={}, name="label")
    volumes: list[str] | str = msgspec.field(default=[], name="volume")
    secrets: list[str] | str = msgspec.field(default=[], name="secret")
    workdir: str | None = None
    shm: str | None = None


def project_defaults(folder: str | os.PathLike[str] = ".") -> JobOptions:
    """The options in the pykueue.toml of a folder, or of the nearest one above it. Empty if there is none."""
    return read_defaults(path) if (path := find_defaults(folder)) else {}


def find_defaults(folder: str | os.PathLike[str]) -> Path | None:
    """The search ends at the top of a repository, and before a folder such as /tmp, in which anybody can put a file."""
    start = Path(folder).resolve()
    for each in (start, *start.parents) if start.is_dir() else ():
        if each != start and each.stat().st_mode & stat.S_ISVTX:
            break
        if (each / FILE).is_file():
            return each / FILE
        if (each / ".git").exists():
            break
    return None


def read_defaults(path: Path) -> JobOptions:
    import tomllib

    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        known = msgspec.structs.fields(_Defaults)
        if unknown := document.keys() - {each.encode_name for each in known}:
            raise BadArgument(f"{min(unknown)!r} is not a key; write one of {', '.join(f.encode_name for f in known)}")
        defaults = msgspec.structs.asdict(msgspec.convert(document, _Defaults))
        options = _options({name: value for name, value in defaults.items() if value or value == 0}, path.parent)
        with_options(blank_job(""), options, config_map="any")  # so that a mistake is reported as the file's
    except UnicodeDecodeError:
        raise BadArgument(f"{path} is not UTF-8 text; save it as that") from None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise BadArgument(f"{path}: {str(error).replace('`$.', '`')}") from None
    return options


def _options(given: dict[str, Any], project: Path) -> JobOptions:
    for key, resource in (("cpu", "cpu"), ("memory", "memory"), ("gpu", GPU)):
        if key in given:
            given.setdefault("requests", {})[resource] = given.pop(key)
    for key in ("volumes", "secrets"):
        if isinstance(given.get(key), str):
            given[key] = [given[key]]
    if "env" in given:
        given["env"] = {name: str(value) for name, value in given["env"].items()}
    if (text := given.get("time_limit")) is not None:
        if (seconds := parse_duration(text)) is None:
            raise BadArgument(f"time-limit: {text!r} is not a length of time such as 90s, 15m or 1h30m")
        given["time_limit"] = seconds
    if "code" in given:
        given["code"] = (project / given["code"]).resolve()
        if not given["code"].is_relative_to(project):  # or a file that came with a download could send any folder
            raise BadArgument("code: is outside the project; name a folder in it, or use --code")
    return cast(JobOptions, given)
