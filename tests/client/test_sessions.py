"""`run`, `exec` and `port-forward`, as a user with the shipped role in one namespace."""

import io
import re
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager

import pytest

from pykueue.client import Client, KubeError
from tests.support.executing import ECHO_SERVER, PATIENCE, Terminal, echoed, until

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(300)]

PYKUEUE = (sys.executable, "-m", "pykueue")
RUN = ("run", "--no-defaults", "--image", "ignored", "--cpu", "1")
IDLE = ("--", "sh", "-c", "echo up; exec sleep 600")


@contextmanager
def started(user, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PYKUEUE, *args], env=user.env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def holding_quota(user):
    return user.get("localqueue", "default")["status"]["reservingWorkloads"]


@pytest.fixture(scope="module")
def lease(executing):
    """Two sessions that start before the other tests, so that their leases run out meanwhile. One client is killed."""
    user = executing.tenant(cpu=2)
    with started(user, *RUN, "--name", "kept", "--", "sh", "-c", "echo up; read line; echo $line") as kept:
        assert kept.stdout.readline() == "up\n"
        with started(user, *RUN, "--name", "orphan", *IDLE) as orphan:
            assert orphan.stdout.readline() == "up\n"
        yield user, kept


@pytest.fixture(scope="module")
def user(executing, lease):
    return executing.tenant(cpu=2, within_cluster_queue="LowerPriority")


def test_run_says_why_it_waits_and_frees_quota_however_it_ends(user):
    with started(user, *RUN, "--cpu", "2", "--name", "first", *IDLE) as first:
        assert first.stdout.readline() == "up\n"
        script = 'echo "$0"; tr a-z A-Z; echo oops >&2; exit 5'
        with started(user, *RUN, "--name", "second", "--", "sh", "-c", script, "$(HOME) $$") as second:
            assert re.match("job.batch/second is waiting: .*cpu", second.stderr.readline())
            first.send_signal(signal.SIGINT)
            assert first.wait(PATIENCE) == 130
            output, errors = second.communicate("piped\n", PATIENCE)
    assert (second.returncode, output, errors.splitlines()[-1]) == (5, "$(HOME) $$\nPIPED\n", "oops")
    assert [job["metadata"]["name"] for job in user.get("jobs")["items"]] == ["second"]
    until(lambda: not holding_quota(user))
    assert "interactive" in user.pykueue("resubmit", "second").stderr


def test_run_gives_a_shell_on_a_terminal(user):
    with Terminal([*PYKUEUE, *RUN], user.env) as terminal:
        terminal.shows_size_as_it_changes()
        terminal.type("sh -c 'echo $((6*7)); exec sleep 600'\n")
        terminal.shows("42\r\n")
        terminal.type("\x03")
        terminal.shows("^C")
        terminal.type("exit 3\n")
        assert terminal.process.wait(PATIENCE) == 3
        assert termios.tcgetattr(terminal.far)[3] & termios.ECHO


def test_a_preempted_session_says_so_and_is_not_queued_again(user):
    metadata = {"name": user.name}
    user.create(
        {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "metadata": metadata, "value": 9}
    )
    with started(user, *RUN, "--name", "victim", *IDLE) as victim, Client(kubeconfig=user.kubeconfig) as kueue:
        assert victim.stdout.readline() == "up\n"
        output = io.StringIO()
        options = {"image": "ignored", "requests": {"cpu": 1}, "pods": 2, "priority_class": user.name}
        code = kueue.run(command=["sh", "-c", "echo $RANK; cat"], stdin=b"in", stdout=output, **options)
        assert (code, output.getvalue()) == (0, "0\nin")
        assert victim.wait(PATIENCE) == 1
        assert "job.batch/victim was preempted: " in victim.stderr.read()
    assert "not found" in user.kubectl("get", "job", "victim").stderr


def test_exec_and_port_forward_take_a_jobs_name(user):
    with Client(kubeconfig=user.kubeconfig) as kueue:
        job = kueue.submit(image="ignored", name="web", pods=2, command=[sys.executable, "-c", ECHO_SERVER])
        until(lambda: [pod["status"]["phase"] for pod in kueue.pods(job)] == ["Running"] * 2)
        ports = until(lambda: len(lines := sorted((e.pod, int(e.text)) for e in kueue.logs(job))) == 2 and lines)
        done = user.pykueue("exec", "web", "--pod", "1", "--", "sh", "-c", "echo $RANK; cat; exit 6", input="in")
        assert (done.returncode, done.stdout) == (6, "1\nin")
        with pytest.raises(KubeError, match="no running pod '7'; it has web-0-"):
            kueue.exec(job, ["true"], pod="7")
        with pytest.raises(KubeError, match="container nope is not valid"):
            kueue.exec(job, ["true"], container="nope")
        with kueue.port_forward(job, ports[1][1], pod="1") as port:
            assert echoed(port, b"x" * 2**22) == b"x" * 2**22
        with started(user, "port-forward", "job/web", f":{ports[0][1]}") as forward:
            port = int(re.search(r":(\d+) ", forward.stdout.readline())[1])
            assert [echoed(port, b"one"), echoed(port, b"two")] == [b"one", b"two"]
            kueue.stop(job)
            assert forward.wait(PATIENCE) == 0
        kueue.cancel(job)


def test_a_session_lasts_as_long_as_its_client_and_no_longer(lease):
    user, kept = lease
    until(lambda: "DeadlineExceeded" in str(user.get("job", "orphan")["status"]) and holding_quota(user) == 1)
    assert re.search("orphan .* Failed .* client", user.pykueue("jobs").stdout)
    assert kept.communicate("still here\n", PATIENCE)[0] == "still here\n"
    assert kept.returncode == 0
