import json
import re

import pytest

from pykueue.api.manifests import ConfigurationError, parse_manifests, read_manifests

FLAVOR = {"apiVersion": "kueue.x-k8s.io/v1", "kind": "ResourceFlavor", "metadata": {"name": "spot"}}
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}
LIST = {"apiVersion": "v1", "kind": "List", "items": [FLAVOR, NAMESPACE]}
CLEAN = """\
apiVersion: kueue.x-k8s.io/v1
kind: ResourceFlavor
metadata: {name: spot}
---
apiVersion: v1
kind: Namespace
metadata: {name: team}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def parse(content):
    return parse_manifests(content.encode() if isinstance(content, str) else content, "in.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"# ours\n---\n---\n{CLEAN}spec:\n---\n",
        CLEAN.replace("{name: team}", "{\n\tname: team\n}"),
        "\n---\n".join(json.dumps(each, indent="\t") for each in (FLAVOR, NAMESPACE)),
        json.dumps(LIST),
        json.dumps(LIST, indent="\t"),
        json.dumps(LIST | {"items": [LIST, LIST | {"items": None}]}),
    ],
)
def test_files_as_people_save_them(content):
    assert [manifest.body for manifest in parse(content)] == [FLAVOR, NAMESPACE]


def test_a_typed_list_gives_its_items_their_kind():
    (only,) = parse("apiVersion: v1\nkind: NamespaceList\nitems:\n- metadata: {name: team}")
    assert (only.body, only.line) == (NAMESPACE, 4)


def test_an_error_names_the_file_the_line_and_the_object(tmp_path):
    (path := tmp_path / "in.yaml").write_text(CLEAN)
    flavor, namespace = read_manifests(path)
    assert (flavor.group, flavor.version, namespace.group) == ("kueue.x-k8s.io", "v1", "")
    assert str(namespace.error("is wrong")) == f"{path}: line 5: Namespace team: is wrong"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{CLEAN}---\n- a", "line 9: this is not a Kubernetes object"),
        ("kind: Job", "line 1: apiVersion is missing"),
        ("apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1", "line 4: kind is missing"),
        ("apiVersion: v1\nkind: List\nitems: {a: b}", "items is not a list"),
        (CLEAN.replace("{name: team}", "team"), "line 5: metadata is not a mapping"),
        (CLEAN.replace("team", "7"), "line 5: metadata.name is not text"),
        (CLEAN.replace("---\n", ""), "'apiVersion' is already set on line 1"),
        ("[" * 100_000, "within 100 levels"),
        ("#" * 9_000_000, "within 8192 KiB"),
        (BOMB, "over 500000 values"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_files_that_cannot_be_read(content, message):
    with pytest.raises(ConfigurationError, match=r"in\.yaml: .*" + re.escape(message)):
        parse(content)


def test_an_escaped_emoji_is_one_character_and_half_of_one_is_refused():
    text = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"who": "%s"}}'
    [manifest] = parse_manifests((text % r"\ud83d\udc69").encode(), "a.json")
    assert manifest.body["data"] == {"who": "\U0001f469"}
    with pytest.raises(ConfigurationError, match="half of a character"):
        parse_manifests((text % r"\ud83d").encode(), "a.json")
