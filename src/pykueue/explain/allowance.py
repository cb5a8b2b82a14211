"""What is left of one user's limits, and of the Budgets that their jobs in a LocalQueue spend."""

import math
from collections.abc import Callable, Iterator

from pykueue.api.budgets import as_hours
from pykueue.api.clock import as_datetime
from pykueue.api.explanation import Allowance, BudgetLeft, UserLimit
from pykueue.api.policies import PerUser
from pykueue.api.quantity import format_clamped, parse, to_amount
from pykueue.scheduler import BudgetAccount, ClusterQueueState, Scheduler
from pykueue.scheduler.queue.limits import Scope


def allowance_of(
    scheduler: Scheduler, queue: str, local_queue: str, own: PerUser, user: str, waiting: Callable[[str], int]
) -> Allowance:
    """`own` is the LocalQueue's `perUser`. `waiting` counts the user's jobs in one LocalQueue, or with "" in all."""
    if (state := scheduler.cluster_queue(queue)) is None:
        return Allowance(user)
    limits = (
        *_limits(state, Scope("LocalQueue", local_queue, user), own, lambda: waiting(local_queue)),
        *_limits(state, Scope("ClusterQueue", queue, user), state.policy.per_user, lambda: waiting("")),
    )
    return Allowance(user, limits if user else (), budgets_of(scheduler, state, local_queue, user))


def budgets_of(scheduler: Scheduler, queue: ClusterQueueState, local_queue: str, user: str) -> tuple[BudgetLeft, ...]:
    return tuple(map(_left, scheduler.budgets.accounts_for(queue, local_queue, user)))


def _limits(queue: ClusterQueueState, scope: Scope, spec: PerUser, waiting: Callable[[], int]) -> Iterator[UserLimit]:
    limits, name = spec.of(scope.user), str(scope._replace(user=""))
    if limits.max_running is not None:
        yield UserLimit(name, "maxRunning", str(queue.charges.usage_in(scope).running), str(limits.max_running))
    for resource, cap in limits.max_resources.items():
        amounts = queue.charges.usage_in(scope).resources.get(resource, 0), to_amount(resource, parse(cap))
        used, most = (format_clamped(resource, each) for each in amounts)
        yield UserLimit(name, "maxResources", used, most, resource)
    if limits.max_waiting:
        yield UserLimit(name, "maxWaiting", str(waiting()), str(limits.max_waiting))


def _left(account: BudgetAccount) -> BudgetLeft:
    spec, renews_at = account.spec, as_datetime(account.renews_at) if account.renews_at < math.inf else None
    hours, spent, promised, available = map(
        as_hours, (account.limit, account.spent, account.promised, account.available)
    )
    return BudgetLeft(
        account.name, str(spec.scope), spec.resource, hours, spent, promised, available, spec.when_spent, renews_at
    )
