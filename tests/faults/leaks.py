"""Finds what the controller still remembers of objects that are gone, by walking all that it can reach."""

from collections import deque
from functools import partial
from types import FunctionType, MethodType

from pykueue.controller.endings import DeletedJob

_COLLECTIONS = (list, tuple, set, frozenset, deque)
_PLAIN = (int, float, bool, type(None), DeletedJob)  # the last is remembered on purpose, up to a limit


def find_mention(root, pattern):
    """The way from `root` to a string that matches, or None. Every reconciler subscribes to a cache, so start there."""
    seen, pending = {id(root)}, deque([(root, "caches")])
    while pending:
        value, way = pending.popleft()
        for name, member in _members(value):
            if isinstance(member, str):
                if pattern.search(member):
                    return f"{member!r} in {way}{name}"
            elif type(member) not in _PLAIN and id(member) not in seen:
                seen.add(id(member))
                pending.append((member, way + name))
    return None


def _members(value):
    if isinstance(value, dict):
        return [("", each) for each in (*value, *value.values())]
    if isinstance(value, _COLLECTIONS):
        return [("", each) for each in value]
    if isinstance(value, MethodType):
        return [("", value.__self__)]
    if isinstance(value, FunctionType):
        return [("", cell.cell_contents) for cell in value.__closure__ or ()]
    if isinstance(value, partial):
        return [("", value.func), ("", value.args)]
    if type(value).__module__.startswith("pykueue."):
        names = getattr(value, "__dict__", None) or getattr(value, "__slots__", ())
        return [(f".{name}", getattr(value, name, None)) for name in names]
    return ()
