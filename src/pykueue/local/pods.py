"""The life of a simulated pod: how long it runs, and the statuses that a kubelet would report. Pure."""

import math

from pykueue.api.meta import Json
from pykueue.local.commands import Run, predict

_TERMINATED_BY_SIGTERM = 143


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
    }
