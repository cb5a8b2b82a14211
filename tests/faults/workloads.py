"""Reading a stored Workload. It shares no code with the controller, so the two cannot share a mistake."""

from collections import Counter

from pykueue.api import keys


def holds(workload, type):
    """The condition, if it is True."""
    for condition in workload.get("status", {}).get("conditions", ()):
        if condition["type"] == type and condition["status"] == "True":
            return condition
    return None


def is_active(workload):
    return workload["spec"].get("active", True)


def admission(workload):
    """The quota that it holds, if it exists and has not finished."""
    if workload is None or holds(workload, "Finished"):
        return None
    return workload.get("status", {}).get("admission")


def replaces(workload):
    """The key of the slice whose place it takes."""
    return workload["metadata"].get("annotations", {}).get(keys.WORKLOAD_SLICE_REPLACEMENT_FOR)


def needed_pods(workload):
    spare = {each["name"]: each["count"] for each in workload.get("status", {}).get("reclaimablePods", ())}
    return {each["name"]: max(0, each["count"] - spare.get(each["name"], 0)) for each in workload["spec"]["podSets"]}


def charge(workload):
    """CPUs by ClusterQueue and flavor."""
    used = Counter()
    if given := admission(workload):
        needed = needed_pods(workload)
        for each in given["podSetAssignments"]:
            if pods := min(each["count"], needed[each["name"]]):
                used[given["clusterQueue"], each["flavors"]["cpu"]] += pods
    return used


def forbidden_changes(old, new):
    """The rules of the CRD and the webhook that a controller can run into."""

    def changed(field):
        return old["spec"].get(field) != new["spec"].get(field)

    before, after = (each["spec"].get("priorityClassRef", {}).get("kind") for each in (old, new))
    if before != after and holds(old, "QuotaReserved"):
        yield "spec.priorityClassRef cannot come or go while quota is held"
    if new["spec"]["podSets"] is not old["spec"]["podSets"]:
        spare = {each["name"]: each["count"] for each in new.get("status", {}).get("reclaimablePods", ())}
        if any(spare.get(each["name"], 0) > each["count"] for each in new["spec"]["podSets"]):
            yield "status.reclaimablePods cannot be more than a pod set has"
    if changed("queueName") and holds(old, "QuotaReserved") and holds(new, "QuotaReserved"):
        yield "spec.queueName cannot change while quota is held"
    if changed("maximumExecutionTimeSeconds") and holds(old, "Admitted") and holds(new, "Admitted"):
        yield "spec.maximumExecutionTimeSeconds cannot change while the Workload is admitted"
