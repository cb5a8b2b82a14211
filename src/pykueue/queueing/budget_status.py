"""A Budget's status: what it is to say, when that is worth a write, and reading it back."""

import math

from msgspec.structs import replace

from pykueue.api import conditions
from pykueue.api.budgets import HOUR, SPENT, Budget, BudgetStatus, as_hours
from pykueue.api.clock import as_datetime
from pykueue.queueing.registry import Objects, Problem, with_active
from pykueue.scheduler import BudgetAccount, Scheduler

LONGEST_LAG = 60.0
"""Seconds after which any change of the figures is written."""
_NOTABLE_SHARE = 0.005
_HORIZON = 100 * 365 * 24 * HOUR
_EFFECTS = {
    "Warn": "jobs go on, as whenSpent is Warn",
    "Hold": "no more jobs start",
    "Evict": "jobs are evicted, and no more start",
}


def problem_of(budget: Budget, objects: Objects, scheduler: Scheduler) -> Problem | None:
    """Why a Budget applies to no job."""
    spec, (kind, name) = budget.spec, budget.spec.scope.key
    if spec.fault:
        return Problem("Invalid", spec.fault)
    local = objects.local_queues.get(name) if kind == "LocalQueue" else None
    queue = objects.cluster_queues.get(local.spec.cluster_queue if local else spec.scope.cluster_queue)
    if not (local or queue or kind == "User" or (kind == "Cohort" and scheduler.cohort(name))):
        return Problem("ScopeDoesNotExist", f"There is no {spec.scope}; correct spec.scope")
    if queue and all(spec.resource not in group.covered_resources for group in queue.spec.resource_groups):
        return Problem("ResourceNotCovered", f"ClusterQueue {queue.metadata.name} does not count {spec.resource}")
    return None


def status_of(
    budget: Budget, account: BudgetAccount | None, problem: Problem | None, pace: float, now: float
) -> BudgetStatus:
    """`pace` is what it has lately spent in each second."""
    spec, at, generation = budget.spec, as_datetime(now), budget.metadata.generation
    reason, message = problem or ("Applied", f"It applies to {spec.scope}")
    listed = with_active(budget.status.conditions, not problem, reason, message, now=at, generation=generation)
    if account is None:
        return BudgetStatus(conditions=tuple(each for each in listed if each.type != SPENT))
    renewal = spec.renewal(account.renews_at)
    reason, message = "HoursLeft", f"It has hours left, and {renewal}"
    if account.is_spent:
        reason = "BudgetSpent"
        message = f"Its {as_hours(account.limit)} hours of {spec.resource} are spent, so {_EFFECTS[spec.when_spent]}"
        message += f"; {renewal}"
    listed = conditions.put(listed, SPENT, account.is_spent, reason, message, now=at, generation=generation)
    pace = max(pace, account.rate)
    runs_out = now + account.left / pace if pace > 0 else math.inf
    if account.is_spent:
        spent_since = conditions.find(listed, SPENT)
        runs_out = spent_since.last_transition_time.timestamp() if spent_since else now
    return BudgetStatus(
        as_hours(account.spent),
        as_hours(account.left),
        as_hours(min(account.promised, account.left)),
        spec.day_of(runs_out) if runs_out < min(account.renews_at, now + _HORIZON) else "",
        as_datetime(account.renews_at) if account.renews_at < math.inf else None,
        at,
        listed,
    )


def is_worth_writing(budget: Budget, new: BudgetStatus, *, is_at_rest: bool) -> bool:
    """Small changes wait, unless no job spends it any longer."""
    old = budget.status
    if replace(new, updated_at=old.updated_at) == old:
        return False
    if is_at_rest or (old.conditions, old.renews_at) != (new.conditions, new.renews_at):
        return True
    if old.updated_at is None or new.updated_at is None or (old.spent == "0") != (new.spent == "0"):
        return True
    moved = max(abs(_seconds(new.spent) - _seconds(old.spent)), abs(_seconds(new.promised) - _seconds(old.promised)))
    lag = (new.updated_at - old.updated_at).total_seconds()
    return moved >= _NOTABLE_SHARE * budget.spec.seconds or lag >= LONGEST_LAG


def last_reading(budget: Budget) -> tuple[float, float] | None:
    """The seconds that the status shows as spent, and their time."""
    at = budget.status.updated_at
    return (_seconds(budget.status.spent), at.timestamp()) if at else None


def _seconds(hours: str) -> float:
    try:
        return float(hours) * HOUR
    except ValueError:
        return 0.0
