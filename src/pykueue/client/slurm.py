"""A Slurm batch script as the options of a job. Pure."""

import math
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar, cast

from pykueue.api import quantity
from pykueue.client.manifests import checked_quantity
from pykueue.client.objects import BadArgument
from pykueue.client.options import JobOptions
from pykueue.client.variables import GPU

T = TypeVar("T")

MOST_BYTES = 100 * 2**10
"""The script is one argument of its interpreter, and Linux allows 128 KiB for that."""

_SHORT = {
    "A": "account",
    "C": "constraint",
    "D": "chdir",
    "G": "gpus",
    "J": "job-name",
    "N": "nodes",
    "a": "array",
    "c": "cpus-per-task",
    "d": "dependency",
    "e": "error",
    "n": "ntasks",
    "o": "output",
    "p": "partition",
    "q": "qos",
    "t": "time",
}
_GPUS = ("gres", "gpus", "gpus-per-node", "gpus-per-task")
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
_READ = (
    *("job-name", "partition", "time", "nodes", "ntasks", "ntasks-per-node", "cpus-per-task", "cpus-per-gpu"),
    *("array", "dependency", "export", "container-image", *_GPUS, *_MEMORY),
)
_INSTEAD = {
    "account": "the queue is what is charged",
    "chdir": "use --workdir",
    "constraint": "use --flavor",
    "error": "read it with `pykueue logs`",
    "output": "read it with `pykueue logs`",
    "qos": "use --priority-class",
    "signal": "a job gets SIGTERM when it must stop",
}
_AFTER = {"afterok": "after", "afterany": "after_any", "afternotok": "after_failure"}
_STRICTER = {"after": "afterany", "afterburstbuffer": "afterany", "aftercorr": "afterok"}
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")

_COMMANDS = " ".join(re.sub("(?m)^#.*", "", files(__package__).joinpath("slurm.sh").read_text()).split())
"""These go on the script's first line, so that the numbers of its lines stay."""


@dataclass(frozen=True, slots=True)
class Script:
    """What a batch script asks for."""

    options: JobOptions
    title: str
    """Its --job-name, or else the file's name. Unlike a Job's name, this may be any text, and need not be unique."""
    tasks: int
    """How many processes `srun` starts in each pod."""
    notes: tuple[str, ...]
    """One for each thing that cannot be honoured, with its line."""


class _Directive(NamedTuple):
    line: int
    text: str
    value: str


def parse_script(text: str, name: str, given: JobOptions) -> Script:
    """`given` are the options that outrank the script's lines. Their `command` is the script's arguments."""
    if len(text.encode()) > MOST_BYTES:
        raise BadArgument(f"{name} is over {MOST_BYTES // 1024} KiB; move most of it to a file that --code sends")
    if "\0" in text:
        raise BadArgument(f"{name} is not UTF-8 text; save it as that")
    text = re.sub("\r+\n?", "\n", text.removeprefix("\ufeff"))
    if not text.strip():
        raise BadArgument(f"{name} is empty; put the job's commands in it")
    directives = _Directives(name, text)
    options, tasks = directives.size(given)
    options |= directives.rest()
    options["env"] |= directives.exported()
    options["command"] = [*_interpreter(name, text), *given.get("command", ())]
    title = directives.read("job-name", str) or posixpath.basename(name)
    notes = tuple(f"{name}:{line}: {note}" for line, note in sorted(directives.notes))
    return Script(cast(JobOptions, options), title, tasks, notes)


def _interpreter(name: str, text: str) -> list[str]:
    """The command that runs the script, up to its arguments."""
    first = text.lstrip().partition("\n")[0]
    words = (first[2:].split() if first.startswith("#!") else []) or ["/bin/sh"]
    programs = [posixpath.basename(word) for word in words]
    if any(program in _SHELLS for program in programs):
        shims = f"{_COMMANDS} " if re.search(r"\b(srun|scontrol)\b", text) else ""
        return [*(word for word in words if word not in ("-", "--")), "-c", shims + text, posixpath.basename(name)]
    if any(re.fullmatch(r"python[0-9.]*", program) for program in programs):
        return [*words, "-c", text]
    raise BadArgument(f"{name}:1: {first} is neither a Bourne shell nor Python; call the script from one that is")


