"""Random damage to a job, as a CRD without a schema or a manifest for `explain` could have it."""

from copy import deepcopy

JUNK = [None, True, False, 0, -1, 2, 2**31, 10**30, 1.5, "", "x", "Not A Name", "\n"]
JUNK += [[], [None], [1], ["x"], [[]], [{}]]
JUNK += [{}, {"a": None}, {"a": 1}, {"a": "b"}, {"name": []}, [{"name": {}}], {"spec": 1}, {"metadata": []}]
GRAFTS = ["metadata", "labels", "annotations", "spec", "template", "tolerations", "schedulingGates", "nodeSelector"]
GRAFTS += ["initContainers", "env", "limits", "replicas", "suspend", "numOfHosts", "gpu", "podSets", "initializer"]
GRAFTS += ["enableInTreeAutoscaling", "submissionMode", "priorityClassName", "componentStatus", "rayClusterName"]


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children:
        yield (*path, step), child
        yield from places(child, (*path, step))


def mutated(rng, original):
    body = deepcopy(original)
    for _ in range(rng.randint(1, 2)):
        path, value = rng.choice([place for place in places(body) if place[0][0] != "metadata"])
        parent = body
        for step in path[:-1]:
            parent = parent[step]
        if isinstance(value, dict) and rng.random() < 0.5:
            value[rng.choice(GRAFTS)] = deepcopy(rng.choice(JUNK))
        else:
            parent[path[-1]] = deepcopy(rng.choice(JUNK))
    return body
