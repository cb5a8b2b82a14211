"""What every simulation has: a run, which owns time and the verdict, and one site for each of its clusters."""

import asyncio
import logging
import random
import traceback
from abc import ABC, abstractmethod
from contextlib import contextmanager
from typing import NamedTuple

from tests.faults import trace, workloads
from tests.faults.bystanders import GarbageCollector, OtherOwner
from tests.faults.kinds import pods
from tests.faults.kinds.job import SERIAL
from tests.faults.loop import Broken, VirtualLoop
from tests.faults.network import LATEST_LANDING, Weather
from tests.faults.oracle import require
from tests.faults.process import Process
from tests.faults.server import Server
from tests.faults.users import Users
from tests.faults.world import BUSY_SECONDS

QUIET_SECONDS = 16
"""Longer than any back-off or timer of the controller, and any delay of the others."""
PATIENCE_SECONDS = 400


class Case(NamedTuple):
    seed: int
    crash: int | None = None
    """An extra crash: 0 is before the controller's first write lands, 1 after it, 2 before its second, and so on."""

    @property
    def command(self):
        crash = "" if self.crash is None else f" --crash {self.crash}"
        return f"python -m tests.faults --seeds {self.seed}{crash} --trace"


class Outcome(NamedTuple):
    case: Case
    failure: str | None
    crash_points: int
    entries: list

    def trace(self):
        return "\n".join(trace.lines(self.entries))

    def report(self):
        return f"seed {self.case.seed}: {self.failure}\n  replay: {self.case.command}"


class Run(ABC):
    """One run of one case. It owns the loop, the tasks, the trace and the first failure."""

    def __init__(self, case):
        self.case, self._failure, self.entries, self._tasks = case, None, [], {}
        self.crash_points, self.last_activity = 0, 0.0
        self.loop = VirtualLoop()

    def run(self):
        self.loop.set_exception_handler(lambda _, context: self._fail(context.get("exception") or context["message"]))
        with _exceptions_logged_to(self._fail):
            self.spawn(self._story()).add_done_callback(lambda _: self.loop.stop())
            try:
                self.loop.run_forever()
            except Broken as error:
                self._fail(error)
            outcome = Outcome(self.case, self._failure, self.crash_points, self.entries.copy())
            self._close()
        return outcome

    @abstractmethod
    async def _story(self):
        """All that happens."""

    async def _come_to_rest(self, occasion, quiet=QUIET_SECONDS):
        self.note(occasion)
        since = self.last_activity = self.loop.now
        while (left := self.last_activity + quiet - self.loop.now) > 0:
            require(self.loop.now < since + PATIENCE_SECONDS, "the cluster never comes to rest")
            await asyncio.sleep(left + 0.001)

    def random(self, purpose):
        """Each actor draws from a stream of its own, so a change to one leaves the others' choices alone."""
        return random.Random(f"{self.case.seed} {purpose}")

    def spawn(self, coroutine):
        task = self.loop.create_task(coroutine)
        self._tasks[task] = None
        task.add_done_callback(lambda _: task.cancelled() or task.result())
        return task

    def note(self, text):
        self.entries.append((self.loop.now, text))

    def _fail(self, error):
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if self._failure is None:
            plain = isinstance(error, Broken | str)
            self._failure = str(error) if plain else f"{error!r}\n{''.join(traceback.format_exception(error))}"
            self.loop.stop()

    def _close(self):
        self._failure = self._failure or ""  # what happens from here on is not judged
        for task in self._tasks:
            task.cancel()
        while not all(task.done() for task in self._tasks):
            self.loop.stop()
            self.loop.run_forever()
        self.loop.close()


class Site:
    """One cluster, as its actors see the simulation. It owns the server, the jobs and the controller's process."""

    def __init__(self, run, world, name=""):
        self.run, self.world, self.name, self.loop, self.spawn = run, world, name, run.loop, run.spawn
        self.jobs, self._jobs_by_uid = {}, {}
        self.process, self._lives = None, 0
        self.weather = Weather.draw(self.random("weather"), until=BUSY_SECONDS + 10)
        rules = {plan.kind.resource.plural: plan.kind.forbidden_changes for plan in world.plans}
        self.server = Server(
            self.loop, rules | {"workloads": workloads.forbidden_changes, "pods": pods.forbidden_changes}
        )
        self.other_owner, self.users = OtherOwner(self), Users(self)

    def start(self, *judges):
        """`judges` see each write once its job has, and before anybody acts on it."""
        self.server.observers += [each.observe for each in (self, *judges, self.users, GarbageCollector(self))]
        self._start(standby=0)
        for at in self.weather.crashes:
            self.loop.call_at(at, self.crash)

    # For the actors

    def random(self, purpose):
        return self.run.random(f"{self.name} {purpose}".lstrip())

    def note(self, text):
        self.run.note(f"{self.name}: {text}" if self.name else text)

    def add_job(self, plan):
        serial = f"{self.name}{len(self.jobs)}"
        job = self.jobs[serial] = plan.kind(self, plan, serial)
        return job

    def job_of(self, obj):
        """The job that an object is part of, or that a Workload stands for."""
        meta = obj["metadata"]
        owners = meta.get("ownerReferences")
        return self._jobs_by_uid.get(meta["uid"]) or (self._jobs_by_uid.get(owners[0]["uid"]) if owners else None)

    def record(self, write):
        self.run.entries.append(write._replace(plural=f"{self.name}: {write.plural}") if self.name else write)
        self.run.last_activity = self.loop.now

    def observe(self, write):
        self.record(write)
        meta = (write.new or write.old)["metadata"]
        if job := self.jobs.get(meta.get("annotations", {}).get(SERIAL)):
            self._jobs_by_uid[meta["uid"]] = job
            job.observe(write)

    # For the network

    def write_sent(self):
        self.run.last_activity = self.loop.now

    def survives_crash_point(self):
        due = self.run.crash_points == self.run.case.crash
        self.run.crash_points += 1
        if due:
            self.crash()
        return not due

    def _start(self, *, standby):
        self._lives += 1
        self.process = Process(self, self.random(f"process {self._lives}"), standby=standby)

    def crash(self):
        self.note("the controller crashes")
        self.run.last_activity = self.loop.now
        self.process.kill()
        self._start(standby=LATEST_LANDING + 0.1)


@contextmanager
def _exceptions_logged_to(fail):
    handler, log = logging.Handler(), logging.getLogger("pykueue")
    handler.emit = lambda record: record.exc_info and fail(record.exc_info[1])
    log.addHandler(handler)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True
