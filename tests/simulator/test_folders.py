import re

import pytest
import yaml

from pykueue.api.queues import LocalQueue
from pykueue.simulator import ConfigurationError, Setup
from tests.simulator.setups import queue

QUEUES, OTHER = (yaml.safe_dump_all(queue(name)) for name in ("main", "other"))
TEMPLATE = "apiVersion: kueue.x-k8s.io/v1\nkind: ClusterQueue\nmetadata:\n  name: {{ .Values.name }}\n"
VALUES = "config: |\n  apiVersion: config.kueue.x-k8s.io/v1\n  kind: Configuration\n"
PATCHED = "resources: [q.yaml]\npatches: [{path: p.yaml}]"


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return Setup(tmp_path)

    return folder


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"values.yaml": "replicas: 2"}, "name no queues, were not read: .*values.yaml"),
        ({"Chart.yaml": "apiVersion: v2\nname: queues"}, "Chart.yaml"),
        ({"patch.json": '[{"op": "remove", "path": "/a"}]'}, "patch.json"),
        ({"job.yaml": "{{- if .Values.job }}\nkind: Job\n{{- end }}"}, "job.yaml"),
        ({"values.yaml": VALUES}, "--config: .*values.yaml"),
        ({"more.yaml": TEMPLATE}, "helm template: .*more.yaml"),
        ({"old/q.yaml": OTHER}, "Folders below the queues were not read: .*old"),
        ({"kustomization.yaml": "resources: [q.yaml, ../absent]", "unlisted.yaml": OTHER}, "missing: ../absent"),
        ({"kustomization.yaml": PATCHED, "p.yaml": "kind: Deployment"}, "applies these fields: patches"),
    ],
)
def test_what_is_passed_over_is_named(folder, files, note):
    setup = folder({"q.yaml": QUEUES} | files).changed()
    assert list(setup.objects(LocalQueue)) == ["default/main"]
    assert re.search(note, *setup.notes())


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ({"a/q.yaml": QUEUES, "b/c/q.yaml": OTHER, ".git/q.yaml": TEMPLATE}, ["default/main", "default/other"]),
        (
            {
                "kustomization.yaml": "namespace: lab\nresources: [base, q.yaml]",
                "q.yaml": OTHER,
                "base/kustomization.yaml": "namespace: base\nresources: [q.yaml]",
                "base/q.yaml": QUEUES,
            },
            ["lab/main", "lab/other"],
        ),
    ],
)
def test_queues_in_folders_below(folder, files, keys):
    setup = folder(files)
    assert (list(setup.objects(LocalQueue)), list(setup.notes())) == (keys, [])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Chart.yaml": "name: a", "templates/q.yaml": TEMPLATE}, "render them with helm template"),
        ({"q.yaml": QUEUES, "bad.yaml": "kind: ClusterQueue\nspec: ["}, "bad.yaml: line 2"),
        ({"q.yaml": QUEUES, "bad.yaml": "kind: ClusterQueue"}, "apiVersion is missing"),
        ({"q.yaml": QUEUES, "kustomization.yaml": PATCHED, "p.yaml": "kind: ClusterQueue"}, "kubectl kustomize"),
        ({"kustomization.yaml": "patches: [{target: {kind: Cohort}, patch: x}]"}, "kubectl kustomize"),
        ({"kustomization.yaml": "resources: [.]"}, "includes itself"),
        ({"kustomization.yaml": "resources: q.yaml"}, "correct the kustomization"),
        ({"dev/q.yaml": QUEUES, "prod/q.yaml": yaml.safe_dump_all(queue(cpus=9))}, "give one of the two folders"),
    ],
)
def test_a_folder_that_would_give_wrong_figures(folder, files, message):
    with pytest.raises(ConfigurationError, match=message):
        folder(files)
