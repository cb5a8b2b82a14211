"""What needs no cluster: parsing, printing and completion."""

import json
import shlex
import sys
from datetime import timedelta

import click
import pytest
from click.testing import CliRunner

from pykueue.cli import _plugin, _top_view, main
from pykueue.cli._options import duration
from pykueue.cli._output import short_duration
from pykueue.client import QueueNode, Quota


def invoke(line, input=None, **env):
    return CliRunner().invoke(
        main, shlex.split(line), input, {"KUBECONFIG": "/nonexistent", **env}, catch_exceptions=False
    )


@pytest.mark.parametrize(
    ("line", "code", "problem"),
    [
        ("lsit", 2, "No such command 'lsit'"),
        ("--context other controller", 2, "controller does not take --context"),
        ("list cq -o wide", 2, "'wide' is not one of json"),
        ("list cq --active maybe", 2, "'maybe' is not a valid boolean"),
        ("list pods", 2, "Missing option '--for'"),
        ("create cq q --nominal-quota cpu=1", 2, "is not of the form FLAVOR:RESOURCE=QUANTITY"),
        ("create cq q --nominal-quota f:cpu=1,f:cpu=2", 2, "'cpu' is given twice"),
        ("create cq q --nominal-quota f:cpu=lots", 2, "'lots' is not a quantity"),
        ("create rf f --node-labels a", 2, "'a' is not of the form KEY=VALUE"),
        ("delete workload", 2, "either names or --all"),
        ("delete workload a -A", 2, "-A goes with --all"),
        ("submit", 2, "Give an --image"),
        ("submit --image i -t soon", 2, "'soon' is not a length of time"),
        ("submit --image \udcff --dry-run client -o json", 2, "use UTF-8 in arguments"),
        ("submit -f job.yaml --cpu 1", 2, "--cpu does not go with -f"),
        ("submit -f missing.yaml", 1, "missing.yaml"),
        ("submit -f -", 1, "holds no object"),
        ("list cq", 1, "found no kubeconfig"),
        ("get cq", 1, "needs kubectl; install it"),
    ],
)
def test_an_error_is_one_line(line, code, problem):
    result = invoke(line, input="", PATH="")
    [message] = result.output.splitlines()
    assert result.exit_code == code and message.startswith("Error: ") and problem in message


@pytest.mark.parametrize(
    "line",
    [
        "create cq q --dry-run client -o json",
        "create --dry-run=client -o=json clusterqueue q",
        "-n=x create --cohort lq -ojson --show-managed-fields=true cq --dry-run client q",
    ],
)
def test_flags_are_spelt_and_placed_as_for_kubectl(line):
    body = json.loads(invoke(line).stdout)
    assert (body["kind"], body["metadata"]) == ("ClusterQueue", {"name": "q"})


def test_a_submitted_command_is_left_as_typed():
    body = json.loads(invoke("submit --image i --dry-run client -o json -- run -n=3 --wait=true -h").stdout)
    assert body["spec"]["template"]["spec"]["containers"][0]["command"] == ["run", "-n=3", "--wait=true", "-h"]


def test_kubectl_gets_the_arguments_as_typed(tmp_path):
    (kubectl := tmp_path / "kubectl").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.args"\nexit 3\n')
    kubectl.chmod(0o755)
    assert invoke("--as-group a --as-group b get -ojson kwl 'x y' -n ns", PATH=str(tmp_path)).exit_code == 3
    expected = ["get", "workloads.kueue.x-k8s.io", "--as-group=a", "--as-group=b", "-ojson", "x y", "-n", "ns"]
    assert (tmp_path / "kubectl.args").read_text().splitlines() == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["su"], ["submit", ":4"]),
        (["list", "c"], ["clusterqueue", ":4"]),
        (["list", "kwl", "--status", "p"], ["pending", ":4"]),
        (["stop", "cq", ""], [":4"]),
        (["submit", "-f", ""], [":0"]),
    ],
)
def test_completion_as_a_kubectl_plugin(words, expected, monkeypatch, capsys):
    monkeypatch.setenv("KUBECONFIG", "/nonexistent")
    monkeypatch.setattr(sys, "argv", ["kubectl_complete-kueue", *words])
    _plugin.complete()
    assert [line.partition("\t")[0] for line in capsys.readouterr().out.splitlines()] == expected


def test_completion_scripts_and_help():
    assert "_PYKUEUE_COMPLETE=zsh_complete" in invoke("completion zsh").stdout
    assert "--nominal-quota" in invoke("help create cq").stdout


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1h30m", 5400), ("1.5d", 129600), ("250ms", 0.25)])
def test_reading_a_duration(text, seconds):
    assert duration(text) == seconds


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-5, "0s"), (119, "119s"), (120, "2m"), (200, "3m20s"), (4000, "66m"), (12000, "3h20m"), (200000, "2d7h")],
)
def test_writing_a_duration(seconds, text):
    assert short_duration(timedelta(seconds=seconds)) == text


def test_the_tree_of_top():
    local = QueueNode("LocalQueue", "main", "ml", pending=2, admitted=1, quotas=[Quota("f", "cpu", used=5000)])
    memory = Quota("f", "memory", 2**32, 3 * 2**29 + 1)
    busy = QueueNode("ClusterQueue", "a", pending=2, admitted=1, children=[local])
    busy.quotas = [Quota("f", "cpu", 4000, 5000, borrowed=1000), memory]
    idle = QueueNode("ClusterQueue", "b", problem="Held\x1b[2J\nup", quotas=[Quota("f", "cpu", 4000, lent=1000)])
    root = QueueNode("Cohort", "org", pending=2, admitted=1, children=[busy, idle])
    assert [click.unstyle(line) for line in _top_view.lines([root])] == [
        "QUEUE          PENDING  ADMITTED  FLAVOR  RESOURCE  USAGE                 USED/QUOTA",
        "org (cohort)         2         1",
        "├─ a                 2         1  f       cpu       ████████████████▓▓▓▓  5/4         borrows 1",
        "│  │                              f       memory    ███████·············  1.5Gi/4Gi",
        "│  └─ ml/main        2         1  f       cpu                             5",
        "└─ b                 0         0  f       cpu       ▒▒▒▒▒···············  0/4         lends 1  Held?[2J up",
    ]
