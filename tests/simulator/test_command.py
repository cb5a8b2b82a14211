import csv
import json
import subprocess
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from pykueue.api.crds import custom_resource_definitions
from pykueue.cli import _simulation_view, main
from pykueue.local import ControlPlane
from pykueue.simulator import Setup, generate_jobs, simulate
from tests.simulator.setups import manifest, queue

EXAMPLE = Path(__file__).parents[2] / "examples/simulation"
LOG = "1 0 0 100 3 -1 -1 3 100{0}\n2 1 0 50 4 -1 -1 4 50{0}\n3 2 0 500 1 -1 -1 1 500{0}\n4 3 0 -1 1 -1 -1 1 9{0}\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("queues.yaml").write_text(yaml.safe_dump_all(queue()))
    Path("strict.yaml").write_text(yaml.safe_dump_all(queue(queueingStrategy="StrictFIFO")))
    Path("backfill.yaml").write_text(yaml.safe_dump(manifest("ClusterQueuePolicy", "main", {"backfill": {}})))
    Path("log.swf").write_text(LOG.format(" -1" * 9))


def run(arguments, *more):
    return CliRunner().invoke(main, ["simulate", *arguments.split(), *map(str, more)], catch_exceptions=False)


def setups(arguments):
    return json.loads(run(arguments).stdout)["setups"]


def test_json_has_the_figures_at_the_top_and_counts_dropped_rows():
    result = run("--queues queues.yaml --jobs log.swf --output json")
    figures = json.loads(result.stdout)
    assert (figures["mean_wait_seconds"], figures["dropped_rows"]) == (167, 1)
    assert figures["mean_bounded_slowdown"] == pytest.approx((1 + 551 / 50 + 1) / 3)
    assert figures["cluster_queues"]["main"]["max_big_job_wait_seconds"] == 501
    assert result.stderr == "Note: Dropped 1 row for having no run time: line 4.\n"


def test_the_given_configuration_outranks_one_in_a_change():
    header = {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
    Path("plain.yaml").write_text(yaml.safe_dump(header))
    Path("free.yaml").write_text(yaml.safe_dump(header | {"resources": {"excludeResourcePrefixes": ["cpu"]}}))
    arguments = "--queues queues.yaml --change free.yaml --jobs log.swf --output json"
    waits = [[each["mean_wait_seconds"] for each in setups(arguments + more)] for more in ("", " --config plain.yaml")]
    assert waits == [[167, 0], [167, 167]]


def test_setups_compare_side_by_side():
    arguments = "--queues queues.yaml --queues strict.yaml --change backfill.yaml --jobs log.swf"
    lines = [" ".join(line.split()) for line in run(arguments).stdout.splitlines()]
    assert lines[0] == "queues strict backfill"
    assert "Longest big-job wait 8.3 min 1.6 min 1.6 min" in lines
    assert [each["name"] for each in json.loads(run(f"{arguments} -o json").stdout)["setups"]] == lines[0].split()


def test_the_example_has_a_row_for_each_queue_and_setup():
    changes = "--change", EXAMPLE / "backfill.yaml", "--change", EXAMPLE / "protected.yaml"
    result = run("--queues", EXAMPLE / "queues.yaml", *changes, "--jobs", EXAMPLE / "jobs.csv")
    rows = [line.split()[:3] for line in result.stdout.partition("CLUSTERQUEUE")[2].splitlines()[1:]]
    setups = "queues", "backfill", "protected"
    assert rows == [[name, setup, jobs] for name, jobs in (("product", "3"), ("research", "7")) for setup in setups]
    assert result.stderr == ""


def test_who_gains_and_who_loses():
    Path("jobs.csv").write_text("user,priority,submit,duration,cpu\nann,,0,60,3\nbob,5,10,60,4\ncy,,20,600,1\n")
    arguments = "--queues queues.yaml --queues strict.yaml --jobs jobs.csv"
    before, after = setups(f"{arguments} -o json")
    assert [each["users"]["bob"]["mean_wait_seconds"] for each in (before, after)] == [610, 50]
    assert [(name, each["jobs"]) for name, each in after["priorities"].items()] == [("5", 1), ("(default)", 2)]
    rows = [line.split() for line in run(f"{arguments} --html report.html").stdout.splitlines()]
    changes = {row[0]: " ".join(row[-2:]) for row in rows if row[1:2] == ["strict"]}
    assert (changes["ann"], changes["bob"], changes["cy"], changes["5"]) == ("0 s", "-9.3 min", "+1.7 min", "-9.3 min")
    assert "<td>+1.7 min</td>" in Path("report.html").read_text()


def test_a_table_of_many_users_shows_those_who_wait_longest():
    Path("jobs.csv").write_text("user,submit,duration,cpu\n" + "".join(f"u{each},0,60,4\n" for each in range(30)))
    table = run("--queues queues.yaml --jobs jobs.csv").stdout.partition("USER (20 OF 30)")[2].splitlines()[1:]
    assert [line.split()[0] for line in table] == [f"u{each}" for each in range(29, 9, -1)]


def test_a_long_run_tells_its_progress(monkeypatch):
    monkeypatch.setattr(_simulation_view, "LINE_INTERVAL", 0)
    result = run("--queues queues.yaml --generate 20 --seed 1 -o json")
    assert result.stderr.endswith("queues: 20 of 20 jobs have ended\n")
    assert json.loads(result.stdout)["finished"] == 20


def test_names_stay_text_in_a_terminal_and_a_spreadsheet():
    Path("jobs.csv").write_text("name,submit,duration,cpu\n=1+1,0,10,4\nb,1,10,4\n\x1b[2J[red],0,10,9\n")
    result = run("--queues queues.yaml --jobs jobs.csv --outcomes outcomes.csv")
    assert r"Job '\x1b[2J[red]' (line 4) is stuck" in result.stderr
    rows = [
        (row["name"], row["state"], row["wait"])
        for row in csv.DictReader(Path("outcomes.csv").read_text().splitlines())
    ]
    assert rows == [("'=1+1", "Finished", "0"), ("b", "Finished", "9"), ("\x1b[2J[red]", "Stuck", "")]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--jobs log.swf", 2, "Give --queues or --from-cluster"),
        ("--queues queues.yaml", 2, "Give either --jobs or --generate"),
        ("--queues queues.yaml --jobs log.swf --seed 1", 2, "--seed needs --generate"),
        ("--queues queues.yaml --jobs log.swf --context prod", 2, "--context needs --from-cluster"),
        ("--queues queues.yaml --generate 1 --load nan", 2, "--load is not a number"),
        ("--queues queues.yaml --jobs log.swf --outcomes log.swf", 2, "--outcomes would overwrite log.swf"),
        ("--queues queues.yaml --jobs log.swf --html absent/report.html", 2, "a folder that exists"),
        ("--queues queues.yaml --jobs absent.csv", 1, "absent.csv: No such file"),
        ("--queues backfill.yaml --jobs log.swf", 1, "backfill.yaml: has no LocalQueue"),
        ("--queues queues.yaml --config backfill.yaml --jobs log.swf", 1, "use Configuration"),
        ("--queues queues.yaml --jobs log.swf --resource a.io/gpu", 1, "a.io/gpu, for which there is no quota"),
    ],
)
def test_mistakes(arguments, code, message):
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


