"""The committed record of the surface: one subject a line, so that a change reads well in a diff."""

import json
from pathlib import Path

FILE = Path(__file__).with_name("snapshot.json")


def read():
    return json.loads(FILE.read_text(encoding="utf-8"))


def render(surface):
    lines = (
        f"{json.dumps(subject)}: {json.dumps(facts, sort_keys=True)}" for subject, facts in sorted(surface.items())
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
