"""The Python names that the manual shows or declares public. No other Python name is part of the contract."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"

# For each public package: its page, and the heading from which the page is about Python.
PAGES = {
    "pykueue.client": ("sdk.md", "# The Python SDK"),
    "pykueue.jobs": ("job-kinds.md", "## Python adapters"),
    "pykueue.local": ("local-cluster.md", "## In tests"),
    "pykueue.simulator": ("simulator.md", "## From Python"),
}

# Every member of these is public: by a rule in the manual, or since it hands them out as plain records.
_WHOLE = re.compile(r"pykueue\.(jobs\.\w+|client\.Explanation|simulator\.(Job|Figures|Outcome|Run))")
_PROTOCOLS = ("__enter__", "__aenter__", "__iter__", "__aiter__")
_CODE = re.compile(r"```python\n(.*?)```|```.*?```|`([^`\n]+)`", re.DOTALL)


def code(package):
    """The Python blocks and the code spans of a package's page."""
    page, heading = PAGES[package]
    text = (DOCS / page).read_text(encoding="utf-8")
    return "\n".join(block or span for block, span in _CODE.findall(text[text.index(heading) :]))


def shows(package, name):
    return re.search(rf"(?<![\w-]){name}\b", code(package)) is not None


def is_public(path, member):
    """Whether a member of the public class at `path` is public too. A constructor is, if the manual calls it."""
    package, _, name = path.rpartition(".")
    if member == "__init__":
        return package == "pykueue.jobs" or f"{name}(" in code(package)
    if member.startswith("_"):
        return member in _PROTOCOLS
    return _WHOLE.fullmatch(path) is not None or shows(package, member)
