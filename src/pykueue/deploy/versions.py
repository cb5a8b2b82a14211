"""Keeping the CRDs and roles, which are this command's, at the version of the image. Pure."""

import re
from collections.abc import Iterator
from typing import Any

from pykueue.api import names
from pykueue.api.meta import Json

_RELEASE_TAG = re.compile(r":v?([0-9]{1,2}\.[0-9]+\.[0-9]+)(?:[-_][\w.-]*)?(?:@.*)?$")


def installed_version(deployment: Json | None) -> str:
    return str(deployment["metadata"]["labels"].get(names.VERSION_LABEL, "")) if deployment else ""


def mismatch(own: str, image: str, deployment: Json | None) -> str:
    """Why `image` is of another release than `own`, or "". A tag that is no version tells nothing."""
    if deployment and image == deployment["spec"]["template"]["spec"]["containers"][0]["image"]:
        theirs = installed_version(deployment)
    else:
        theirs = tag[1] if (tag := _RELEASE_TAG.search(image)) else ""
    if not theirs or release(theirs) == release(own):
        return ""
    fix = f"use the command of {theirs}, or name an image of {own} with --image"
    return f"this command is pykueue {own}, but the image {image} is {theirs}; {fix}"


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)[:3]))


def unknown_fields(value: Any, schema: Json, path: str = "") -> Iterator[str]:
    """The paths in `value` that the API server would drop under `schema`."""
    if isinstance(value, list):
        for item in value:
            yield from unknown_fields(item, schema.get("items", {}), f"{path}[]")
    elif isinstance(value, dict) and "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields"):
        for name, inner in value.items():
            if name in schema["properties"]:
                yield from unknown_fields(inner, schema["properties"][name], f"{path}.{name}")
            else:
                yield f"{path}.{name}".lstrip(".")
