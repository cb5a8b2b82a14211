"""Finding fields in JSON of any shape. A path is dotted, and `[]` after a name stands for each item of a list."""

from collections.abc import Iterator
from typing import Any

from pykueue.api.meta import Json


def mappings(value: Any, path: str, place: str = "") -> Iterator[tuple[str, Json]]:
    """Each mapping at `path`, with its place, in which a list's item goes by its name: `spec.podSets[main].`"""
    if not isinstance(value, dict):
        return
    if not path:
        yield place, value
        return
    step, _, rest = path.partition(".")
    name = step.removesuffix("[]")
    inner = value.get(name)
    if name == step:
        yield from mappings(inner, rest, f"{place}{name}.")
    elif isinstance(inner, list):
        for item in inner:
            if isinstance(item, dict):
                yield from mappings(item, rest, f"{place}{name}[{item.get('name', 'main')}].")


def fields(value: Any, path: str) -> Iterator[tuple[str, Json, str]]:
    """Each place where the field at `path` is or could be, with the mapping for it and its name in there."""
    parent, _, name = path.rpartition(".")
    for place, holder in mappings(value, parent):
        yield place + name, holder, name
