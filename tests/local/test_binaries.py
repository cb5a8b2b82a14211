"""Fetching, from a small conda channel in a folder."""

import asyncio
import hashlib
import io
import json
import shutil
import socket
import tarfile

import pytest
import rattler

from pykueue.local import LocalClusterError, binaries

PLATFORM = str(rattler.Subdir.current())


def build_package(folder, name, program):
    index = {"name": name, "version": "1.34.0", "build": "0", "build_number": 0, "depends": [], "subdir": PLATFORM}
    paths = {"paths_version": 1, "paths": [{"_path": f"bin/{program}", "path_type": "hardlink"}]}
    files = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths), f"bin/{program}": program}
    archive = folder / f"{name}-1.34.0-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.name, {**index, "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}


@pytest.fixture
def channel(tmp_path, monkeypatch):
    channel = tmp_path / "channel"
    programs = {"etcd": "etcd", "kubernetes-server": "kube-apiserver", "kubernetes-client": "kubectl"}
    for subdir, contents in ((PLATFORM, programs), ("noarch", {})):
        (channel / subdir).mkdir(parents=True)
        packages = dict(build_package(channel / subdir, *content) for content in contents.items())
        (channel / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    monkeypatch.setattr(binaries, "_CHANNEL", channel.as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return channel


def programs_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_second_run_needs_no_channel(channel, capsys):
    folder = binaries.ensure_binaries()
    assert programs_in(folder) == ["etcd", "kube-apiserver", "kubectl"]
    assert "fetched etcd" in capsys.readouterr().err
    shutil.rmtree(channel)
    assert binaries.ensure_binaries() == folder
    assert capsys.readouterr().err == ""


async def test_concurrent_first_runs_fetch_once(channel, capsys):
    folders = await asyncio.gather(*(asyncio.to_thread(binaries.ensure_binaries) for _ in range(3)))
    assert [programs_in(folder) for folder in folders] == [["etcd", "kube-apiserver", "kubectl"]] * 3
    assert capsys.readouterr().err.count("Fetching") == 1


def test_a_fetch_that_broke_off_is_not_mistaken_for_a_complete_one(channel):
    archive = next(channel.glob("*/etcd-*"))
    whole = archive.read_bytes()
    archive.write_bytes(whole[:50])
    with pytest.raises(LocalClusterError, match="cannot fetch"):
        binaries.ensure_binaries()
    archive.write_bytes(whole)
    assert (binaries.ensure_binaries() / "etcd").read_text() == "etcd"


def test_what_a_killed_fetch_left_is_discarded(channel, tmp_path):
    leftovers = tmp_path / f"cache/pykueue/kubernetes-1.34-{PLATFORM}.partial"
    (leftovers / "prefix/bin").mkdir(parents=True)
    (leftovers / "prefix/bin/half-written").touch()
    assert programs_in(binaries.ensure_binaries()) == ["etcd", "kube-apiserver", "kubectl"]
    assert not leftovers.exists()


def test_a_platform_without_binaries_is_named(channel):
    (channel / PLATFORM / "repodata.json").write_text('{"packages": {}}')
    with pytest.raises(LocalClusterError, match=f"has no etcd and Kubernetes 1.34 servers for {PLATFORM}"):
        binaries.ensure_binaries()


def test_an_unreachable_channel_is_one_line(channel, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setattr(binaries, "_CHANNEL", f"http://127.0.0.1:{refusing.getsockname()[1]}/channel")
        with pytest.raises(LocalClusterError, match=r"\A.*The first run needs the network.*\Z"):
            binaries.ensure_binaries()


def test_a_cache_that_cannot_be_written_is_named(channel, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(LocalClusterError, match=r"cannot write to .*XDG_CACHE_HOME"):
        binaries.ensure_binaries()


def test_a_given_folder_is_used_as_it_is(tmp_path):
    for name in ("etcd", "kube-apiserver", "kubectl"):
        (tmp_path / name).touch(0o755)
    with pytest.raises(LocalClusterError, match="lacks the programs kube-controller-manager, kube-scheduler"):
        binaries.ensure_binaries(str(tmp_path))
    for name in ("kube-controller-manager", "kube-scheduler"):
        (tmp_path / name).touch(0o755)
    assert binaries.ensure_binaries(str(tmp_path)) == tmp_path
