"""Which LocalQueue each job goes to."""

from collections import defaultdict
from collections.abc import Sequence

from pykueue.api.config import ConfigurationError
from pykueue.api.queues import LocalQueue
from pykueue.api.validation.violation import quoted
from pykueue.simulator.jobs import Job
from pykueue.simulator.setup import Setup


def route(jobs: Sequence[Job], setup: Setup, *, spread: bool) -> list[str]:
    """The key of each job's LocalQueue, which need not exist. Raises `ConfigurationError` rather than guess."""
    keys = sorted(setup.objects(LocalQueue))
    by_name = defaultdict(list)
    for key in keys:
        by_name[key.partition("/")[2]].append(key)
    unnamed = keys if spread or len(keys) == 1 else by_name["default"]
    turns: dict[str | int, int] = {}

    def key_of(number: int, job: Job) -> str:
        if job.queue.endswith("/"):  # only the namespace is given
            own = [key for key in keys if key.startswith(job.queue)]
            return own[0] if len(own) == 1 else f"{job.queue}default"
        if job.queue:
            if len(matches := by_name.get(job.queue) or [job.queue]) > 1:
                problem = f"job {quoted(job.name)} names a LocalQueue that several namespaces have"
                raise ConfigurationError(setup.name, f"{problem}; write {' or '.join(matches[:3])}")
            return matches[0]
        if len(unnamed) != 1 and not spread:
            problem = f"job {quoted(job.name)} names no queue, and there are {len(keys)} LocalQueues"
            raise ConfigurationError(setup.name, f"{problem}; name one, or deal the users out among them with --spread")
        return unnamed[turns.setdefault(job.user or number, len(turns)) % len(unnamed)]

    return [key_of(number, job) for number, job in enumerate(jobs)]
