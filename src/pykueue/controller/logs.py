"""Logs as one JSON object a line, on standard error."""

from __future__ import annotations

import logging

from aiohttp.http import HttpProcessingError
from pythonjsonlogger.msgspec import MsgspecFormatter


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(MsgspecFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("pykueue").setLevel(level.upper())
    # It reports each piece of junk that is sent to a port, with a traceback.
    logging.getLogger("aiohttp.server").addFilter(lambda record: not _is_about_junk(record))


def _is_about_junk(record: logging.LogRecord) -> bool:
    return isinstance(record.exc_info, tuple) and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError)
