"""Reads a trace from a file, in the format that its name gives."""

import gzip
import os
import zlib
from pathlib import Path

from pykueue.api.config import ConfigurationError
from pykueue.simulator.jobs import Trace
from pykueue.simulator.traces.rows import Rows
from pykueue.simulator.traces.swf import read_swf
from pykueue.simulator.traces.table import read_table

MAX_BYTES = 256 * 2**20


def read_jobs(
    path: str | os.PathLike[str], *, skip_bad_rows: bool = False, resource: str = "cpu", keep_unlimited: bool = False
) -> Trace:
    """The jobs in a file: the Standard Workload Format if it ends in `.swf`, else CSV. Either may add `.gz`.

    `resource` is what a processor of such a log stands for. `keep_unlimited` keeps its jobs that have no time limit.
    Raises `ConfigurationError`.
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
    read_table(text, rows)
    return rows.trace()


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ConfigurationError(path, "is not a whole gzip file; fetch it again, or drop the .gz") from None
    except OSError as error:
        raise ConfigurationError(path, f"{error.strerror}; give the path of a readable file") from None
    if len(data) > MAX_BYTES:
        raise ConfigurationError(path, f"is too large; keep it within {MAX_BYTES // 2**20} MiB, unpacked")
    return data
