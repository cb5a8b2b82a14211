"""Evaluates the CEL rules of our own CRDs, so that the simulator needs no CEL runtime, which some platforms lack.

It knows only the part of CEL that those rules use, which Python's parser reads once three operators are respelled.
It is not for expressions that users write. A test compares it with the runtime on every rule.
"""

import ast
import operator
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

from pykueue.api.meta import Json
from pykueue.api.schedule import ScheduleError, zone_named

_RESPELLED = {"&&": " and ", "||": " or ", "!": "~", ".?": "."}  # Python's `not` binds less tightly than `!`
_TOKEN = re.compile(r"'[^']*'|!=|&&|\|\||!|\.\?")
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
}
_MACROS: dict[str, Callable[[Any], bool]] = {"all": all, "exists": any, "exists_one": lambda each: sum(each) == 1}


def holds(rule: str, value: Any) -> bool:
    """Whether `value`, as `self`, passes the rule. As in CEL, reading an absent field fails it."""
    try:
        return _value(_parsed(rule), {"self": value}) is True
    except LookupError:
        return False


@cache
def _parsed(rule: str) -> ast.expr:
    return ast.parse(_TOKEN.sub(lambda token: _RESPELLED.get(token[0], token[0]), rule), mode="eval").body


def _value(node: ast.expr, names: Json) -> Any:
    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name):
            return ({"true": True, "false": False} | names)[name]
        case ast.List(items):
            return [_value(item, names) for item in items]
        case ast.Attribute(parent, field):
            return _value(parent, names)[field]
        case ast.Subscript(parent, index):
            return _value(parent, names)[_value(index, names)]
        case ast.UnaryOp(ast.Invert(), operand):
            return not _value(operand, names)
        case ast.BinOp(left, ast.Sub(), right):
            return _value(left, names) - _value(right, names)
        case ast.BoolOp(op, operands):
            return (all if isinstance(op, ast.And) else any)(_value(each, names) for each in operands)
        case ast.Compare(left, [op], [right]):
            return _COMPARISONS[type(op)](_value(left, names), _value(right, names))
    return _call(node, names)


def _call(node: ast.expr, names: Json) -> Any:
    match node:
        case ast.Call(ast.Name("has"), [ast.Attribute(parent, field)]):
            return field in _value(parent, names)
        case ast.Call(ast.Name("size"), [sized]):
            return len(_value(sized, names))
        case ast.Call(ast.Name("timestamp"), [time]):
            return datetime.fromisoformat(_value(time, names))
        case ast.Call(ast.Attribute(time, "getHours"), [zone]):
            try:
                return _value(time, names).astimezone(zone_named(_value(zone, names))).hour
            except ScheduleError as error:
                raise LookupError from error
        case ast.Call(ast.Attribute(optional, "orValue"), [default]):
            try:
                return _value(optional, names)
            except KeyError:
                return _value(default, names)
        case ast.Call(ast.Attribute(items, macro), [ast.Name(name), test]) if macro in _MACROS:
            return _MACROS[macro](_value(test, names | {name: item}) for item in _value(items, names))
    raise NotImplementedError(f"a rule uses {ast.unparse(node)}, which {__name__} must be taught")
