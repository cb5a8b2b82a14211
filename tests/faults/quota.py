"""Whether some usage is within every quota and limit, worked out from the stored ClusterQueues and Cohorts."""

import math
from collections import defaultdict


def excess(server, usage):
    """What `usage`, in CPUs by ClusterQueue and flavor, oversteps. Empty if nothing."""
    specs, children = {}, defaultdict(list)
    for plural, link in (("clusterqueues", "cohortName"), ("cohorts", "parentName")):
        for name, obj in server.objects[plural].items():
            specs[name] = obj["spec"]
            children[obj["spec"].get(link)].append(name)
    roots = [*children[None], *(name for name in children if name and name not in specs)]
    found = []

    def balance(name, flavor):
        """What this subtree has to spare for its parent, or with a minus what it takes from there."""
        quota = cpu_quotas(specs.get(name, {})).get(flavor, {})
        spare = int(quota.get("nominalQuota", 0)) - usage[name, flavor]
        spare += sum(balance(child, flavor) for child in children.get(name, ()))
        if -spare > (0 if name in roots else float(quota.get("borrowingLimit", math.inf))):
            found.append(f"{name} is {-spare} over its quota of {flavor}")
        return min(spare, float(quota.get("lendingLimit", math.inf)))

    for flavor in dict.fromkeys(flavor for _, flavor in usage):
        for root in roots:
            balance(root, flavor)
    return found


def cpu_quotas(spec):
    return {each["name"]: each["resources"][0] for group in spec.get("resourceGroups", ()) for each in group["flavors"]}
