import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pykueue.api.metrics import METRICS

FOLDER = Path(__file__).parents[2] / "monitoring"
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool (from Prometheus) is not on PATH")


@pytest.mark.parametrize("file", ["alerts.yaml", "grafana.json"])
def test_only_metrics_that_exist_are_used(file):
    used = set(re.findall(r"\b(?:multi|py)?kueue_[a-z_]+", (FOLDER / file).read_text()))
    assert used
    assert {name.removesuffix("_bucket") for name in used} <= {metric.name for metric in METRICS}


@needs_promtool
def test_each_alert_fires_for_its_fault_alone():
    subprocess.run(["promtool", "check", "rules", "alerts.yaml"], cwd=FOLDER, check=True)
    subprocess.run(["promtool", "test", "rules", "alerts.test.yaml"], cwd=FOLDER, check=True)


@needs_promtool
def test_the_dashboards_queries_are_valid(tmp_path):
    panels = json.loads((FOLDER / "grafana.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "5m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yaml"], check=True)
