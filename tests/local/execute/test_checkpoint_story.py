import re
import subprocess
import sys
from pathlib import Path

import pytest

STORY = Path(__file__).parents[3] / "examples" / "checkpoint"


@pytest.mark.cluster
def test_training_is_preempted_and_resumes_from_its_checkpoint(executing):
    executing.admin("apply", "-f", STORY / "setup.yaml")
    env = executing.env | {"PATH": f"{Path(sys.executable).parent}:{executing.env['PATH']}"}
    told = subprocess.run(["sh", STORY / "story.sh"], env=env, capture_output=True, text=True, timeout=180)

    assert told.returncode == 0, told.stderr
    [saved] = re.findall(r"preempted: saved a checkpoint after epoch (\d+)", told.stdout)
    assert re.findall(r"resuming after epoch (\d+)", told.stdout) == [saved]
    assert re.findall(r"epoch (\d+): loss", told.stdout) == [str(epoch) for epoch in range(1, 31)]
    assert "done: y = 3.0x + 2.0" in told.stdout
