"""The support policy in `support.toml`, and what it says of one cluster."""

import re
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Literal

import msgspec

from pykueue.api.meta import Wire
from pykueue.kube import Client, Request


class Release(Wire, frozen=True):
    version: str
    stream: Literal["fast", "stable"]
    kubernetes: tuple[str, ...]
    until: date = date.max  # a fast release ends when the next is out, which it cannot know


class Months(Wire, frozen=True):
    between_fast: int
    between_stable: int
    stable_fixes: int
    beta_notice: int


@dataclass(frozen=True, slots=True)
class Coverage:
    covered: bool
    reason: str
    """Whole sentences, for a person."""


class Policy(Wire, frozen=True):
    """The contents of `support.toml`: our releases, and the Kubernetes versions that each is tested on."""

    checked: date
    releases: tuple[Release, ...]
    months: Months
    end_of_life: dict[str, date]
    """When the Kubernetes community's support of each minor version ends."""

    def coverage(self, pykueue: str, kubernetes: str, today: date) -> Coverage:
        """Whether the policy covers this pair of versions. Either may be a full one, such as `v1.34.3-gke.1`."""
        ours, theirs = minor(pykueue), minor(kubernetes)
        release = next((each for each in self.releases if each.version == ours), None)
        if release is None:
            return Coverage(False, f"This command's support policy does not list pykueue {ours}.")
        if today > release.until:
            return Coverage(False, f"Fixes for pykueue {ours} ended on {release.until}. Upgrade it.")
        covered = theirs in release.kubernetes
        tested = f"tested on Kubernetes {theirs}"
        tested = tested if covered else f"not {tested}, only on {', '.join(release.kubernetes)}"
        reason = f"pykueue {ours} ({release.stream} stream) is {tested}."
        if today > (end := self.end_of_life.get(theirs, date.max)):
            reason += f" The Kubernetes community's support of {theirs} ended on {end}."
        return Coverage(covered, reason)


def policy() -> Policy:
    return msgspec.toml.decode(files(__package__).joinpath("support.toml").read_bytes(), type=Policy)


def minor(version: str) -> str:
    found = re.match(r"v?([0-9]+\.[0-9]+)", version)
    return found[1] if found else version


async def kubernetes_version(client: Client) -> str:
    return str(msgspec.json.decode(await client.read(Request("GET", "/version")))["gitVersion"])