@pytest.mark.cluster
def test_a_snapshot_of_a_cluster_gives_what_the_files_applied_to_it_give():
    config = {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
    config["fairSharing"] = {"preemptionStrategies": ["LessThanInitialShare"]}
    data = {"controller_manager_config.yaml": json.dumps(config)}
    config_map = manifest("ConfigMap", "kueue-manager-config", namespace="kueue-system", apiVersion="v1", data=data)
    Path("crds.json").write_text("".join(map(json.dumps, custom_resource_definitions())))
    Path("config.yaml").write_text(
        yaml.safe_dump_all([manifest("Namespace", "kueue-system", apiVersion="v1"), config_map])
    )
    applied = EXAMPLE / "queues.yaml", EXAMPLE / "backfill.yaml", Path("config.yaml")
    with ControlPlane() as plane:
        kubectl = [plane.binary("kubectl"), "--kubeconfig", plane.admin_kubeconfig, "--cache-dir", plane.sandbox.folder]
        subprocess.run([*kubectl, "create", "--filename=crds.json"], check=True)
        subprocess.run([*kubectl, "wait", "crd", "--all", "--for=condition=Established"], check=True)
        subprocess.run([*kubectl, "apply", *(f"--filename={path}" for path in applied)], check=True)
        kinds = "resourceflavors,clusterqueues,localqueues,clusterqueuepolicies,configmaps"
        Path("dump.yaml").write_bytes(subprocess.check_output([*kubectl, "get", kinds, "-A", "-o", "yaml"]))
        snapshot = Setup.from_cluster(plane.admin_kubeconfig)
        result = run("--from-cluster --queues dump.yaml --generate 100 -o json --kubeconfig", plane.admin_kubeconfig)

    files = Setup(*applied)
    assert snapshot.config.fair_sharing.preemption_strategies == ("LessThanInitialShare",)
    expected = simulate(files, generate_jobs(files, 100)).as_json()["cluster_queues"]
    assert [each["cluster_queues"] for each in json.loads(result.stdout)["setups"]] == [expected, expected]
