"""Whether `helm uninstall` would delete the CRDs. Pure.

Helm goes by the manifest that it recorded, in a Secret for each revision. Annotating the live CRDs does not save them.
"""

import base64
import gzip
import re
import zlib
from collections.abc import Sequence

import msgspec

from pykueue.api.keys import GROUP
from pykueue.api.meta import Json

_CRD = re.compile(r"^kind: *\"?CustomResourceDefinition", re.MULTILINE)
_KEPT = re.compile(r"helm\.sh/resource-policy[\"']?: *[\"']?keep")


def owning_release(crd: Json) -> tuple[str, str] | None:
    """The namespace and name of the Helm release that owns the CRD."""
    annotations = crd["metadata"].get("annotations", {})
    name = annotations.get("meta.helm.sh/release-name")
    return (annotations.get("meta.helm.sh/release-namespace", "default"), name) if name else None


def deletes_crds(records: Sequence[Json], release: str) -> bool:
    """Whether removing the release deletes CRDs, by Helm's Secrets. One that cannot be read counts as a yes."""
    revisions = [each for each in records if each["metadata"]["labels"].get("name") == release]
    if not revisions:
        return False
    try:
        latest = max(revisions, key=lambda each: int(each["metadata"]["labels"]["version"]))
        packed = base64.b64decode(base64.b64decode(latest["data"]["release"]))
        manifest = msgspec.json.decode(gzip.decompress(packed))["manifest"]
    except (EOFError, KeyError, OSError, ValueError, zlib.error):
        return True
    return any(_CRD.search(each) and GROUP in each and not _KEPT.search(each) for each in manifest.split("\n---"))
