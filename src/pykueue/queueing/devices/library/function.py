"""The declaration of a CEL function that is written in Python."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Function(NamedTuple):
    """One overload. As a result, `object` stands for any type."""

    name: str
    parameters: tuple[type, ...]
    result: type
    call: Callable[..., Any]
    is_member: bool = True
    replaces: bool = False
    """The runtime has a function of this name, which cannot be extended, so calls are redirected to this one."""


def succeeds(convert: Callable[..., object]) -> Callable[..., bool]:
    """A function that tells whether `convert` accepts its arguments."""

    def test(*arguments: object) -> bool:
        try:
            convert(*arguments)
        except ValueError:
            return False
        return True

    return test
