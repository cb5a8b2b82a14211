import re
import signal
import subprocess
import sys

import psutil
import pytest
from rich.console import Console

from pykueue.cli._demo_view import LiveView
from pykueue.local.demo.board import Board, JobRow, QueueRow, State
from pykueue.local.demo.player import JOBS, STORY


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "pykueue", "demo"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as demo:
        yield demo
        demo.kill()


@pytest.mark.cluster
def test_every_job_finishes_and_nothing_is_left(demo, tmp_path):
    output = demo.stdout.readline() + demo.stdout.readline()
    servers = psutil.Process(demo.pid).children(recursive=True)
    output += demo.stdout.read()

    assert demo.wait() == 0, output
    assert "\x1b" not in output
    assert sorted(re.findall(r"job (\S+): Finished", output)) == sorted(JOBS)
    assert "Preempted (GPUs reclaimed by owner)" in output
    assert [scene.outcome for scene in STORY if scene.outcome not in output] == []
    assert len(servers) >= 5
    assert not any(server.is_running() for server in servers)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.cluster
def test_ctrl_c_during_start_up_is_a_clean_failure(demo, tmp_path):
    while "kube-apiserver" not in [server.name() for server in psutil.Process(demo.pid).children()]:
        assert demo.poll() is None
    servers = psutil.Process(demo.pid).children()
    demo.send_signal(signal.SIGINT)

    assert demo.stdout.read().splitlines()[1:] == ["Aborted!"]
    assert demo.wait() == 1
    assert not any(server.is_running() for server in servers)
    assert list(tmp_path.iterdir()) == []


def test_the_live_view_fits_80_columns_and_shows_text_as_it_is():
    console = Console(width=80)
    view = LiveView()
    job = JobRow("sweep-1", "research", gpus=4, priority=0, state=State.WAITING, note="[red]no flavor[/red]")
    queues = {"research": QueueRow("research", 8, 10, 2, 1), "product": QueueRow("product", 8, 6, 0, 0)}
    view.show(Board(queues, {job.name: job}))
    view.say(longest := max((line for scene in STORY for line in (scene.opening, scene.outcome)), key=len))
    with console.capture() as capture:
        console.print(view.renderable)

    screen = capture.get()
    assert re.search(r"research +(■ ){10} +8/8 own, 2 borrowed, 1 waiting", screen)
    assert re.search(r"product +(■ ){6}(□ ){2} +6/8 own", screen)
    assert re.search(r"sweep-1 +research +4 +0 +○ Waiting +\[red\]no flavor\[/red\]", screen)
    assert longest in screen
