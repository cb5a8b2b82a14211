"""Reading numbers and switches from labels and annotations, as Kubernetes' Go programs do."""

from __future__ import annotations

import re

from pykueue.jobs.job import JobError

_INTEGER = re.compile(r"\+?[0-9]{1,18}")
_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False)


def positive_integer(key: str, text: str) -> int:
    if not _INTEGER.fullmatch(text) or not 0 < int(text) < 2**31:
        raise JobError(f"{text[:64]!r} is not valid; write a whole number from 1 to {2**31 - 1}", field=key)
    return int(text)


def boolean(key: str, text: str) -> bool:
    if text not in _BOOLEANS:
        raise JobError(f'{text[:64]!r} is not a switch; write "true" or "false"', field=key)
    return _BOOLEANS[text]
