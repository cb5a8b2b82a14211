"""The objects that job adapters depend on, but that are too large or too private to watch across the cluster."""

import asyncio
from collections import defaultdict

from pykueue.api.meta import ObjectMeta, Untyped
from pykueue.api.resources import CONFIG_MAP, CRD
from pykueue.jobs import JobKind
from pykueue.jobs.definitions import Inactive, crd_name, why_inactive
from pykueue.kube import Client

CRD_RECHECK = 5.0


class Unwatched:
    """Reads CRDs and the ConfigMaps that jobs own, when a job needs them. It owns what it last read."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._verdicts: dict[JobKind, tuple[float, Inactive | None]] = {}
        self._locks: defaultdict[JobKind, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._snapshots: dict[str, tuple[tuple[str, int], Untyped]] = {}

    async def why_inactive(self, kind: JobKind) -> Inactive | None:
        """What the kind's CRD lacked at most `CRD_RECHECK` seconds ago."""
        if not (name := crd_name(kind)):
            return None
        async with self._locks[kind]:
            now = asyncio.get_running_loop().time()
            if kind not in self._verdicts or now >= self._verdicts[kind][0] + CRD_RECHECK:
                crd = await self._client.find(CRD, name)  # a kind that an aggregated API serves has none
                self._verdicts[kind] = now, why_inactive(kind, crd) if crd else None
            return self._verdicts[kind][1]

    def snapshot(self, key: str) -> Untyped | None:
        return self._snapshots[key][1] if key in self._snapshots else None

    async def read_snapshot(self, kind: JobKind, job: ObjectMeta) -> None:
        """Read the job's ConfigMap until it exists, and again at each change of the job's spec."""
        key, version = job.key + kind.snapshot_suffix, (job.uid, job.generation)
        if kind.snapshot_suffix and not (key in self._snapshots and self._snapshots[key][0] == version):
            found = Untyped.of(await self._client.find(CONFIG_MAP, key) or {})
            if (owner := found.metadata.controller) and owner.uid == job.uid:
                self._snapshots[key] = version, found

    def forget_snapshot(self, kind: JobKind, job_key: str) -> None:
        if kind.snapshot_suffix:
            self._snapshots.pop(job_key + kind.snapshot_suffix, None)
