import json
import subprocess
import sys
from datetime import date
from importlib.metadata import version

import pytest
from msgspec.structs import replace

from pykueue.deploy.support import Release, minor, policy
from pykueue.local.binaries import DEFAULT_KUBERNETES
from tools.generate import ROOT, untested

POLICY = replace(
    policy(),
    checked=date(2030, 6, 1),
    releases=(Release("2.1", "fast", ("1.41", "1.42")), Release("2.0", "stable", ("1.4", "1.40"), date(2030, 9, 1))),
    end_of_life={"1.39": date(2030, 1, 1), "1.40": date(2030, 5, 1), "1.42": date(2031, 1, 1), "1.43": date.max},
)


@pytest.mark.parametrize(
    ("pykueue", "kubernetes", "covered", "reason"),
    [
        ("2.1.3", "v1.42.0", True, "pykueue 2.1 (fast stream) is tested on Kubernetes 1.42."),
        ("2.1.0rc1", "v1.41.7-gke.1200", True, "is tested on Kubernetes 1.41."),
        ("2.1.0", "v1.43.1+k3s1", False, "is not tested on Kubernetes 1.43, only on 1.41, 1.42."),
        ("2.1.0", "v1.4.2", False, "is not tested on Kubernetes 1.4, only on 1.41, 1.42."),
        ("2.1.0", "unknown", False, "is not tested on Kubernetes unknown, only on 1.41, 1.42."),
        ("2.0.9", "v1.40.2", True, "1.40. The Kubernetes community's support of 1.40 ended on 2030-05-01."),
        ("2.10.0", "v1.42.0", False, "does not list pykueue 2.10."),
    ],
)
def test_coverage(pykueue, kubernetes, covered, reason):
    found = POLICY.coverage(pykueue, kubernetes, date(2030, 6, 1))
    assert found.covered == covered
    assert found.reason.endswith(reason)


def test_a_stable_release_is_covered_through_its_last_day():
    assert [POLICY.coverage("2.0.0", "1.40", date(2030, 9, day)).covered for day in (1, 2)] == [True, False]


def test_the_lag_is_what_the_community_supports_and_we_do_not_test():
    assert untested(POLICY) == ["1.43"]


def test_the_policy_covers_this_release_on_the_kubernetes_of_these_tests():
    assert policy().releases[0].version == minor(version("pykueue"))
    assert policy().coverage(version("pykueue"), DEFAULT_KUBERNETES, policy().checked).covered


def test_the_workflow_tests_our_versions_and_the_communitys():
    minors = json.loads(subprocess.check_output([sys.executable, ROOT / "tools/minors.py"]))
    assert minors == [*policy().releases[0].kubernetes, *untested(policy())]
