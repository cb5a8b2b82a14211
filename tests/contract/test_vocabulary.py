"""The listed reasons and keys, compared with the source and the manual.

Every CamelCase string in the packages that write to a cluster is taken for a reason unless it is known to be something
else. So a reason cannot go unlisted by the way in which it is passed on.
"""

import re
from pathlib import Path

import pykueue
from pykueue.api import state
from pykueue.api.reasons import PreemptionReason, WaitReason
from tools.contract import vocabulary

ROOT = Path(pykueue.__file__).parent
NOT_KEYS = ("local", "v1beta1")  # the labels of simulated nodes, and a value of priorityClassSource
LISTED = {reason.name.removesuffix("…") for reason in vocabulary.reasons()}
WORD = "(?:[A-Z][a-z]+)+"
NOT_REASONS = """
FailureTarget InOrder SuccessCriteriaMet
All MultiKueueManagerQuotaAutomation PodList
Accepted AdmissionReview AnyPolicy Arguments Authorization BookingExpired CapacityRevoked ClusterTrainingRuntime
Complete Config Connected ContainersReady ConversionReview DisruptionTarget DueTo Equal ExactCount Exists Failure
File Indexed Item Launcher Master MultiKueueAdapter Normal PaddleJob PodCompleted PodScheduled PreferNoSchedule
Provisioned PyTorchJob Remote ReplicaSet Reported ResourcesDeployed ServiceUnavailable SidecarMode Success
TerminatedByKueue TerminationTarget TokenRequest TooManyRequests TrainingRuntime Unauthorized ValidationFailed
Warning Worker KueueFailureRecovery DoesNotExist In NotIn NotBestEffort NotTerminating
BackoffLimitExceeded Completed DeadlineExceeded FailedIndexes MaxFailedIndexesExceeded PodFailurePolicy Strict
HeadPodNotFound HeadPodReady OnFailure Python RestartJobSetAndIgnoreMaxRestarts Suspending
"""
"""Words of Kubernetes, HTTP and other operators that the package does not declare as a class or a literal type."""


def source(*packages):
    return "\n".join(path.read_text() for package in packages for path in (ROOT / package).rglob("*.py"))


def strings(text):
    """Whole strings, and the fixed beginnings of f-strings."""
    return set(re.findall(f'"({WORD})["{{]', text))


GIVEN = strings(source("clusters", "controller", "explain", "jobs", "multikueue", "queueing", "scheduler/calendar"))


def test_every_reason_that_is_given_is_listed():
    everything = source("")
    declared = set(re.findall(f"^class ({WORD})", everything, re.MULTILINE))
    declared |= strings(" ".join(re.findall(r"Literal\[[^]]*]|Resource\([^)]*\)|__all__ = [^]]*]", everything)))
    assert GIVEN - LISTED - declared - set(NOT_REASONS.split()) == set(), "add each to reasons.yaml, or to NOT_REASONS"


def test_every_listed_reason_is_still_given():
    from_tables = {*WaitReason, *(reason.condition for reason in WaitReason), *PreemptionReason}
    from_tables |= {state.EXCEEDED_QUOTA, state.NOT_STOPPED}
    assert LISTED - GIVEN - from_tables == set()


def test_every_row_of_the_table_has_a_rule():
    rules = source("controller", "explain", "queueing", "scheduler")
    assert [reason for reason in WaitReason if not re.search(rf"WaitReason\.{reason.name}\b", rules)] == []


def test_the_manual_says_what_helps_for_every_reason_of_an_explanation():
    page = (Path(__file__).parents[2] / "docs/explain.md").read_text()
    names = [reason.name for reason in vocabulary.reasons() if reason.where == "Explanation"]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_keys_are_defined_in_one_place():
    sources = (path.read_text() for path in ROOT.rglob("*.py") if path.parent.name not in NOT_KEYS)
    strays = {key for source in sources for key in re.findall(r'"((?:pykueue\.dev|kueue\.x-k8s\.io)/[-\w]+)"', source)}
    assert {key for key in strays if not re.search(r"/v\d", key)} == set()
