"""One run: a busy time in bad weather, then three states of rest, each of which the oracle judges."""

import asyncio
import gc
import logging
import random
import re
import traceback
from contextlib import contextmanager
from typing import NamedTuple

from tests.faults import leaks, policies, trace, workloads
from tests.faults.bystanders import CheckController, GarbageCollector, OtherOwner
from tests.faults.kinds import kinds_on_offer, pods
from tests.faults.kinds.job import NAMESPACE, SERIAL
from tests.faults.loop import Broken, VirtualLoop
from tests.faults.network import LATEST_LANDING, Weather
from tests.faults.oracle import Oracle, require
from tests.faults.process import Process
from tests.faults.server import Server
from tests.faults.users import Users
from tests.faults.world import BUSY_SECONDS, draw_world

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


def run(case):
    """Garbage is collected after the run. During it, that would be slow and would close generators at random."""
    gc.disable()
    try:
        return Simulation(case).run()
    finally:
        gc.collect(0)
        gc.enable()


def sweep(seed):
    """The run of this seed, and then the same with a crash at each point in turn."""
    yield (plain := run(Case(seed)))
    for point in range(0 if plain.failure else plain.crash_points):
        yield run(Case(seed, point))


class Simulation:
    def __init__(self, case):
        self._case, self._failure, self._entries, self._tasks = case, None, [], {}
        self._crash_points = self._lives = 0
        self._last_activity = 0.0
        self._jobs_by_uid = {}
        self.jobs = {}
        self.loop = VirtualLoop()
        self.world = draw_world(self.random("world"), kinds_on_offer(case.seed))
        if case.seed >= policies.FIRST_SEED:
            self.world = policies.with_policies(self.world, self.random("policies"))
        self.weather = Weather.draw(self.random("weather"), until=BUSY_SECONDS + 10)
        rules = {plan.kind.resource.plural: plan.kind.forbidden_changes for plan in self.world.plans}
        self.server = Server(
            self.loop, rules | {"workloads": workloads.forbidden_changes, "pods": pods.forbidden_changes}
        )
        self.other_owner, self.users, self._oracle = OtherOwner(self), Users(self), Oracle(self)
        observers = (self, self._oracle, self.users, GarbageCollector(self), CheckController(self))
        observers += (policies.PolicyOracle(self),)
        self.server.observers += [each.observe for each in observers]
        self.process = None

    def run(self):
        self.loop.set_exception_handler(lambda _, context: self._fail(context.get("exception") or context["message"]))
        with _exceptions_logged_to(self._fail):
            self.spawn(self._story()).add_done_callback(lambda _: self.loop.stop())
            try:
                self.loop.run_forever()
            except Broken as error:
                self._fail(error)
            outcome = Outcome(self._case, self._failure, self._crash_points, self._entries.copy())
            self._close()
        return outcome

    async def _story(self):
        self.server.create("user", "namespaces", {"metadata": {"name": NAMESPACE}})
        for resource, policy in self.world.policies:
            self.server.create("user", resource.plural, policy)
        self._start(standby=0)
        for at in self.weather.crashes:
            self.loop.call_at(at, self._crash)
        await self.users.work()
        await asyncio.sleep(self.weather.until - self.loop.now)
        await self._rest("the weather has cleared")
        if lingering := [job for job in self.jobs.values() if job.lingers]:
            for job in lingering:
                job.let_finish()
            await self._rest("the last jobs may finish")
        self._oracle.check_finished()
        queues_too = self.random("end").random() < 0.5
        self.users.clear_up(queues_too=queues_too)
        await self._rest("the users have cleared up")
        leak = leaks.find_mention(self.process.caches, re.compile(r"(job|cq|lq)-\d" if queues_too else r"job-\d"))
        require(leak is None, f"bookkeeping outlives its object: {leak}")

    async def _rest(self, occasion):
        self.note(occasion)
        since = self._last_activity = self.loop.now
        while (left := self._last_activity + QUIET_SECONDS - self.loop.now) > 0:
            require(self.loop.now < since + PATIENCE_SECONDS, "the cluster never comes to rest")
            await asyncio.sleep(left + 0.001)
        self._oracle.check_rest()

    # For the actors

    def random(self, purpose):
        """Each actor draws from a stream of its own, so a change to one leaves the others' choices alone."""
        return random.Random(f"{self._case.seed} {purpose}")

    def spawn(self, coroutine):
        task = self.loop.create_task(coroutine)
        self._tasks[task] = None
        task.add_done_callback(lambda _: task.cancelled() or task.result())
        return task

    def note(self, text):
        self._entries.append((self.loop.now, text))

    def add_job(self, plan):
        serial = str(len(self.jobs))
        job = self.jobs[serial] = plan.kind(self, plan, serial)
        return job

    def job_of(self, obj):
        """The job that an object is part of, or that a Workload stands for."""
        meta = obj["metadata"]
        owners = meta.get("ownerReferences")
        return self._jobs_by_uid.get(meta["uid"]) or (self._jobs_by_uid.get(owners[0]["uid"]) if owners else None)

    def observe(self, write):
        self._entries.append(write)
        self._last_activity = self.loop.now
        meta = (write.new or write.old)["metadata"]
        if job := self.jobs.get(meta.get("annotations", {}).get(SERIAL)):
            self._jobs_by_uid[meta["uid"]] = job
            job.observe(write)

    # For the network

    def write_sent(self):
        self._last_activity = self.loop.now

    def survives_crash_point(self):
        due = self._crash_points == self._case.crash
        self._crash_points += 1
        if due:
            self._crash()
        return not due

    def _start(self, *, standby):
        self._lives += 1
        self.process = Process(self, self.random(f"process {self._lives}"), standby=standby)

    def _crash(self):
        self.note("the controller crashes")
        self._last_activity = self.loop.now
        self.process.kill()
        self._start(standby=LATEST_LANDING + 0.1)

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
