"""Nodes, and the pods that Workloads have placed on them. It shares no code with the controller."""

from collections import Counter

from tests.faults.workloads import admission, holds

HOSTNAME = "kubernetes.io/hostname"
RACK = "example.com/rack"


def node(pool, rack, index, cpus):
    name = f"{pool}-{rack}-{index}"
    status = {"allocatable": {"cpu": str(cpus), "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": {"pool": pool, RACK: rack_of(name), HOSTNAME: name}}, "status": status}


def rack_of(name):
    return name.rpartition("-")[0]


def placed_pods(workload, pod_set=None):
    """By node, the pods that the Workload's admission places there."""
    placed = Counter()
    for each in (admission(workload) or {}).get("podSetAssignments", ()):
        for part in each.get("topologyAssignment", {}).get("slices", ()) if pod_set in (None, each["name"]) else ():
            values, counts = part["valuesPerLevel"][-1], part["podCounts"]
            names = values.get("individual") or {"roots": [values["universal"]]}
            for index, root in enumerate(names["roots"]):
                name = names.get("prefix", "") + root + names.get("suffix", "")
                placed[name] += counts.get("universal") or counts["individual"][index]
    return placed


def node_for(server, pod):
    """The node to which Kubernetes' scheduler would bind the pod now, if any. Without nodes, every pod finds room."""
    if (name := pod["spec"].get("nodeSelector", {}).get(HOSTNAME)) is None:
        return "node"
    found = server.objects["nodes"].get(name)
    if not (found and holds(found, "Ready")) or found.get("spec", {}).get("taints"):
        return None
    bound = (each for each in server.objects["pods"].values() if each["spec"].get("nodeName") == name)
    taken = sum(each.get("status", {}).get("phase") not in ("Succeeded", "Failed") for each in bound)
    return name if taken < int(found["status"]["allocatable"]["cpu"]) else None


def has_room(server, workload, flavor, pods):
    """Whether the flavor's nodes have room for so many more pods, in one rack if the Workload requires that."""
    nodes = [each for each in server.objects["nodes"].values() if each["metadata"]["labels"]["pool"] == flavor]
    booked, free = sum(map(placed_pods, server.objects["workloads"].values()), Counter()), Counter()
    one_rack = any(each.get("topologyRequest", {}).get("required") for each in workload["spec"]["podSets"])
    for each in nodes:
        name = each["metadata"]["name"]
        free[one_rack and rack_of(name)] += max(0, int(each["status"]["allocatable"]["cpu"]) - booked[name])
    return not nodes or max(free.values()) >= pods
