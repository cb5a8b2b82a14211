"""The life of a simulated pod: how long its command would run, how it exits, and what a kubelet would report. Pure.

Only `sleep` takes time and only `exit` and `false` fail. Every other command succeeds at once.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

from pykueue.api.meta import Json

_SHELL_FLAG = re.compile(r"-[a-z]*c[a-z]*")
_DURATION = re.compile(r"(\d+(?:\.\d*)?|\.\d+|inf|infinity)([smhd]?)", re.ASCII)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_EXIT_CODE = re.compile(r"\d{1,9}", re.ASCII)
_TERMINATED_BY_SIGTERM = 143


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


def has_ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def lifetime(pod: Json) -> float:
    """Seconds until its last container ends. Init containers take no time."""
    if pod["spec"]["restartPolicy"] == "Always":
        return math.inf
    return max(_run(container).seconds for container in pod["spec"]["containers"])


def running(pod: Json, now: str) -> Json:
    state = {"running": {"startedAt": now}}
    done = {"terminated": _termination(0, now, now)}
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": _conditions(
            pod, ("Initialized", "ContainersReady", "Ready"), status="True", lastTransitionTime=now
        ),
        "initContainerStatuses": [
            _container_status(container, done, ready=True) for container in pod["spec"].get("initContainers", [])
        ],
        "containerStatuses": [
            _container_status(container, state, ready=True) for container in pod["spec"]["containers"]
        ],
    }


def resized(pod: Json) -> Json | None:
    """The status of a running pod whose containers were resized in place, or None if they were not."""
    containers = {container["name"]: container for container in pod["spec"]["containers"]}
    reported = pod["status"].get("containerStatuses", [])
    if all(each.get("resources", {}) == containers[each["name"]].get("resources", {}) for each in reported):
        return None
    return {"containerStatuses": [each | resources_in_force(containers[each["name"]]) for each in reported]}


def ended(pod: Json, now: str) -> Json:
    """The status once its commands have run their course or, if it is being deleted, have been cut short."""
    containers = pod["spec"]["containers"]
    interrupted = "deletionTimestamp" in pod["metadata"]
    codes = [_TERMINATED_BY_SIGTERM if interrupted else _run(container).exit_code for container in containers]
    started = pod["status"].get("startTime", now)
    reason = "PodFailed" if any(codes) else "PodCompleted"
    return {
        "phase": "Failed" if any(codes) else "Succeeded",
        "conditions": _conditions(
            pod, ("ContainersReady", "Ready"), status="False", reason=reason, lastTransitionTime=now
        ),
        "containerStatuses": [
            _container_status(container, {"terminated": _termination(code, started, now)}, ready=False)
            for container, code in zip(containers, codes, strict=True)
        ],
    }


def _run(container: Json) -> Run:
    return predict([*container.get("command", []), *container.get("args", [])])


def _conditions(pod: Json, kinds: tuple[str, ...], **fields: str) -> list[Json]:
    others = [condition for condition in pod["status"].get("conditions", []) if condition["type"] not in kinds]
    return [*others, *({"type": kind, **fields} for kind in kinds)]


def _termination(code: int, started: str, finished: str) -> Json:
    return {"exitCode": code, "reason": "Error" if code else "Completed", "startedAt": started, "finishedAt": finished}


def _container_status(container: Json, state: Json, *, ready: bool) -> Json:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "state": state,
        "ready": ready,
        "started": "running" in state,
        "restartCount": 0,
        **resources_in_force(container),
    }


def resources_in_force(container: Json) -> Json:
    """What a kubelet reports as in force. The API server refuses to resize a running pod without it."""
    resources = container.get("resources", {})
    return {"resources": resources, "allocatedResources": resources.get("requests", {})}
