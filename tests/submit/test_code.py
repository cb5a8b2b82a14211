import io
import os
import random
import shutil
import subprocess
import tarfile

import pytest

from pykueue.client import code


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def members(folder, notes=None):
    with tarfile.open(fileobj=io.BytesIO(code.pack(folder, (notes if notes is not None else []).append))) as archive:
        return {each.name: each for each in archive}


def files(folder):
    return {name for name, each in members(folder).items() if each.isfile()}


@pytest.mark.skipif(not shutil.which("git"), reason="git is the reference")
def test_it_sends_what_git_would_not_ignore(tmp_path):
    patterns = ["*", "*/", "**", "a", "a/", "/a", "a/*", "a/**", "**/b/", "a/**/x.py", "*.py", "d/", "d", "a/b"]
    patterns += ["a/*/", "/*", "\\#h", "s p ", "[!x].*", "?", "*/x.py", "# d"]
    folders = ["", "a/", "b/", "a/b/", "a/a/", "b/a/"]
    make(tmp_path, {folder + name: "" for folder in folders for name in ("x.py", "y.txt", "d", "#h", "s p")})
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rng = random.Random(0)
    for _ in range(60):
        for folder in ("", "a/"):
            lines = [rng.choice(["", "", "!"]) + rng.choice(patterns) for _ in range(rng.randint(0, 4))]
            make(tmp_path, {f"{folder}.gitignore": rng.choice(["\n", "\r\n"]).join([*lines, "!/y.txt", ""])})
        listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard"], cwd=tmp_path, text=True)
        assert files(tmp_path) == set(listed.split("\0")) - {""}


def test_rules_above_the_folder_count_only_within_its_repository(tmp_path):
    make(tmp_path, {".gitignore": "*.py", "repo/.gitignore": "*.log\nbuild/", "repo/src/.ignore": "*"})
    make(tmp_path, {f"repo/{name}": "" for name in ("src/a.py", "src/a.log", "src/own", "src/sub/.git", "build/b")})
    assert files(tmp_path / "repo/src") == {".ignore", "a.py", "a.log", "own"}
    make(tmp_path, {"repo/.git/info/exclude": "own"})
    assert files(tmp_path / "repo/src") == {".ignore", "a.py"}
    assert files(tmp_path / "repo/build") == {"b"}
    assert not any(".git/" in name for name in members(tmp_path / "repo"))


def test_names_modes_folders_and_links_arrive(tmp_path):
    root, copy, notes = tmp_path / "project", tmp_path / "copy", []
    odd = ["-rf", "a b", "new\nline", "é☃", "$(x)", "/".join(["long" * 40] * 3)]
    make(tmp_path, {"secret": "never sent"} | {f"project/{name}": "x" for name in (*odd, "run")})
    (root / "run").chmod(0o4755)
    (root / "empty").mkdir(0o500)
    os.mkfifo(root / "pipe")
    links = {"out": "../secret", "up": "..", "inside": str(root / "run"), "around": "../project/run", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    copy.mkdir()
    subprocess.run(["tar", "-xzof", "-", "-C", copy], input=code.pack(root, notes.append), check=True)
    assert all((copy / name).read_text() == "x" for name in odd)
    assert [(copy / name).stat().st_mode & 0o7700 for name in ("run", "empty", "a b")] == [0o700, 0o700, 0o600]
    assert {name: str((copy / name).readlink()) for name in links} == links | {"inside": "run", "around": "run"}
    assert [note.split()[0] for note in notes] == ["out", "up"]
    assert not (copy / "pipe").exists()


def test_too_much_is_refused_with_the_largest_files_and_without_reading_them(tmp_path, monkeypatch):
    make(tmp_path, {"train.py": "pass", "data/noise": random.Random(0).randbytes(2**20 + 1)})
    with pytest.raises(ValueError, match=r"1 MiB compressed.*'data/noise' \(1 MiB\), 'train.py' \(4 B\).*--volume"):
        code.pack(tmp_path, print)
    with (tmp_path / "model.ckpt").open("wb") as sparse:
        sparse.truncate(50 * 2**30)
    monkeypatch.delattr(code, "_archive")
    with pytest.raises(ValueError, match=r"largest files are 'model.ckpt' \(50 GiB\)"):
        code.pack(tmp_path, print)
    monkeypatch.setattr(code, "MOST_FILES", 2)
    with pytest.raises(ValueError, match="more than 2 files"):
        code.pack(tmp_path, print)


@pytest.mark.parametrize("name", [os.fsdecode(b"sub/\xff"), "sub/.gitignore"])
def test_what_is_not_utf8_is_refused_and_never_passed_over(tmp_path, name):
    make(tmp_path, {name: b"# caf\xe9\n.env", "sub/.env": ""})
    with pytest.raises(ValueError, match=r"sub/.* is not UTF-8"):
        code.pack(tmp_path, print)


@pytest.mark.parametrize(("name", "problem"), [("gone", "is not a folder"), (".", "has no file")])
def test_nothing_to_send_is_a_mistake(tmp_path, name, problem):
    make(tmp_path, {".gitignore": "*", "train.py": ""})
    with pytest.raises(ValueError, match=problem):
        code.pack(tmp_path / name, print)
