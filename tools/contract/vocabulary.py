"""The words of the API that no schema holds: keys of labels and annotations, and reasons."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from pykueue.api import keys
from pykueue.api.reasons import WaitReason

_CONSTANT = re.compile(r"([A-Z_]+) = .*?  # (.+)")
_WAITING = "Workload QuotaReserved"
_UNDER_A_POLICY = f"{_WAITING} under a policy"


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
    """From `reasons.yaml`, and from the table of reasons for waiting. Rows with one spelling share an entry."""
    listed = yaml.safe_load(Path(__file__).with_name("reasons.yaml").read_text(encoding="utf-8"))
    groups = {_WAITING: {}, _UNDER_A_POLICY: {}} | listed
    for reason in WaitReason:
        if reason.condition:
            group = groups[_UNDER_A_POLICY if reason.traits.policy else _WAITING]
            group[reason.condition] = _either(group.get(reason.condition), reason.traits.meaning)
        if reason is not WaitReason.VETOED:  # an explanation looks past it
            groups["Explanation"][reason.value] = reason.traits.meaning
    return [Key(where, name, meaning) for where, group in groups.items() for name, meaning in group.items()]


def _either(first, second):
    return f"{first.removesuffix('.')}, or {second[0].lower()}{second[1:]}" if first else second
