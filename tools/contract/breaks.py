"""Which differences between two surfaces would break a program, a manifest or a stored object."""

import re

_LAST_STEP = re.compile(r"(\.\w+|\(\w+\)|\[]|\{})$")


def breaks(promised, now):
    gone = promised.keys() - now.keys()
    found = [f"{subject}: is gone" for subject in sorted(gone) if _parent(subject) not in gone]
    for subject, facts in now.items():
        if subject in promised:
            found += [
                f"{subject}: {name} was {promised[subject].get(name)!r} and is {facts.get(name)!r}"
                for name in promised[subject] | facts
                if not _keeps(name, promised[subject].get(name), facts.get(name))
            ]
        elif facts.get("required") and _parent(subject) in promised:
            found.append(f"{subject}: is new and required")
    return found


def _parent(subject):
    if subject.startswith("command "):
        return subject.rpartition(" ")[0]
    return _LAST_STEP.sub("", subject) if _LAST_STEP.search(subject) else None


def _keeps(name, old, new):
    if old == new:
        return True
    if name == "names":
        return set(old) <= set(new or ())
    if name == "validations":
        return set(new or ()) <= set(old or ())
    if name == "position":  # an argument that could only be named may become positional
        return old is None
    if name.startswith(("max", "min")) or name in ("enum", "pattern", "required"):  # limits may only loosen
        if new is None or old is None:
            return new is None
        if name == "enum":
            return set(old) <= set(new)
        return new > old if name.startswith("max") else name.startswith("min") and new < old
    return False
