"""`pykueue migrate` on manifest files."""

import json
import random
import re
from textwrap import dedent

import pytest
import yaml
from click.testing import CliRunner

from pykueue.api.manifests import ConfigurationError
from pykueue.api.v1beta1 import convert
from pykueue.cli import main
from pykueue.upgrade.files import convert_file
from tests.api.drawn_objects import NAMES, drawn_object

OLD = """\
# Queues of the café team
apiVersion: "kueue.x-k8s.io/v1beta1"   # pinned
kind: ClusterQueue
metadata: {name: team}
spec:
    cohort: 'all'  # everyone
    admissionChecks:
    # finance first
    - budget   # approved by Finance

    - capacity
    flavorFungibility:
        whenCanBorrow: Borrow
    resourceGroups: [{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: 010}]}]}]
---
---
apiVersion: v1
kind: ConfigMap
data:
      cohort:    "kueue.x-k8s.io/v1beta1"
---
just: a document
---
apiVersion: kueue.x-k8s.io/v1alpha1
kind: Queue
spec:
  clusterQueue: team
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: AdmissionCheck
metadata:
  name: budget
spec:
  retryDelayMinutes: 5  # was 15
  controllerName: example.com/budget
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: Workload
spec:
  priorityClassName: gold  # the best
  priorityClassSource: kueue.x-k8s.io/workloadpriorityclass
  priority: 5
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: MultiKueueCluster
spec:
  kubeConfig:  # rotated monthly
    location: east
# the end
"""
NEW = """\
# Queues of the café team
apiVersion: "kueue.x-k8s.io/v1"   # pinned
kind: ClusterQueue
metadata: {name: team}
spec:
    cohortName: 'all'  # everyone
    admissionChecksStrategy:
      admissionChecks:
      # finance first
      - name: budget   # approved by Finance

      - name: capacity
    flavorFungibility:
        whenCanBorrow: MayStopSearch
    resourceGroups: [{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: 010}]}]}]
---
---
apiVersion: v1
kind: ConfigMap
data:
      cohort:    "kueue.x-k8s.io/v1beta1"
---
just: a document
---
apiVersion: kueue.x-k8s.io/v1
kind: LocalQueue
spec:
  clusterQueue: team
---
apiVersion: kueue.x-k8s.io/v1
kind: AdmissionCheck
metadata:
  name: budget
spec:
  # was 15
  controllerName: example.com/budget
---
apiVersion: kueue.x-k8s.io/v1
kind: Workload
spec:
  priorityClassRef:
    group: kueue.x-k8s.io
    kind: WorkloadPriorityClass
    name: gold  # the best
  priority: 5
---
apiVersion: kueue.x-k8s.io/v1
kind: MultiKueueCluster
spec:
  clusterSource:
    kubeConfig:  # rotated monthly
      location: east
# the end
"""
HEAD = "apiVersion: kueue.x-k8s.io/v1beta1\nkind: ClusterQueue\n"


def converted(text):
    return convert_file(text.encode(), "f.yaml", "v1").data.decode()


def migrate(*arguments, stdin=None):
    result = CliRunner().invoke(main, ["migrate", *map(str, arguments)], input=stdin, catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.removesuffix("\n# the end\n")]
)
def test_only_what_must_change_does(saved):
    assert converted(saved(OLD)) == saved(NEW)
    assert converted(saved(NEW)) == saved(NEW)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{admissionChecks: [a, b]}", "{admissionChecksStrategy: {admissionChecks: [{name: a}, {name: b}]}}"),
        ("\n  admissionChecks: [a]", "\n  admissionChecksStrategy:\n    admissionChecks: [{name: a}]"),
        ("{admissionChecks: [], cohort: a}", "{cohortName: a}"),
        ("{cohort: a, admissionChecks: [], admissionChecksStrategy: {}}", "{cohortName: a}"),
        ("\n  cohort:\n  admissionChecks: null\n  stopPolicy: None", "\n  cohortName:\n  stopPolicy: None"),
    ],
)
def test_flow_style_and_empty_fields(old, new):
    assert converted(f"{HEAD}spec: {old}\n") == f"{HEAD}spec: {new}\n".replace("v1beta1", "v1")