class _Directives:
    """The options in a script's #SBATCH lines, of which the last counts. Owns the notes on what is not honoured."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._found: dict[str, _Directive] = {}
        self.notes: list[tuple[int, str]] = []
        has_begun = False
        for number, line in enumerate(text.split("\n"), 1):
            if not re.match(r"\s*#SBATCH", line):
                if re.match(r"\s*module\s+(load|add)\b", line):
                    self.notes.append((number, f"{line.strip()} may fail: programs come from the --image"))
                has_begun = has_begun or bool(line.strip() and not line.lstrip().startswith("#"))
            elif has_begun or not line.startswith("#"):
                why = "it comes after the first command" if has_begun else "it is indented"
                self.notes.append((number, f"ignored {line.strip()}, as Slurm does: {why}"))
            else:
                self._take(number, line.removeprefix("#SBATCH"))

    def _take(self, line: int, text: str) -> None:
        try:
            for option, directive in _split(line, shlex.split(text, comments=True)):
                if option in _READ:
                    self._found[option] = directive
                elif option != "requeue":  # a preempted job always is
                    advice = _INSTEAD.get(option, "pykueue has nothing like it")
                    self.notes.append((line, f"ignored {directive.text}: {advice}"))
        except ValueError as error:
            raise BadArgument(f"{self._name}:{line}: cannot read #SBATCH{text}: {error}") from None

    def read(self, option: str, parse: Callable[[str], T]) -> T | None:
        if (directive := self._found.get(option)) is None:
            return None
        try:
            if not directive.value:
                raise ValueError("give it a value")
            return parse(directive.value)
        except ValueError as error:
            raise BadArgument(f"{self._name}:{directive.line}: {directive.text}: {error}") from None

    def _note(self, option: str, problem: str) -> None:
        self.notes.append((self._found[option].line, f"{self._found[option].text}: {problem}"))

    def size(self, given: JobOptions) -> tuple[dict[str, Any], int]:
        """The options for the pods and what each requests, and the number of tasks in each."""
        tasks, per_node = self.read("ntasks", _count), self.read("ntasks-per-node", _count)
        nodes = self.read("nodes", self._nodes) or (math.ceil(tasks / per_node) if tasks and per_node else None)
        pods = given.get("pods") or nodes or 1
        each = math.ceil(tasks / pods) if tasks else per_node or 1

        def unless_given(resource: str, amount: int) -> int:
            text = checked_quantity(given.get("requests", {}).get(resource, amount), resource)
            return math.ceil(quantity.parse(text))

        gpus = unless_given(GPU, self._gpus(pods, each))
        cpus = (self.read("cpus-per-task", _count) or 0) * each or (self.read("cpus-per-gpu", _count) or 0) * gpus
        cpus = unless_given("cpu", cpus or (each if tasks or per_node else 0))
        requests = {"cpu": cpus, "memory": self._memory(cpus or 1, gpus), GPU: gpus}
        env = {"SLURM_NTASKS": str(tasks)} if tasks and tasks != each * pods else {}
        if per_cpu := self.read("mem-per-cpu", _kibibytes):
            env["SLURM_MEM_PER_CPU"] = str(math.ceil(per_cpu / 1024))
        options = {"requests": {name: amount for name, amount in requests.items() if amount}, "env": env}
        if pods > 1:
            self.notes.append((1, f"the script runs in each of the {pods} pods, where Slurm runs it in the first"))
        return options | ({"pods": nodes} if nodes else {}), each

    def _nodes(self, text: str) -> int:
        least, *others = (_count(each) for each in re.split("[-,:]", text))
        if any(each != least for each in others):
            self._note("nodes", f"a job has one size, so it gets {least}")
        return least

    def _gpus(self, pods: int, tasks: int) -> int:
        """The GPUs of each pod."""
        counts = {option: self.read(option, self._gpu_reader(option)) or 0 for option in _GPUS}
        if counts["gpus"] % pods:
            self._note("gpus", f"pods are all alike, so each of the {pods} gets {math.ceil(counts['gpus'] / pods)}")
        per_task, in_all = counts["gpus-per-task"] * tasks, math.ceil(counts["gpus"] / pods)
        return max(counts["gres"], counts["gpus-per-node"], per_task, in_all)

    def _gpu_reader(self, option: str) -> Callable[[str], int]:
        def count(text: str) -> int:
            total = 0
            for item in text.split(",") if text.lower() != "none" else ():
                parts = re.sub("^gres[/:]", "", item).split(":")
                if option == "gres" and parts.pop(0).lower() != "gpu":
                    self._note(option, f"ignored {item}: use -r NAME=QUANTITY")
                    continue
                if len(parts) > 2 or "" in parts:
                    raise ValueError("write a count, or a type and a count, such as a100:2")
                counted = bool(parts) and (option != "gres" or len(parts) == 2 or not re.search("[A-Za-z]", parts[0]))
                total += _count(parts.pop(), least=0) if counted else 1
                if parts:
                    self._note(option, f"ignored the type {parts[0]}: choose one with --flavor")
            return total

        return count

    def _memory(self, cpus: int, gpus: int) -> str:
        options = [each for each in _MEMORY if each in self._found]
        if len(options) > 1:
            first, second, *_ = (self._found[each] for each in options)
            raise BadArgument(f"{self._name}:{second.line}: {second.text} does not go with {first.text}; keep one")
        for option in options:
            amount = (self.read(option, _kibibytes) or 0) * dict(zip(_MEMORY, (1, cpus, gpus), strict=True))[option]
            if amount:
                power = max(power for power in range(4) if amount % 1024**power == 0)
                return f"{amount // 1024**power}{'KMGT'[power]}i"
            self._note(option, "ignored, as it comes to no amount: give one for each node")
        return ""

    def rest(self) -> dict[str, Any]:
        """The options that have nothing to do with the job's size."""
        found = {
            "queue": self.read("partition", self._partition),
            "time_limit": self.read("time", _seconds),
            "array": self.read("array", str),
            "image": self.read("container-image", lambda text: text.removeprefix("docker://").replace("#", "/")),
            **(self.read("dependency", self._dependencies) or {}),
        }
        return {name: value for name, value in found.items() if value}

    def exported(self) -> dict[str, str]:
        items = [each.partition("=") for each in (self.read("export", str) or "NONE").split(",")]
        if any(not equals and name.upper() not in ("NONE", "NIL") for name, equals, _ in items):
            self._note("export", "no variable of this shell is sent: give each as NAME=VALUE, or with -e")
        return {name: value for name, equals, value in items if name and equals}

    def _partition(self, text: str) -> str:
        first, *others = text.split(",")
        if others:
            self._note("partition", f"a job waits in one queue, so it goes to {first}")
        return first

    def _dependencies(self, text: str) -> dict[str, list[str]]:
        """Where Slurm's condition has no match, the job waits for one that is met no sooner."""
        found: dict[str, list[str]] = {}
        if "?" in text:
            self._note("dependency", "it waits for all of them, not for any one")
        for item in re.split("[,?]", text):
            if item == "singleton":
                self._note("dependency", "ignored singleton: name the earlier job with afterany")
                continue
            kind, *jobs = item.split(":") if ":" in item else ("afterany", item)
            if kind in _STRICTER:
                self._note("dependency", f"{kind} is taken as {_STRICTER[kind]}")
            if (kind := _STRICTER.get(kind, kind)) not in _AFTER or not all(jobs) or item in (*_AFTER, *_STRICTER):
                raise ValueError("write afterok, afterany or afternotok, a colon and a job's name")
            if "+" in item:
                self._note("dependency", "ignored the delay")
            found.setdefault(_AFTER[kind], []).extend(job.partition("+")[0] for job in jobs)
        return found


