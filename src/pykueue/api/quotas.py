"""Rewrites quotas and weights that are numbers as text, which is what Kueue's clients expect."""

import msgspec

from pykueue.api.meta import Json
from pykueue.api.paths import fields

_QUOTA = "spec.resourceGroups[].flavors[].resources[]"
_PATHS = (f"{_QUOTA}.nominalQuota", f"{_QUOTA}.borrowingLimit", f"{_QUOTA}.lendingLimit", "spec.fairSharing.weight")


def with_quotas_as_text(obj: Json) -> Json:
    copy: Json = msgspec.to_builtins(obj)
    for path in _PATHS:
        for _, holder, name in fields(copy, path):
            if type(holder.get(name)) is int:
                holder[name] = str(holder[name])
    return copy
