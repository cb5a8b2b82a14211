"""Keeping each Budget's account true to the usage records, and its status true to the account."""

import asyncio

import msgspec

from pykueue.api import conditions
from pykueue.api.budgets import SPENT, Budget
from pykueue.api.clock import Clock
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.spending import Spending
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import merge_patch
from pykueue.queueing.budget_status import is_worth_writing, problem_of, status_of

LOOK_EVERY = 2.0


class BudgetReconciler:
    """The only writer of Budgets' status. The scheduler counts the seconds itself, and is corrected at each look."""

    def __init__(
        self, caches: Caches, loop: SchedulerLoop, spending: Spending, events: EventRecorder, clock: Clock
    ) -> None:
        self._caches, self._loop, self._spending, self._events, self._clock = caches, loop, spending, events, clock
        self._work = WorkQueue("Budget", self._reconcile, clock, workers=2)
        self._any = asyncio.Event()

    async def run(self) -> None:
        follow(self._caches.budgets, lambda _: self._any.set(), lambda budget: budget.spec)
        self._loop.budget_counted.connect(self._work.add)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._work.run())
            while await self._any.wait():
                self._spending.keep_exact()
                budgets = self._caches.budgets.values()
                for budget in budgets:
                    self._loop.recount(budget.metadata.name)
                if not budgets:
                    self._any.clear()
                await asyncio.sleep(LOOK_EVERY)

    async def _reconcile(self, name: str) -> None:
        scheduler = self._loop.scheduler
        if (budget := self._caches.budgets.get(name)) is None:
            return
        account = scheduler.budgets.account(name)
        if not budget.spec.fault and (account is None or account.spec != budget.spec):
            return  # the scheduler has yet to take in the edit
        problem, pace = problem_of(budget, self._caches, scheduler), self._spending.pace(budget.spec) if account else 0
        status = status_of(budget, account, problem, pace, account.at if account else self._clock())
        if is_worth_writing(budget, status, is_at_rest=not (account and account.spenders)):
            patch = merge_patch(*map(msgspec.to_builtins, (budget.status, status)))
            await self._caches.budgets.patch(budget, {"status": patch}, subresource="status")
            spent = conditions.find(status.conditions, SPENT)
            if spent and spent.status == "True" and not conditions.is_true(budget.status.conditions, SPENT):
                self._events.record(Budget.resource, budget.metadata, spent.reason, spent.message, warning=True)
