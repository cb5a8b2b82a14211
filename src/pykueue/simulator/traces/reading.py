"""Reads a trace from a file, and chooses its format."""

import gzip
import os
import zlib
from pathlib import Path

from pykueue.api.config import ConfigurationError
from pykueue.simulator.jobs import Trace
from pykueue.simulator.traces import history, philly
from pykueue.simulator.traces.rows import Rows
from pykueue.simulator.traces.swf import read_swf
from pykueue.simulator.traces.table import read_table

MAX_BYTES = 256 * 2**20
MAX_EXPANSION = 50
"""How many times its size a gzip file may unpack to, once that is over `ALWAYS_UNPACKED`. Real logs reach about 10."""
ALWAYS_UNPACKED = 4 * 2**20


def read_jobs(
    path: str | os.PathLike[str],
    *,
    skip_bad_rows: bool = False,
    resource: str = "cpu",
    keep_unlimited: bool = False,
    memory_unit: str = "",
) -> Trace:
    """The jobs in a table, the output of `sacct` or `pykueue history`, a GPU trace, or a `.swf`. Any may add `.gz`.

    `resource` is what a processor of such a log stands for. `keep_unlimited` keeps its jobs that have no time limit.
    `memory_unit`, such as `Mi`, is the unit of a bare number for memory in a table. Raises `ConfigurationError`.
    """
    rows = Rows(Path(path), skip_bad=skip_bad_rows)
    name, data = rows.path.name.lower(), _content(rows.path)
    if name.removesuffix(".gz").endswith(".swf"):
        # Old logs have comments in any encoding, and nothing else in them is text.
        read_swf(data.decode("utf-8-sig", "replace"), rows, resource=resource, keep_unlimited=keep_unlimited)
        return rows.trace()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigurationError(rows.path, "is not UTF-8 text; save it as CSV UTF-8") from None
    if history.is_history(text):
        history.read_history(text, rows)
    elif philly.is_job_log(text):
        philly.read_job_log(text, rows)
    else:
        read_table(text, rows, memory_unit)
    return rows.trace()


def _content(path: Path) -> bytes:
    packed, most = path.suffix.lower() == ".gz", MAX_BYTES
    try:
        if packed and path.is_file():
            most = min(max(MAX_EXPANSION * path.stat().st_size, ALWAYS_UNPACKED), MAX_BYTES)
        with gzip.open(path) if packed else path.open("rb") as file:
            data = file.read(most + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ConfigurationError(path, "is not a whole gzip file; fetch it again, or drop the .gz") from None
    except OSError as error:
        raise ConfigurationError(path, f"{error.strerror}; give the path of a readable file") from None
    if len(data) > MAX_BYTES:
        raise ConfigurationError(path, f"is too large; keep it within {MAX_BYTES // 2**20} MiB, unpacked")
    if len(data) > most:
        raise ConfigurationError(path, f"unpacks to over {MAX_EXPANSION} times its size; if it is a trace, gunzip it")
    return data
