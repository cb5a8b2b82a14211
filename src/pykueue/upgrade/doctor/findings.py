"""What the doctor has to say."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pykueue.api.meta import Json, Untyped

Level = Literal["ok", "note", "warning", "problem"]
_NAMED = 3


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    topic: str
    message: str
    fix: str = ""


def key(obj: Json) -> str:
    return Untyped.of(obj).metadata.key


def some(objects: Sequence[Json]) -> str:
    """The first few of one kind, by name: `Workload a/x, a/y, b/x and 4 more`."""
    more = f" and {len(objects) - _NAMED} more" if len(objects) > _NAMED else ""
    return f"{objects[0]['kind']} {', '.join(map(key, objects[:_NAMED]))}{more}"


def condition(obj: Json, type: str) -> Json:
    """The object's condition of that type, or an empty one."""
    return next((each for each in obj.get("status", {}).get("conditions") or () if each["type"] == type), {})
