"""A run's writes and faults, one to a line."""

from tests.faults.server import Write

_NOISE = {"resourceVersion", "generation", "lastTransitionTime", "observedGeneration", "message", "creationTimestamp"}
_NOISE |= {"template", "resourceRequests", "schedulingStats", "ownerReferences", "resourceUsage", "namespace"}


def lines(entries):
    for entry in entries:
        if isinstance(entry, Write):
            yield f"{entry.at:8.3f} v{entry.version:<4} {entry.author:<14} {entry.plural} {entry.key}: {_change(entry)}"
        else:
            yield f"{entry[0]:8.3f} ! {entry[1]}"


def _change(write):
    if write.new is None:
        return "gone"
    old, new = dict(_facts(write.old or {}, "")), dict(_facts(write.new, ""))
    changes = [f"{path}={value}" for path, value in new.items() if old.get(path) != value]
    changes += [f"-{path}" for path in old if path not in new]
    return ("" if write.old else "created ") + (" ".join(changes) or "(details)")


def _facts(value, path):
    if isinstance(value, dict):
        for name, member in value.items():
            if name == "conditions":
                yield from ((each["type"], f"{each['status']}/{each.get('reason', '')}") for each in member)
            elif name not in _NOISE:
                short = name.rpartition("/")[2]
                yield from _facts(member, short if path in ("", "metadata", "spec", "status") else f"{path}.{short}")
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from _facts({name: item[name] for name in item if name != "name"}, f"{path}[{item.get('name', '')}]")
    else:
        yield path, value