@pytest.mark.parametrize("style", ["block", "commented", "flow", "json"])
def test_any_object_in_any_style_says_what_the_webhook_would(style):
    for seed in range(44):
        obj = drawn_object(NAMES[seed % len(NAMES)], "v1beta1", seed)
        text = json.dumps(obj, indent=2) if style == "json" else yaml.safe_dump(obj, default_flow_style=style == "flow")
        if style == "commented":
            rng = random.Random(seed)
            text = "".join(
                f"{line}{rng.choice(['', f'  # {n}', f'{chr(10)}# {n}'])}\n" for n, line in enumerate(text.splitlines())
            )
        new = converted(text)
        assert (json.loads if style == "json" else yaml.safe_load)(new) == convert(obj, "v1"), seed
        assert sorted(re.findall("#.*", new)) == sorted(re.findall("#.*", text)), seed


def test_lists_and_anchors():
    old = """
        apiVersion: &version kueue.x-k8s.io/v1beta1
        kind: ClusterQueueList
        items:
        - {apiVersion: *version, kind: ClusterQueue, spec: &shared {cohort: a}}
        - spec:
            <<: *shared
            stopPolicy: Hold
    """
    assert converted(dedent(old)) == dedent(old).replace("v1beta1", "v1").replace("cohort", "cohortName")


def test_an_anchor_that_other_data_shares_is_refused():
    with pytest.raises(ConfigurationError, match="shared through a YAML anchor"):
        converted(f"{HEAD}metadata: {{labels: &both {{cohort: a}}}}\nspec: *both\n")


def test_printing_changes_no_file_and_tells_what_was_dropped(tmp_path):
    (file := tmp_path / "queues.yaml").write_bytes(OLD.encode())
    note = f"{file}: line 29: AdmissionCheck budget: dropped spec.retryDelayMinutes, which had no effect\n"
    assert migrate(file) == (0, NEW, note)
    assert migrate(file, "-i", "--dry-run")[1] == f"{file}: 5 objects would be converted to v1\n"
    assert migrate(file, "-", stdin=HEAD)[1] == f"{NEW}---\n{HEAD.replace('v1beta1', 'v1')}"
    assert migrate("-", "--to=v1beta2", stdin=NEW)[1] == re.sub(r"(k8s\.io/v1)\b", r"\1beta2", NEW)
    assert file.read_bytes() == OLD.encode()


def test_in_place_converts_a_folder_and_leaves_the_files_that_it_cannot(tmp_path):
    files = {"good.yml": OLD, "old.yaml": OLD + "---\n" + HEAD.replace("v1beta1", "v1alpha2"), "chart.yaml": "{{ if"}
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "good.yml").chmod(0o640)
    code, out, err = migrate("--in-place", tmp_path)
    assert (code, out) == (1, f"{tmp_path}/good.yml: 5 objects converted to v1\n")
    assert "old.yaml: line 51: ClusterQueue: apiVersion: 'v1alpha2' cannot be converted" in err
    assert {each.name: each.read_bytes().decode() for each in tmp_path.iterdir()} == files | {"good.yml": NEW}
    assert (tmp_path / "good.yml").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("kueue.x-k8s.io/queue-name: {{ .Values.queue }}", 0),
        ("apiVersion: kueue.x-k8s.io/v1  # was kueue.x-k8s.io/v1beta1", 0),
        ("apiVersion: config.kueue.x-k8s.io/v1beta1", 0),
        ("apiVersion: kueue.x-k8s.io/v1beta1", 1),
        ("apiVersion: kueue.x-k8s.io/{{ .Values.version }}", 1),
    ],
)
def test_a_template_fails_only_if_it_has_something_to_convert(tmp_path, line, expected):
    (path := tmp_path / "template.yaml").write_text(text := f"{{{{- if .Values.on }}}}\n{line}\n{{{{- end }}}}\n")
    assert migrate("--in-place", tmp_path)[:2] == (expected, "")
    assert migrate(path)[:2] == (expected, "" if expected else text)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (HEAD.encode("utf-16"), "is not UTF-8"),
        (b"a: [", "line 1"),
        (b"a: " + b"[" * 200, "nested too deeply"),
        (HEAD.replace("Queue", "queue").encode(), "did you mean ClusterQueue?"),
    ],
    ids=["UTF-16", "unfinished", "deep", "misspelt"],
)
def test_a_faulty_file_is_named_with_the_cause_and_nothing_is_printed(data, said):
    code, out, err = migrate("-", stdin=data)
    assert (code, out) == (1, "")
    assert err.startswith("standard input: ")
    assert said in err
