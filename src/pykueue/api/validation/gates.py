"""The annotation by which other controllers hold up the admission of a job or Workload."""

import re
from collections import Counter
from collections.abc import Mapping

from pykueue.api.keys import ADMISSION_GATED_BY
from pykueue.api.validation.names import is_dns_subdomain
from pykueue.api.validation.violation import Violation, quoted

MAX_GATE_LENGTH = 63

_PATH = f"metadata.annotations[{ADMISSION_GATED_BY}]"
_URL_PATH = re.compile(r"[-A-Za-z0-9/._~%!$&'()*+;=:]+")


def validate_gates(new: Mapping[str, str], old: Mapping[str, str] | None = None) -> list[Violation]:
    """The violations in an object's admission gates, given its annotations and, on an update, the old ones."""
    gates = Counter(_gates(new))
    before = gates if old is None else Counter(_gates(old))
    if old is not None and gates <= before:
        return []
    problems = {gate: _problem(gate, repeated=count > 1, added=gate not in before) for gate, count in gates.items()}
    return [Violation(_PATH, f"{quoted(gate)} {problem}") for gate, problem in problems.items() if problem]


def _gates(annotations: Mapping[str, str]) -> list[str]:
    text = annotations.get(ADMISSION_GATED_BY, "")
    return [gate.strip() for gate in text.split(",")] if text else []


def _problem(gate: str, *, repeated: bool, added: bool) -> str:
    domain, _, path = gate.partition("/")
    if not gate:
        return "is an empty entry; remove the extra comma"
    if len(gate) > MAX_GATE_LENGTH:
        return f"is too long; use at most {MAX_GATE_LENGTH} characters"
    if not (is_dns_subdomain(domain) and _URL_PATH.fullmatch(path)):
        return "is not a controller's name; write a domain and a path, like example.com/budget"
    if added:
        return "was not there before; after creation, gates can only be removed"
    return "is repeated; list each gate once" if repeated else ""