def _split(line: int, words: list[str]) -> Iterator[tuple[str, _Directive]]:
    """The options among a line's words, each by its full long name."""
    while words:
        typed = word = words.pop(0)
        if word.startswith("--") and len(word) > 2:
            option, attached, value = word[2:].partition("=")
            completions = [each for each in (*_READ, *_INSTEAD) if each.startswith(option)]
            option = completions[0] if len(completions) == 1 else option
        elif re.match("-[A-Za-z]", word):
            option, attached, value = _SHORT.get(word[1], word[1]), word[2:], word[2:].removeprefix("=")
        elif word in ("hetjob", "packjob", ":"):
            raise ValueError("the pods of a job are all alike; submit a JobSet with -f instead")
        else:
            raise ValueError(f"{word!r} is not an option; write --NAME=VALUE, and quote a value that has spaces")
        if not attached and words and not re.match("--|-[A-Za-z]", words[0]):
            value = words.pop(0)
            typed += f" {value}"
        yield {"tasks-per-node": "ntasks-per-node"}.get(option, option), _Directive(line, typed, value)


def _count(text: str, least: int = 1) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < least:
        raise ValueError(f"write a whole number, {least} or more")
    return int(text)


def _seconds(text: str) -> int:
    """0 is no limit."""
    if text.upper() in ("INFINITE", "UNLIMITED", "-1"):
        return 0
    if not (found := re.fullmatch("(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", text)):
        raise ValueError("write MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]")
    parts = [int(each) for each in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def _kibibytes(text: str) -> int:
    if not (found := re.fullmatch("([0-9]{1,15})(?:([KMGT])(?:I?B)?)?", text.upper())):
        raise ValueError("write a whole number of megabytes, or one with K, M, G or T, such as 16G")
    return int(found[1]) << 10 * "KMGT".index(found[2] or "M")
