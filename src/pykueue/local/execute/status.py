"""What a kubelet reports about a pod, given the state of its containers, and when it restarts one. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pykueue.api.meta import Json
from pykueue.local.pods import resources_in_force
from pykueue.local.sandbox import LOOPBACK

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 300
_LOST = {
    "exitCode": 137,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
}


@dataclass(frozen=True, slots=True)
class ContainerState:
    """A container's `state` and `lastState` as the API has them, and how often it was started."""

    state: Json
    last: Json = field(default_factory=dict)
    starts: int = 0

    @property
    def running(self) -> bool:
        return "running" in self.state

    @property
    def succeeded(self) -> bool:
        return bool(self.state.get("terminated", {}).get("exitCode") == 0)

    def waiting(self, reason: str, message: str) -> "ContainerState":
        return self._then({"waiting": {"reason": reason, "message": message}})

    def started(self, now: str) -> "ContainerState":
        return replace(self._then({"running": {"startedAt": now}}), starts=self.starts + 1)

    def ended(self, code: int, now: str, message: str = "", reason: str = "") -> "ContainerState":
        ending = {"exitCode": code, "reason": reason or ("Error" if code else "Completed"), "finishedAt": now}
        return self._then({"terminated": self.state["running"] | ending | ({"message": message} if message else {})})

    def _then(self, state: Json) -> "ContainerState":
        return replace(self, state=state, last=self.state if "terminated" in self.state else self.last)


@dataclass(frozen=True, slots=True)
class PodState:
    """How far a pod has come."""

    start_time: str
    has_volumes: bool = False
    initialized: bool = False
    ended: bool = False
    past_deadline: bool = False


def is_sidecar(container: Json) -> bool:
    return container.get("restartPolicy") == "Always"


def restart_policy(pod: Json, container: Json) -> str:
    policy: str = container.get("restartPolicy") or pod["spec"]["restartPolicy"]
    is_step = container in pod["spec"].get("initContainers", ()) and not is_sidecar(container)
    return "OnFailure" if is_step and policy == "Always" else policy


def back_off(crashes: int) -> int:
    """The seconds before a restart, after so many earlier restarts in a row."""
    return crashes and min(_FIRST_BACK_OFF << min(crashes - 1, 10), _LONGEST_BACK_OFF)


def pod_status(pod: Json, progress: PodState, states: Mapping[str, ContainerState], now: str) -> Json:
    """The fields of the status that a kubelet owns. The conditions of others are kept."""
    spec = pod["spec"]
    if progress.ended:
        states = {name: _final(state, progress) for name, state in states.items()}
    main = [states[each["name"]] for each in spec["containers"]]
    sidecars = [states[each["name"]] for each in spec.get("initContainers", ()) if is_sidecar(each)]
    if progress.ended:
        phase = "Succeeded" if all(each.succeeded for each in main) and not progress.past_deadline else "Failed"
    else:
        phase = "Running" if all(each.starts for each in main) else "Pending"

    ready = all(each.running for each in (*main, *sidecars))
    unready = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase, "ContainersNotReady")
    ours = {
        "PodReadyToStartContainers": (progress.has_volumes and not progress.ended, ""),
        "Initialized": (progress.initialized or "initContainers" not in spec, "ContainersNotInitialized"),
        "ContainersReady": (ready, unready),
        "Ready": (ready, unready),
    }
    conditions = {each["type"]: each for each in pod["status"].get("conditions", ())}
    for kind, (holds, reason) in ours.items():
        old = conditions.get(kind, {})
        since = old.get("lastTransitionTime", now) if old.get("status") == str(holds) else now
        conditions[kind] = {"type": kind, "status": str(holds), "lastTransitionTime": since}
        conditions[kind] |= {"reason": reason} if reason and not holds else {}

    status = {
        "phase": phase,
        "startTime": progress.start_time,
        "conditions": list(conditions.values()),
        **dict.fromkeys(("hostIP", "podIP"), LOOPBACK),
        **{name: [{"ip": LOOPBACK}] for name in ("hostIPs", "podIPs")},
        "initContainerStatuses": [
            _container_status(each, states[each["name"]], is_step=not is_sidecar(each))
            for each in spec.get("initContainers", ())
        ],
        "containerStatuses": [_container_status(each, states[each["name"]]) for each in spec["containers"]],
    }
    if progress.past_deadline:
        status["reason"] = "DeadlineExceeded"
        status["message"] = "Pod was active on the node longer than the specified deadline"
    return status


def _final(state: ContainerState, progress: PodState) -> ContainerState:
    """The state of a container that will not be started again."""
    if "terminated" in state.state:
        return state
    if state.last and not state.running:
        return replace(state, state=state.last, last={})
    return replace(state, state={"terminated": _LOST}) if progress.initialized or state.running else state


def _container_status(container: Json, state: ContainerState, *, is_step: bool = False) -> Json:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "state": state.state,
        "lastState": state.last,
        "ready": state.succeeded if is_step else state.running,
        "started": state.running,
        "restartCount": max(state.starts - 1, 0),
        **resources_in_force(container),
    }
