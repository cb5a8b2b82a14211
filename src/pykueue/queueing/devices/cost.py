"""An upper estimate of the work that a CEL expression is for one device, from its text alone.

Evaluation cannot be interrupted, and any user can write a selector. The runtime limits nesting and iterations, but not
the size of values. Those outgrow the text only through a variable that is used more than once, or through one of the
functions that are refused here.
"""

import math
import re
from collections import Counter

STRING = r"""[bB]?(?:[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")|{})""".format(
    "|".join(rf"{quote}(?:\\.|[^\\])*?{quote}" for quote in ("'''", '"""', "'", '"'))
)
COMMENT = r"//[^\n]*"

MAX_LENGTH = 10 * 1024  # as in Kubernetes
_MAX_ITERATIONS = 10_000  # where the runtime gives up
_MAX_ENTRIES = 32  # of a device's attributes and capacities

_TOKEN = re.compile(rf"{COMMENT}|({STRING}|\w+|\S)", re.DOTALL)
_LOOPS = ("all", "exists", "exists_one", "filter")
_BINDERS = (*_LOOPS, "bind", "optMap", "optFlatMap")
_MULTIPLIERS = ("map", "replace", "join", "format")


class SelectorError(Exception):
    """A selector cannot be evaluated. The message says why."""


def cost_of(expression: str) -> int:
    """The cost of an expression, in characters of plain CEL. Raises `SelectorError` if there is no bound."""
    if len(expression) > MAX_LENGTH:
        raise SelectorError(f"it is longer than {MAX_LENGTH} characters")
    tokens = [token for token in _TOKEN.findall(expression) if token]
    calls = [
        (name, first) for name, opening, first in zip(tokens, tokens[1:], tokens[2:], strict=False) if opening == "("
    ]
    for name, _ in calls:
        if name in _MULTIPLIERS:
            raise SelectorError(f"{name}() is not supported, since its cost has no bound")
    mentions = Counter(tokens)
    copies = math.prod(max(1, mentions[variable] - 1) for variable in _variables(calls))
    width = _MAX_ENTRIES + (len(expression) if mentions["split"] else mentions[","])
    loops = sum(name in _LOOPS for name, _ in calls)
    return len(expression) * copies * min((width * copies) ** min(loops, 3), _MAX_ITERATIONS)


def _variables(calls: list[tuple[str, str]]) -> list[str]:
    variables = [first for name, first in calls if name in _BINDERS]
    if not all(variable.isidentifier() for variable in variables):
        raise SelectorError("the variable of a macro must be a plain name")
    return variables
