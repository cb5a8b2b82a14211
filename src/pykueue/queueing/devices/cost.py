"""An upper estimate of the work that a CEL expression is for one device, from its text alone.

Evaluation cannot be interrupted, and any user can write a selector. The runtime limits nesting and iterations, but not
the size of values. Those outgrow the text only through a variable that is used more than once, a macro that builds a
value for each element, or one of the functions whose results are limited here.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

MAX_LENGTH = 10 * 1024  # as in Kubernetes
MAX_RESULT = 1024
"""The characters in a result of `replace`, `join` or `format`."""
MAX_RANGE = 256
"""The elements in a result of `lists.range`."""
_MAX_ITERATIONS = 10_000  # where the runtime gives up
_MAX_ENTRIES = 32  # of a device's attributes and capacities
_MAX_VALUE = 64  # characters of an attribute

_STRING = r"""[bB]?(?:[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")|{})""".format(
    "|".join(rf"{quote}(?:\\.|[^\\])*?{quote}" for quote in ("'''", '"""', "'", '"'))
)
_TOKEN = re.compile(rf"//[^\n]*|({_STRING}|\w+|\S)", re.DOTALL)
_LOOPS = ("all", "exists", "exists_one", "existsOne", "filter")
_BUILDERS = ("map", "sortBy", "transformList", "transformMap", "transformMapEntry")
_BINDERS = (*_LOOPS, *_BUILDERS, "bind", "optMap", "optFlatMap")
_PAIRWISE = ("sets", "distinct")
_SPLITTERS = ("split", "findAll")
_GROWTH = {"replace": MAX_RESULT, "join": MAX_RESULT, "format": MAX_RESULT, "range": MAX_RANGE}
_ESCAPERS = ("quote", "getEscapedPath")


class SelectorError(Exception):
    """A selector cannot be evaluated. The message says why."""


def tokens_of(expression: str) -> list[re.Match[str]]:
    """The names, literals and signs of an expression, without its comments."""
    return [token for token in _TOKEN.finditer(expression) if token[1]]


def cost_of(expression: str) -> int:
    """The cost of an expression, in characters of plain CEL. Raises `SelectorError` if there is no bound."""
    if len(expression) > MAX_LENGTH:
        raise SelectorError(f"it is longer than {MAX_LENGTH} characters")
    tokens = [token[0] for token in tokens_of(expression)]
    mentions = Counter(tokens)
    calls = Counter(name for name, following in pairwise(tokens) if following == "(")
    length = len(expression) + sum(calls[name] * size for name, size in _GROWTH.items())
    copies = math.prod(max(1, mentions[variable] - 1) for variable in _variables(tokens))
    copies <<= 2 * sum(calls[name] for name in _ESCAPERS)  # at worst, escapes treble a string
    splits = sum(calls[name] for name in _SPLITTERS)
    width = copies * (_MAX_ENTRIES + (length + _MAX_VALUE if splits else mentions[","] + calls["range"] * MAX_RANGE))
    built: int = width ** sum(calls[name] for name in _BUILDERS)
    loops: int = min(width ** min(sum(calls[name] for name in _LOOPS), 3), _MAX_ITERATIONS)
    pairs = width * built if any(mentions[name] for name in _PAIRWISE) else 1
    return length * copies * built * loops * pairs


def _variables(tokens: list[str]) -> Iterator[str]:
    for index, name in enumerate(tokens):
        if name in _BINDERS and tokens[index + 1 : index + 2] == ["("]:
            first = "".join(tokens[index + 2 : index + 3])
            if not first.isidentifier():
                raise SelectorError("the variable of a macro must be a plain name")
            yield first
            rest = (token for token in islice(tokens, index + 4, None) if token not in ("(", ")", "."))
            second, following = next(rest, ""), next(rest, "")
            if name != "bind" and second.isidentifier() and following == ",":
                yield second
