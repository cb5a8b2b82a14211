"""The question that a webhook is asked, and its answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pykueue.api.access import Caller
from pykueue.api.meta import Json
from pykueue.api.validation import Violation


class Review(NamedTuple):
    namespace: str
    new: Json
    old: Json | None
    author: Caller = Caller()
    field_manager: str = ""
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class Response:
    """What a webhook decides: the violations for which it refuses an object, or the object with its defaults."""

    violations: Sequence[Violation] = ()
    changed: Json | None = None
    warnings: Sequence[str] = ()
    """What kubectl is to print."""
    forbidden: str = ""
    """Why a sound object is refused for now, as by a ResourceQuota."""


Reviewer = Callable[[Review], Awaitable[Response]]
