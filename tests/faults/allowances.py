"""Limits for each user and a Budget for a world, and what they promise. Only seeds from FIRST_SEED on have them."""

import math
from dataclasses import replace

import msgspec

from pykueue.accounting import Ledger
from pykueue.accounting.ledger import charges_of
from pykueue.api import keys
from pykueue.api.budgets import Budget
from pykueue.api.usage import UsageRecord
from tests.faults.loop import EPOCH
from tests.faults.oracle import require
from tests.faults.usage import LONGEST_BLINDNESS
from tests.faults.workloads import admission, holds, is_active, replaces
from tests.faults.world import manifest

FIRST_SEED = 4_000_008
SUBMITTERS = ("ada", "bob")
PAYER = SUBMITTERS[0]
"""The user who has a Budget, which is named after them."""


def with_allowances(world, rng):
    for _, policy in world.policies:
        limits = {"maxRunning": rng.choice([1, 2])} | rng.choice([{}, {"maxResources": {"cpu": world.largest_job}}])
        policy["spec"]["perUser"] = limits | rng.choice([{}, {"order": "RecentUsage"}])
    budget = {"scope": {"user": PAYER}, "resource": "cpu", "hours": rng.choice(["0.001", "0.005"])}
    budget["whenSpent"] = rng.choice(["Hold", "Evict"])
    # A job that runs on past its Budget keeps the status moving, so the cluster would never rest.
    plans = [plan._replace(lingers=plan.lingers and budget["whenSpent"] == "Evict") for plan in world.plans]
    policies = [*world.policies, manifest(Budget, PAYER, spec=budget)]
    return replace(world, plans=plans, policies=policies, submitters=SUBMITTERS)


class AllowanceOracle:
    def __init__(self, site):
        self._site, self._objects = site, site.server.objects
        self._spent_since = math.inf

    def top_up(self):
        """Give the Budget enough for every job to finish."""
        self._site.server.patch("user", "budgets", PAYER, {"spec": {"hours": "1000000"}})

    def observe(self, write):
        if write.plural == "budgets":
            is_spent = write.new and write.new["spec"]["hours"].startswith("0") and holds(write.new, "Spent")
            self._spent_since = min(self._spent_since, write.at) if is_spent else math.inf
        if write.plural == "workloads" and admission(write.new) and not (admission(write.old) or replaces(write.new)):
            user, queue = _user(write.new), admission(write.new)["clusterQueue"]
            require(user in SUBMITTERS, f"{write.key} has the submitter {user!r}")
            too_late = user == PAYER and write.at > self._spent_since + LONGEST_BLINDNESS
            require(not too_late, f"{write.key} started on a Budget that is spent")
            self._check_running(user, queue)

    def _running(self, user):
        charged = {
            key: each
            for key, each in self._objects["workloads"].items()
            if _user(each) == user and admission(each) and is_active(each) and not holds(each, "Evicted")
        }
        return [charged[key] for key in charged.keys() - {replaces(each) for each in charged.values()}]

    def _check_running(self, user, queue):
        count = sum(admission(each)["clusterQueue"] == queue for each in self._running(user))
        most = self._objects["clusterqueuepolicies"][queue]["spec"]["perUser"]["maxRunning"]
        require(count <= most, f"perUser.maxRunning is exceeded: {user} runs {count} in {queue}")

    def check_rest(self):
        if (budget := self._objects["budgets"].get(PAYER)) is None:
            return
        if self._running(PAYER):
            must_evict = budget["spec"]["whenSpent"] == "Evict" and holds(budget, "Spent")
            require(not must_evict, f"a job of {PAYER} runs on a Budget that is spent")
            return
        ledger = Ledger(msgspec.convert(each, UsageRecord) for each in self._objects["usagerecords"].values())
        charges = charges_of(ledger.ended(), 0, EPOCH + self._site.loop.now)
        used = sum(seconds for charge, seconds in charges.items() if charge.user == PAYER)
        shown = float(budget["status"]["spent"]) * 3600
        require(abs(shown - used) < 1, f"the Budget shows {shown} CPU-seconds as spent, not {used}")


def _user(workload):
    return workload["metadata"].get("annotations", {}).get(keys.SUBMITTER)
