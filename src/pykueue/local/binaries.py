"""etcd and Kubernetes, fetched once from conda-forge into the user's cache.

A fetch works in a staging folder, under a lock, and ends with one rename. So a version's folder is either absent or
complete, whoever else is fetching and however a fetch ends, and a complete one is used without the network.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs
import rattler
from filelock import AsyncFileLock
from rattler.exceptions import GatewayError, InstallerError, SolverError
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID

from pykueue.local.errors import LocalClusterError

_NEWEST = "1.34"
DEFAULT_KUBERNETES = os.environ.get("PYKUEUE_KUBERNETES") or _NEWEST
_CHANNEL = "conda-forge"
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_UNUSED = {"kubernetes-node"}  # a dependency of kubernetes-server, but our nodes are simulated


class Bundle(NamedTuple):
    """Conda packages that are installed into one folder of the cache."""

    name: str
    title: str
    specs: tuple[str, ...]

    @property
    def prefix(self) -> Path:
        return platformdirs.user_cache_path("pykueue") / f"{self.name}-{rattler.Subdir.current()}"


def ensure_binaries(kubernetes: str = DEFAULT_KUBERNETES) -> Path:
    """The folder of the control plane's programs, for synchronous callers of `fetch_binaries`."""
    if Path(kubernetes).is_absolute():
        return _complete(Path(kubernetes))
    folder = _control_plane(kubernetes).prefix / "bin"
    return folder if folder.exists() else asyncio.run(fetch_binaries(kubernetes))


async def fetch_binaries(kubernetes: str = DEFAULT_KUBERNETES) -> Path:
    """The folder that holds etcd, kubectl and the Kubernetes servers, downloaded first if need be.

    `kubernetes` is a version, or the absolute path of such a folder.
    """
    if (folder := Path(kubernetes)).is_absolute():
        return _complete(folder)
    try:
        return await fetch_once(_control_plane(kubernetes))
    except SolverError as error:
        raise LocalClusterError(
            f"{_CHANNEL} has no etcd and Kubernetes {kubernetes} servers for {rattler.Subdir.current()}. "
            f"Kubernetes {_NEWEST} is there for x86-64 Linux, which can be a container, a VM or WSL."
        ) from error


def _complete(folder: Path) -> Path:
    if missing := [name for name in _PROGRAMS if not os.access(folder / name, os.X_OK)]:
        raise LocalClusterError(f"{folder} lacks the programs {', '.join(missing)}. Put them there, or link to them.")
    return folder


def _control_plane(kubernetes: str) -> Bundle:
    specs = f"kubernetes-server {kubernetes}.*", f"kubernetes-client {kubernetes}.*", "etcd"
    return Bundle(f"kubernetes-{kubernetes}", f"etcd and Kubernetes {kubernetes}", specs)


async def fetch_once(bundle: Bundle) -> Path:
    """The folder of a bundle's programs, downloaded first if need be."""
    prefix = bundle.prefix
    try:
        if not prefix.exists():
            async with AsyncFileLock(f"{prefix}.lock"):
                if not prefix.exists():
                    await _fetch(bundle, prefix)
    except OSError as error:
        raise LocalClusterError(
            f"cannot write to {prefix.parent}: {error.strerror}. Set XDG_CACHE_HOME to a writable folder."
        ) from error
    return prefix / "bin"


async def _fetch(bundle: Bundle, prefix: Path) -> None:
    staging = prefix.with_name(f"{prefix.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        packages = await _resolve(bundle, staging)
        with _Downloads(packages, f"Fetching {bundle.title}", prefix.parent) as downloads:  # type: ignore[abstract]
            await rattler.install(packages, staging / "prefix", cache_dir=staging / "packages", reporter=downloads)
        (staging / "prefix").rename(prefix)
    except (GatewayError, InstallerError) as error:
        raise LocalClusterError(
            f"cannot fetch {bundle.title} from {_CHANNEL} ({' '.join(str(error).split())}). "
            "The first run needs the network and 1 GB of disk: check both, and HTTPS_PROXY and SSL_CERT_FILE."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


async def _resolve(bundle: Bundle, staging: Path) -> list[rattler.RepoDataRecord]:
    packages = await rattler.solve(
        [_CHANNEL],
        bundle.specs,
        gateway=rattler.Gateway(cache_dir=staging / "index"),
        platforms=[rattler.Subdir.current(), "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    return [package for package in packages if package.name.normalized not in _UNUSED]


class _Downloads(InstallerReporter):
    """One progress bar for all packages on a terminal, and a line for each package elsewhere."""

    def __init__(self, packages: Sequence[rattler.RepoDataRecord], title: str, cache: Path) -> None:
        self._console = Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(),
            DownloadColumn(),
            console=self._console,
            disable=not self._console.is_terminal,
        )
        self._names = [package.name.normalized for package in packages]
        self._received = [0] * len(packages)
        total = sum(package.size or 0 for package in packages)
        self._task: TaskID = self._bar.add_task(title, total=total)
        self._announcement = f"{title} ({total / 1e6:.0f} MB, first run only) into {cache}"

    def __enter__(self) -> "_Downloads":
        self._console.print(self._announcement)
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return self._names.index(package_name)

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._bar.update(self._task, completed=sum(self._received))

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        if not self._console.is_terminal:
            self._console.print(f"  fetched {self._names[cache_entry]}")
