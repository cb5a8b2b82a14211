"""Containers as real processes, with and without user namespaces."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from pykueue.local.execute.runtime import ContainerConfig, Mount, Runtime, StartError
from pykueue.local.sandbox import Sandbox
from tests.support.executing import until

ENV = {"PATH": os.environ["PATH"]}
HAS_NAMESPACES = subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode == 0
DAEMONS = "sleep 600 & echo $!; (setsid sh -c 'sleep 600 & echo $!' &); echo $$"


@pytest.fixture(params=["namespaces", "none"])
async def runtime(request):
    with closing(Sandbox()) as sandbox:
        runtime = Runtime(sandbox, isolated=request.param == "namespaces")
        if runtime.isolated and not HAS_NAMESPACES:
            pytest.skip("this machine grants no user namespaces")
        yield runtime


async def start(runtime, tmp_path, script, env=ENV, **config):
    return await runtime.start(
        ContainerConfig(["sh", "-c", script], env, **config), Path(tempfile.mkdtemp(dir=tmp_path))
    )


async def outcome(shim):
    output = b""
    for pipe in shim.main.outputs:
        while data := await pipe.read():
            output += data
    code = await shim.main.exit_code
    shim.main.close()
    await shim.close()
    return code, output.decode()


async def pids(shim, count):
    output = b""
    while output.count(b"\n") < count:
        output += await shim.main.outputs[0].read()
    return [int(word) for word in output.split()]


async def test_volumes_are_at_their_paths_and_the_host_is_untouched(runtime, tmp_path):
    for name in ("code", "data"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    mounts = [Mount(str(tmp_path / "data"), "/usr/no-such/data/in"), Mount(str(tmp_path / "code"), "/usr/no-such/data")]
    script = 'cat file in/file "$INPUT" /usr/no-such/data/file; echo new > /usr/no-such/data/in/new'
    env = ENV | {"INPUT": "/usr/no-such/data/in/file"}
    shim = await start(runtime, tmp_path, script, env, mounts=mounts, cwd="/usr/no-such/data")

    assert await outcome(shim) == (0, "codedatadatacode")
    assert (tmp_path / "data" / "new").read_text() == "new\n"
    assert not os.access("/usr/no-such", os.F_OK)


async def test_only_whole_paths_and_names_are_replaced(runtime, tmp_path):
    untouched = "/database x/data ./data ~/data a-0.peers.example a-0"
    config = {"mounts": [Mount(str(tmp_path), "/data")], "peers": {"a-0.peers", "a-0"}}
    _, output = await outcome(await start(runtime, tmp_path, f"echo '{untouched} a-0.peers:1'", **config))
    assert output == f"{untouched} {'a-0.peers' if runtime.isolated else '127.0.0.1'}:1\n"


async def test_a_volume_may_cover_the_folder_that_holds_the_others(runtime, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").write_text("seen")
    mounts = [Mount(str(tmp_path / "empty"), tempfile.gettempdir()), Mount(str(tmp_path / "file"), "/etc/a/b")]
    assert await outcome(await start(runtime, tmp_path, "cat /etc/a/b", mounts=mounts)) == (0, "seen")


@pytest.mark.parametrize(("script", "code"), [("exit 7", 7), ("kill -TERM $$", 143), ("kill -INT $$", 130)])
async def test_exit_codes(runtime, tmp_path, script, code):
    assert await outcome(await start(runtime, tmp_path, script)) == (code, "")


async def test_a_program_that_cannot_run_is_named(runtime, tmp_path):
    with pytest.raises(StartError, match='exec: "/etc/passwd": permission denied'):
        await runtime.start(ContainerConfig(["/etc/passwd"], ENV), tmp_path)


@pytest.mark.parametrize("ending", ["exit", "kill"])
async def test_no_process_outlives_its_container(runtime, tmp_path, ending):
    shim = await start(runtime, tmp_path, f"{DAEMONS}; read _")
    processes = await pids(shim, 3)
    assert all(map(psutil.pid_exists, processes))
    shim.kill() if ending == "kill" else await shim.main.stdin.write(b"\n")
    assert await shim.main.exit_code == (137 if ending == "kill" else 0)
    assert not any(map(psutil.pid_exists, processes))
    await outcome(shim)


def test_neither_process_nor_folder_outlives_a_killed_kubelet():
    program = f"""if True:
        import asyncio
        from pykueue.local.execute.runtime import ContainerConfig, Runtime
        from pykueue.local.sandbox import Sandbox

        async def main():
            runtime = Runtime(sandbox := Sandbox())
            await runtime.probe()
            print(sandbox.folder, flush=True)
            script = {DAEMONS!r} + "; trap '' TERM; while :; do i=$((i+1)); : > $0/$((i%50)); done"
            config = ContainerConfig(["sh", "-c", script, str(sandbox.folder)], {ENV!r})
            shim = await runtime.start(config, sandbox.folder)
            while data := await shim.main.outputs[0].read():
                print(data.decode(), end="", flush=True)

        asyncio.run(main())
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True, process_group=0) as owner:
        folder = Path(owner.stdout.readline().strip())
        processes = [psutil.Process(int(owner.stdout.readline())) for _ in range(3)]
        os.killpg(owner.pid, signal.SIGKILL)
    assert psutil.wait_procs(processes, timeout=60)[1] == []
    until(lambda: not folder.exists(), "the folder's removal")
