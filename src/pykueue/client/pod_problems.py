"""Why a pod does not run or has failed, in words. Pure."""

from pykueue.api.meta import Json

_STARTING = ("ContainerCreating", "PodInitializing")


def problem_of(pod: Json) -> str:
    """The first problem in a pod's status. Empty if it only needs time, runs or has succeeded."""
    status = pod["status"]
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        match container["state"]:
            case {"waiting": {"reason": reason} as why} if reason not in _STARTING:
                return f"container {container['name']}: {why.get('message') or reason}"
            case {"terminated": {"exitCode": code} as why} if code:
                cause = "out of memory" if why.get("reason") == "OOMKilled" else why.get("message", "").strip()
                return f"container {container['name']}: exit code {code}{cause and f', {cause}'}"
    unscheduled = (each for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable")
    return str(next((each.get("message", "") for each in unscheduled), status.get("message", "")))
