"""The lists of reasons and keys are kept by hand, so they are compared with what the controller's source says."""

import ast
import re
from pathlib import Path

import pykueue
from pykueue.scheduler import PreemptionReason, WaitReason
from tools.contract import vocabulary

ROOT = Path(pykueue.__file__).parent
FILES = [path for package in ("controller", "jobs") for path in (ROOT / package).rglob("*.py")]
SOURCES = [path.read_text() for path in FILES if "insight" not in path.parts]  # docs/explain.md lists that one's
NODES = [node for source in SOURCES for node in ast.walk(ast.parse(source))]
GIVE_REASONS = {"set", "unreserve", "deny_admitted", "evict", "finish", "notify", "announce", "record", "stop"}
GIVE_REASONS |= {"Problem", "Standing", "Notice"}
NOT_KEYS = ("local", "v1beta1")  # the labels of simulated nodes, and a value of priorityClassSource
LISTED = {reason.name.removesuffix("…") for reason in vocabulary.reasons()}
ENUMERATED = {*WaitReason, *PreemptionReason}


def words(nodes):
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return {text for text in texts if re.fullmatch("([A-Z][a-z]+)+", text)}


def test_every_reason_that_is_given_is_listed():
    given = set(ENUMERATED)
    for call in (node for node in NODES if isinstance(node, ast.Call)):
        given |= words(keyword.value for keyword in call.keywords if keyword.arg == "reason")
        if getattr(call.func, "attr", getattr(call.func, "id", "")) in GIVE_REASONS:
            given |= words(call.args)
    assert len(given) > 60
    assert given - LISTED == set()


def test_every_listed_reason_is_still_in_the_source():
    assert LISTED - words(NODES) - ENUMERATED == set()


def test_keys_are_defined_in_one_place():
    sources = (path.read_text() for path in ROOT.rglob("*.py") if path.parent.name not in NOT_KEYS)
    strays = {key for source in sources for key in re.findall(r'"((?:pykueue\.dev|kueue\.x-k8s\.io)/[-\w]+)"', source)}
    assert {key for key in strays if not re.search(r"/v\d", key)} == set()
