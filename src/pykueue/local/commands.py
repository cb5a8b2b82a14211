"""What a container's command would do, judged without running it: how long it takes and how it exits.

Only `sleep` takes time and only `exit` and `false` fail. Every other command succeeds at once.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

_SHELL_FLAG = re.compile(r"-[a-z]*c[a-z]*")
_DURATION = re.compile(r"(\d+(?:\.\d*)?|\.\d+|inf|infinity)([smhd]?)", re.ASCII)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_EXIT_CODE = re.compile(r"\d{1,9}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Run:
    seconds: float  # infinite if it never ends
    exit_code: int = 0


def predict(argv: Sequence[str]) -> Run:
    seconds = 0.0
    for statement in _statements(argv):
        match statement:
            case ["sleep", *durations]:
                seconds += sum(_seconds(duration) for duration in durations)
            case ["while", "true" | ":"]:
                return Run(math.inf)
            case ["false"]:
                return Run(seconds, 1)
            case ["exit"]:
                break
            case ["exit", code] if _EXIT_CODE.fullmatch(code):
                return Run(seconds, int(code) % 256)
    return Run(seconds)


def _statements(argv: Sequence[str]) -> Iterator[list[str]]:
    """The simple commands that run if each succeeds, as words, with the program's folder dropped."""
    for statement in re.split(r"&&|[;\n]", re.sub(r"(?m)(^|\s)#.*", "", _script(argv))):
        words = [word.strip("'\"") for word in statement.partition("||")[0].split()]
        if words[:1] == ["exec"]:
            del words[0]
        if words:
            yield [basename(words[0]), *words[1:]]


def _script(argv: Sequence[str]) -> str:
    for position, word in enumerate(argv[:-1]):
        if _SHELL_FLAG.fullmatch(word):
            return argv[position + 1]
    return " ".join(argv)


def _seconds(duration: str) -> float:
    parsed = _DURATION.fullmatch(duration)
    return float(parsed[1]) * _SECONDS[parsed[2]] if parsed else 0
