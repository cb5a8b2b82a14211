"""Budgets: what each has spent and promised, and which Workloads it therefore holds back or stops.

A Workload with a time limit may start if what is left, less what is promised, covers that whole limit. What remains of
the limit is then promised to it. One without a time limit may start while anything is neither spent nor promised.
"""

from pykueue.scheduler.budgets.account import BudgetAccount
from pykueue.scheduler.budgets.budgets import Budgets
from pykueue.scheduler.budgets.cover import NotCovered

__all__ = ["BudgetAccount", "Budgets", "NotCovered"]
