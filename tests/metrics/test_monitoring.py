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


def queries():
    """The query of each panel, with Grafana's variables filled in."""
    text = (FOLDER / "grafana.json").read_text()
    for name, value in (("$__rate_interval_ms", "300000"), ("$__rate_interval", "5m"), ("$queue", ".*")):
        text = text.replace(name, value)
    return {panel["title"]: target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]}


@needs_promtool
def test_a_counters_first_event_shows_but_not_all_that_came_before_the_first_scrape(tmp_path):
    counter = 'kueue_evicted_workloads_total{{instance="{0}", cluster_queue="a", reason="{0}"}}'.format
    series = {
        'pykueue_leading{instance="watched"}': "1x10",
        counter("watched"): "_x8 1 1 1",
        'pykueue_leading{instance="found"}': "_x8 1 1 1",
        counter("found"): "_x8 900 900 900",
    }
    samples = [{"labels": '{reason="watched"}', "value": 0.2}, {"labels": '{reason="found"}', "value": 0}]
    test = {
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "interval": "1m",
        "promql_expr_test": [{"expr": queries()["Evictions a minute"], "eval_time": "10m", "exp_samples": samples}],
    }
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yaml"], check=True)


@needs_promtool
def test_the_dashboards_queries_are_valid(tmp_path):
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries().values())]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yaml"], check=True)
