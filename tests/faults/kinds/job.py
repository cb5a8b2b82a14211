"""A simulated job: what its user submits, how its own controller runs it, and what the oracle may ask of it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pykueue.api import keys

NAMESPACE = "team"
SERIAL = "example.com/serial"
"""An annotation on each object of a job, which tells the job from an earlier one of the same name."""


class Plan(NamedTuple):
    kind: type
    name: str
    at: float
    queue: str
    priority: str
    pods: int
    """Each asks for one CPU."""
    time_limit: int | None
    false_starts: int
    """How many times its pods never become ready."""
    lingers: bool
    """It runs until `let_finish`, so that the cluster first comes to rest with quota in use."""
    pod_annotations: dict = {}


class Steps:
    """What a simulated controller is about to do. A step keeps its moment for as long as it stays the next one."""

    def __init__(self, job):
        self._loop, self._rng = job.simulation.loop, job.rng
        self._due = {}

    def plan(self, steps):
        """By subject: a function of the subject and the most seconds until it is called, or None."""
        for subject, (step, timer) in list(self._due.items()):
            if steps.get(subject) != step:
                timer.cancel()
                del self._due[subject]
        for subject, step in steps.items():
            if step and subject not in self._due:
                self._due[subject] = step, self._loop.call_later(self._rng.uniform(0, step[1]), self._take, subject)

    def _take(self, subject):
        (action, _), _ = self._due.pop(subject)
        action(subject)


class SimulatedJob(ABC):
    framework: str
    resource: object
    elastic = False
    movable = True
    """Whether one edit can send it to another queue."""
    gated_pods = 0

    def __init__(self, simulation, plan, serial):
        self.plan, self.serial = plan, serial
        self.objects = {}
        """Its objects on the server, by key."""
        self.lingers = plan.lingers
        self.simulation, self.rng = simulation, simulation.random(f"job {serial}")

    def observe(self, write):
        if write.new is None:
            del self.objects[write.key]
        else:
            self.objects[write.key] = write.new
        self.act()

    def withdraw(self):
        for key in list(self.objects):
            self.simulation.users.delete(self.resource.plural, key)

    def let_finish(self):
        self.lingers = False
        self.act()

    def metadata(self, name):
        plan = self.plan
        labels = {keys.QUEUE_NAME: plan.queue, keys.PRIORITY_CLASS: plan.priority}
        labels[keys.MAX_EXEC_TIME_SECONDS] = plan.time_limit
        labels = {key: str(value) for key, value in labels.items() if value}
        return {"name": name, "namespace": NAMESPACE, "labels": labels, "annotations": {SERIAL: self.serial}}

    @property
    def withdrawn(self):
        return all("deletionTimestamp" in each["metadata"] for each in self.objects.values())

    @staticmethod
    @abstractmethod
    def forbidden_changes(old, new):
        """Yields what the API server has against an update of one of its objects."""

    @abstractmethod
    async def submit(self):
        """Create it, as its user."""

    @abstractmethod
    def resized(self, pods):
        """The merge patch by which its user asks for this many pods."""

    @abstractmethod
    def act(self):
        """Play its own controller, after any change to its objects."""

    @property
    @abstractmethod
    def allowed_pods(self):
        """How many pods it is free to run now: none while it is suspended, or once it has finished."""

    @property
    @abstractmethod
    def active_pods(self): ...

    @property
    @abstractmethod
    def finished(self): ...
