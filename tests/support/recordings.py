"""Reads the conformance scenarios and what Kueue did in them."""

import json
from functools import cache
from pathlib import Path

import yaml

CONFORMANCE = Path(__file__).parents[2] / "conformance"


@cache
def load(folder, suite):
    return json.loads(json.dumps(yaml.load((CONFORMANCE / folder / f"{suite}.yaml").read_text(), yaml.CSafeLoader)))


def recorded_admissions(facts):
    found = {}
    for key, value in facts.items():
        subject, _, path = key.partition(" status.admission.podSetAssignments.main.")
        if value is None or facts.get(f"{subject} status.conditions.Finished"):
            continue
        name = subject.removeprefix("Workload/of-job-")
        if path == "count":
            prefix = key.removesuffix("count") + "flavors."
            found[name] = value, {k.removeprefix(prefix): v for k, v in facts.items() if k.startswith(prefix) and v}
        elif path.startswith("topologyAssignment.") and not path.endswith(".levels"):
            found.setdefault(name, {})[path.removeprefix("topologyAssignment.")] = value
    return found
