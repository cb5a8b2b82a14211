import re

import pytest
import yaml

from pykueue.api.config import ConfigurationError
from pykueue.api.meta import Untyped
from pykueue.jobs import JobError, described_kinds
from pykueue.jobs.fields import FieldPath
from tests.jobs.kinds.samples import EXAMPLE, job, pod, settled

TEXT = (EXAMPLE / "job-kind.yaml").read_text()


@pytest.fixture
def load(tmp_path):
    def load(text=None, **changes):
        path = tmp_path / "kinds.yaml"
        path.write_bytes((yaml.safe_dump(yaml.safe_load(TEXT) | changes) if text is None else text).encode())
        return described_kinds(path)

    return load


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a.b", [1]),
        (".a.b", [1]),
        ("a[*]", [1, 2]),
        ("a['x.y/z']", [2]),
        ("list[1].n", [4]),
        ("list[*].n", [3, 4]),
        ("list[7]", []),
        ("list.n", []),
        ("a.b.c", []),
    ],
)
def test_paths(text, values):
    path = FieldPath.parse(text)
    assert path.values({"a": {"b": 1, "x.y/z": 2}, "list": [{"n": 3}, {"n": 4}, None]}) == values
    assert str(path) == text.removeprefix(".")


def test_several_documents_as_windows_saves_them(load):
    text = f"\ufeff---\n{TEXT}---\n# nothing\n---\n{TEXT.replace('imulation', 'weep')}".replace("\n", "\r\n")
    assert [kind.name for kind in load(text)] == ["example.com/simulation", "example.com/sweep"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"apiVersion": "v1"}, "apiVersion: is 'v1'; use pykueue.dev/v1beta1"),
        ({"suspended": "a"}, "suspended: unknown field; did you mean suspend?"),
        ({"suspend": None}, "suspend: is missing"),
        ({"suspend": True}, "suspend: true is not a path"),
        ({"suspend": "spec..paused"}, "suspend: 'spec..paused' is not a path"),
        ({"suspend": "status.paused"}, "suspend: must be a boolean outside status"),
        ({"suspend": "a" + ".a" * 32}, "suspend: has 33 steps"),
        ({"resource": {"group": "a.b", "version": "v1", "kind": "A"}}, "resource.plural: is missing"),
        ({"resource": {"group": "a/b", "version": "v1", "kind": "A", "plural": "as"}}, "resource.group: 'a/b'"),
        ({"podSets": None}, "podSets: is missing"),
        ({"podSets": [{"template": "t"}]}, "podSets[0]: has no name"),
        ({"podSets": [{"name": "a", "template": "t[*]"}]}, "podSets[0].template: must lead to one field"),
        ({"podSets": [{"name": "a", "template": "t", "count": 2}]}, "podSets[0].count: 2 is not a path"),
        ({"podSets": [{"name": "a", "nameField": "n", "template": "t"}]}, "podSets[0]: has both name and nameField"),
        ({"podSets": [{"name": "a", "at": "x[*]", "template": "t"}]}, "podSets[0]: would give several pod sets one"),
        ({"podSets": [{"name": "a", "template": t} for t in "tu"]}, "podSets[1]: repeats the name a"),
        ({"podSets": [{"name": n, "template": "t"} for n in "ab"]}, "podSets[1]: shares its template"),
        ({"active": {}}, "active: takes either condition or field"),
        ({"ready": {"condition": "A", "in": ["False"]}}, "ready: a condition is only ever tested for True"),
        ({"failed": {"field": "f", "in": ["a"], "notIn": ["b"]}}, "failed: has both in and notIn"),
        ({"failed": {"field": "f", "in": []}}, "failed.in: has 0 entries"),
        ({"text": "# only this"}, "describes nothing"),
        ({"text": "- a"}, "document 1 is not a YAML mapping"),
        ({"text": f"{TEXT}---\n{TEXT}reddy: 1"}, "document 2: reddy: unknown field; did you mean ready?"),
        ({"text": "a: " + "[" * 100}, "line 1, column 35: nested too deeply"),
    ],
)
def test_a_faulty_description_names_the_file_the_field_and_the_fix(load, changes, message):
    with pytest.raises(ConfigurationError, match=re.escape(f"kinds.yaml: {message}")):
        load(**changes)


def test_a_mapping_gives_its_keys_as_names_and_ready_defaults_to_active(load):
    [kind] = load(podSets=[{"at": "spec.roles[*]", "template": "pod", "count": "n"}], ready=None)
    roles = {"Worker": {"pod": pod(), "n": 0}, "Chief": {"pod": pod()}}
    seen = kind.view(Untyped.of({"spec": {"roles": roles}, "status": {"pods": ["a"]}}), None)
    assert [(each.name, each.count) for each in seen.pod_sets()] == [("chief", 1), ("worker", 0)]
    assert seen.pods_ready
    with pytest.raises(JobError, match=re.escape("spec.roles[*]: is missing")):
        kind.view(Untyped.of({}), None).pod_sets()


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ({"solvers": "2"}, ".solvers: '2' is not valid here; write a whole number"),
        ({"solvers": True}, ".solvers: true is not valid here"),
        ({"solvers": -1}, ".solvers: -1 is not a count"),
        ({"solvers": 2**31}, ".solvers: 2147483648 is not a count"),
        ({"name": None}, ".name: is missing"),
        ({"name": "far_north"}, ".name: 'far_north' cannot name a pod set"),
        ({"name": "coordinator"}, ": another pod set is named coordinator"),
        ({"template": None}, ".template: is missing"),
        ({"template": {}}, ".template.spec.containers: is missing"),
        ({"template": pod(cpu="lots")}, ".template.spec.containers[0].resources.requests[cpu]: "),
        ({"template": pod(cpu="-1")}, ".template.spec.containers[0].resources.requests[cpu]: "),
        ({"template": pod(nodeSelector={"a.b/c": 1})}, ".template.spec.nodeSelector['a.b/c']: 1 is not valid here"),
    ],
)
def test_a_job_that_cannot_be_interpreted_names_the_field_and_can_be_stopped(region, message):
    broken = job("Simulation", regions=[{"name": "north", "template": pod()} | region])
    with pytest.raises(JobError, match="^" + re.escape(f"spec.regions[0]{message}")):
        broken.pod_sets()
    assert settled("Simulation", broken, lambda each: each.stop(job("Simulation").pod_sets())).suspended
