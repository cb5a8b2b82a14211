import random

import pytest

from pykueue.kube import merge_patch


@pytest.mark.parametrize(
    ("old", "new", "patch"),
    [
        ({"a": {"b": [1]}}, {"a": {"b": [1]}}, {}),
        ({"a": 1, "b": 2}, {"a": 3, "b": 2}, {"a": 3}),
        ({"a": 1}, {}, {"a": None}),
        ({"a": {"b": 1, "c": 2}}, {"a": {"c": 2}}, {"a": {"b": None}}),
        ({"a": [1, 2]}, {"a": [1]}, {"a": [1]}),
        ({"a": [1, 2]}, {"a": (1, 2)}, {}),
        ({}, {"a": {}}, {"a": {}}),
        ({"a": "text"}, {"a": {"b": 1}}, {"a": {"b": 1}}),
        ({"a": 1}, {"a": True}, {"a": True}),
        ({"a": [{"b": 0}]}, {"a": [{"b": False}]}, {"a": [{"b": False}]}),
        ({"a": None}, {"b": None}, {}),
        ({"a": 1}, {"a": None}, {"a": None}),
    ],
)
def test_merge_patch(old, new, patch):
    assert merge_patch(old, new) == patch


def patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {name: patched(target.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if value is not None}


def document(rng, depth=3):
    names = rng.sample("abc", rng.randint(0, 3))
    return {
        n: document(rng, depth - 1) if depth and rng.random() < 0.5 else rng.choice([0, "x", [1], []]) for n in names
    }


def test_the_patch_turns_old_into_new():
    rng = random.Random(0)
    for _ in range(1000):
        old, new = document(rng), document(rng)
        assert patched(old, merge_patch(old, new)) == new
