"""JSON merge patches (RFC 7386)."""

from pykueue.api.meta import Json


def merge_patch(old: Json, new: Json) -> Json:
    """The smallest patch that turns `old` into `new`. As in the format itself, a null member counts as absent."""
    patch: Json = {name: None for name, value in old.items() if value is not None and new.get(name) is None}
    for name, value in new.items():
        before = old.get(name)
        if isinstance(before, dict) and isinstance(value, dict):
            if inner := merge_patch(before, value):
                patch[name] = inner
        elif value is not None and not _same(before, value):
            patch[name] = value
    return patch


def _same(left: object, right: object) -> bool:
    """Equality as JSON has it: `true` is not `1`, and a tuple is an array."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(value, right[name]) for name, value in left.items())
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_same, left, right))
    return left == right and isinstance(left, bool) == isinstance(right, bool)
