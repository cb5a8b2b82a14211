"""Kubernetes' search by regular expression, and the functions on strings whose results need a bound."""

import re
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from pykueue.queueing.devices.cost import MAX_RESULT
from pykueue.queueing.devices.library.function import Function

_CLAUSE = re.compile(r"%(?:\.([0-9]{1,2}))?(.?)", re.DOTALL)
_MARK = "\uffff"  # a noncharacter
# The runtime's RE2 takes linear time on a user's pattern. Python's `re` would not.
_MARK_MATCHES = cel.NewEnv(
    config=cel.NewEnvConfigFromYaml("extensions: [{name: optional}, {name: regex}]"),
    variables=dict.fromkeys(("text", "pattern", "marked"), cel.Type.STRING),
).compile("regex.replace(text, pattern, marked)")


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    if _MARK in text:
        raise ValueError("the text has the noncharacter U+FFFF")
    result = _MARK_MATCHES.eval(data={"text": text, "pattern": pattern, "marked": rf"{_MARK}\0{_MARK}"})
    if result.type() != cel.Type.STRING:
        raise ValueError(f"{pattern!r} is not a regular expression")
    found: list[str] = result.value().split(_MARK)[1::2]
    return found if limit < 0 else found[:limit]


def _require_short(length: int) -> None:
    if length > MAX_RESULT:
        raise ValueError(f"replace(), join() and format() give at most {MAX_RESULT} characters")


def _replace(text: str, old: str, new: str, limit: int = -1) -> str:
    times = text.count(old) if limit < 0 else min(text.count(old), limit)
    _require_short(len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, times)


def _join(items: list[str], separator: str = "") -> str:
    _require_short(sum(map(len, items)) + len(separator) * (len(items) - 1))
    return separator.join(items)


def _format(template: str, arguments: list[Any]) -> str:
    unused = iter(arguments)

    def fill(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        if (value := next(unused, unused)) is unused:
            raise ValueError("format() has more clauses than arguments")
        return _formatted(value, clause[2], clause[1] or "6")

    result = _CLAUSE.sub(fill, template)
    _require_short(len(result))
    return result


def _formatted(value: Any, verb: str, precision: str) -> str:
    if verb == "s":
        return _text(value)
    if verb in ("x", "X") and isinstance(value, str | bytearray):
        digits = (value.encode() if isinstance(value, str) else value).hex()
        return digits.upper() if verb == "X" else digits
    if verb in ("d", "b", "o", "x", "X") and isinstance(value, int):
        return format(int(value), verb)
    if verb in ("f", "e") and isinstance(value, int | float):
        return format(value, f".{precision}{verb}")
    raise ValueError(f"format() cannot apply %{verb} to this value")


def _text(value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, str | int | float):
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    raise ValueError("format() applies %s only to strings, numbers, booleans and null")


FUNCTIONS = (
    Function("find", (str, str), str, lambda text, pattern: "".join(_find_all(text, pattern, 1))),
    Function("findAll", (str, str), list, _find_all),
    Function("findAll", (str, str, int), list, _find_all),
    Function("replace", (str, str, str), str, _replace, replaces=True),
    Function("replace", (str, str, str, int), str, _replace, replaces=True),
    Function("join", (list,), str, _join, replaces=True),
    Function("join", (list, str), str, _join, replaces=True),
    Function("format", (str, list), str, _format, replaces=True),
)
