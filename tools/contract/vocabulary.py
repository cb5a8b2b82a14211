"""The words of the API that no schema holds: keys of labels and annotations, and reasons."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from pykueue.api import keys

_CONSTANT = re.compile(r"([A-Z_]+) = .*?  # (.+)")


class Key(NamedTuple):
    where: str
    name: str
    meaning: str


def labels():
    """From `pykueue.api.keys`, where a comment heads each group and follows each key."""
    found, where = [], ""
    for line in Path(keys.__file__).read_text(encoding="utf-8").splitlines():
        if line.startswith("# "):
            where = line.removeprefix("# ")
        elif where and (constant := _CONSTANT.fullmatch(line)):
            found.append(Key(where, getattr(keys, constant[1]), constant[2]))
    return found


def reasons():
    groups = yaml.safe_load(Path(__file__).with_name("reasons.yaml").read_text(encoding="utf-8"))
    return [Key(where, name, meaning) for where, group in groups.items() for name, meaning in group.items()]
