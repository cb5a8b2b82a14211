"""A field that fails validation, and helpers that quote a user's text in the message."""

import re
from dataclasses import dataclass

_PLAIN_KEY = re.compile(r"[-\w./]{1,100}", re.ASCII)
_SHOWN_CHARACTERS = 100


@dataclass(frozen=True, slots=True)
class Violation:
    path: str
    message: str  # what is wrong; the fix

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


def quoted(text: str) -> str:
    """A user's text, escaped and cut short, so that it cannot take over the message it appears in."""
    return repr(text[:_SHOWN_CHARACTERS]) + ("..." if len(text) > _SHOWN_CHARACTERS else "")


def shown(key: str) -> str:
    """A user's map key as part of a path: quoted only if it is unusual."""
    return key if _PLAIN_KEY.fullmatch(key) else quoted(key)
