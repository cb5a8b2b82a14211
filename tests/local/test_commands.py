from math import inf

import pytest

from pykueue.local.pods import Run, predict


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        ([], Run(0)),
        (["python", "train.py"], Run(0)),
        (["sleep", "5"], Run(5)),
        (["/bin/sleep", ".5"], Run(0.5)),
        (["sleep", "1m", "30s"], Run(90)),
        (["sleep", "infinity"], Run(inf)),
        (["sleep", "9" * 400], Run(inf)),
        (["sleep", "soon"], Run(0)),
        (["sleep", "-1"], Run(0)),
        (["sh", "-c", "sleep 5"], Run(5)),
        (["/bin/bash", "-euc", "echo hi && sleep 2; exec sleep '3'"], Run(5)),
        (["sh", "-c", "# sleep 9; exit 3\r\nsleep 2 # then exit 1\r\n"], Run(2)),
        (["sh", "-c", "echo sleep 5"], Run(0)),
        (["sh", "-c", "while true; do sleep 1; done"], Run(inf)),
        (["sh", "-c", "exit 1"], Run(0, 1)),
        (["sh", "-c", "sleep 2; exit 42; sleep 9"], Run(2, 42)),
        (["sh", "-c", "sleep 2; exit; false"], Run(2)),
        (["sh", "-c", "sleep 2 || exit 1"], Run(2)),
        (["false"], Run(0, 1)),
        (["sh", "-c"], Run(0)),
    ],
)
def test_predicts_duration_and_exit_code(argv, expected):
    assert predict(argv) == expected
