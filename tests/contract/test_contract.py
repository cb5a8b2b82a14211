import copy
import importlib
import re

import click
import pytest

import pykueue.client
import pykueue.local
from pykueue.api.config import Configuration
from pykueue.api.crds import custom_resource_definitions
from pykueue.cli.install import controller
from tools.contract import documented, reference, snapshot, surface
from tools.contract.breaks import breaks


def test_nothing_that_was_promised_is_broken():
    assert breaks(snapshot.read(), surface.surface()) == []


def test_the_snapshot_and_the_reference_are_current():
    assert snapshot.FILE.read_text() == snapshot.render(surface.surface()), "run `make generate`"
    assert reference.FILE.read_text() == reference.render(), "run `make generate`"


@pytest.mark.parametrize("package", documented.PAGES)
def test_a_package_exports_what_the_manual_shows(package):
    exported = importlib.import_module(package).__all__
    assert [name for name in exported if not documented.shows(package, name)] == []


def test_what_the_manual_imports_is_in_the_snapshot():
    text = "\n".join(
        page.read_text() for page in [documented.DOCS.with_name("README.md"), *documented.DOCS.glob("*.md")]
    )
    imported = {
        f"python {module}.{name}"
        for module, names in re.findall(r"from (pykueue[.\w]*) import (.+)", text)
        for name in names.split(", ")
    }
    assert "python pykueue.client.Client" in imported
    assert imported - snapshot.read().keys() == set()


def test_the_reference_says_what_every_field_means():
    assert re.findall(r"^\| `((?:spec|status)\S*)` .*\|  \|$", reference.render(), re.MULTILINE) == []


def test_the_manual_names_every_setting():
    pages = ("configuration", "devices", "metrics", "multicluster")
    words = set(re.findall(r"\w+", "".join((documented.DOCS / f"{page}.md").read_text() for page in pages)))
    paths = (path for path, _ in surface.settings("", Configuration))
    # Below these are Kubernetes' own types, and settings that have no effect.
    own = (re.sub(r"(Selector|\.execConfig|^\.controller)\..*", r"\1", path) for path in paths)
    assert {name for path in own for name in re.findall(r"\w+", path)} - words == set()


def test_only_documented_members_are_in_the_snapshot():
    recorded = snapshot.read()
    assert "python pykueue.client.WorkloadSummary.succeeded" in recorded
    assert "python pykueue.client.WorkloadSummary.matches" not in recorded


def edit_spec(monkeypatch, edit):
    definitions = copy.deepcopy(custom_resource_definitions())
    workload = next(each["spec"] for each in definitions if each["spec"]["names"]["kind"] == "Workload")
    edit(workload["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    monkeypatch.setattr(surface, "custom_resource_definitions", lambda: definitions)
    return breaks(snapshot.read(), surface.surface())


def update(field, **keywords):
    return lambda spec: spec["properties"].setdefault(field, {}).update(keywords)


SCHEMA_EDITS = {
    "removed": (lambda spec: spec["properties"].pop("priorityClassRef"), "priorityClassRef: is gone"),
    "retyped": (update("active", type="string"), "active: type was 'boolean' and is 'string'"),
    "another default": (update("active", default=False), "active: default was True and is False"),
    "shorter": (update("queueName", maxLength=63), "queueName: maxLength was 253 and is 63"),
    "newly bounded": (update("podSets", maxItems=1), "podSets: maxItems was"),
    "newly enumerated": (update("queueName", enum=["a"]), "queueName: enum was None"),
    "a new rule": (update("active", **{"x-kubernetes-validations": [{"rule": "self"}]}), "active: validations was"),
    "now required": (lambda spec: spec.update(required=["priority"]), "priority: required was None and is True"),
    "new and required": (lambda spec: (update("x")(spec), spec.update(required=["x"])), "x: is new and required"),
    "longer": (update("queueName", maxLength=999), None),
    "new and optional": (update("x", type="object", required=["y"], properties={"y": {}}), None),
    "reworded": (update("active", description="Other words."), None),
}


@pytest.mark.parametrize(("edit", "expected"), SCHEMA_EDITS.values(), ids=SCHEMA_EDITS)
def test_a_schema_may_only_loosen(monkeypatch, edit, expected):
    found = edit_spec(monkeypatch, edit)
    assert len(found) == bool(expected)
    assert all(each.startswith(f"field Workload.spec.{expected}") for each in found)


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [
        ([], "--install: is gone"),
        ([click.Option(["--install"])], "--install: takes was 'nothing' and is 1"),
        ([click.Option(["--install"], is_flag=True), click.Option(["--x"], required=True)], "--x: is new and required"),
    ],
)
def test_a_flag_must_stay(monkeypatch, replacement, expected):
    monkeypatch.setattr(controller, "params", [each for each in controller.params if each.name != "install"])
    controller.params.extend(replacement)
    assert f"command pykueue controller {expected}" in breaks(snapshot.read(), surface.surface())


def test_python_names_and_arguments_must_stay(monkeypatch):
    gone, *kept = pykueue.client.__all__
    monkeypatch.setattr(pykueue.client, "__all__", kept)
    monkeypatch.setattr(pykueue.local.ControlPlane, "restart_api_server", lambda self, delay: None)
    monkeypatch.setattr(pykueue.client.Client, "resume", lambda self, other, name, *, dry_run=False: None)
    assert breaks(snapshot.read(), surface.surface()) == [
        f"python pykueue.client.{gone}: is gone",
        "python pykueue.client.Client.resume(other): is new and required",
        "python pykueue.client.Client.resume(name): position was 1 and is 2",
        "python pykueue.local.ControlPlane.restart_api_server(delay): is new and required",
    ]
