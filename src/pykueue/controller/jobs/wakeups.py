"""Which jobs to look at again when something else changes.

A job names what it depends on each time it is reconciled. A change then costs one look-up for all kinds.
"""

from __future__ import annotations

from pykueue.controller.workqueue import WorkQueue

Topic = tuple[str, str]
"""A kind of thing, and which one."""

REMEDY: Topic = ("remedy", "")
"""A PriorityClass or ResourceFlavor came or went, which may be what a troubled job lacks."""

_Sleeper = tuple[WorkQueue, str]


class Wakeups:
    def __init__(self) -> None:
        self._sleepers: dict[Topic, dict[_Sleeper, None]] = {}
        self._topics: dict[_Sleeper, set[Topic]] = {}

    def on(self, topic: Topic, work: WorkQueue, key: str) -> None:
        self._sleepers.setdefault(topic, {})[work, key] = None
        self._topics.setdefault((work, key), set()).add(topic)

    def forget(self, work: WorkQueue, key: str) -> None:
        for topic in self._topics.pop((work, key), ()):
            del self._sleepers[topic][work, key]
            if not self._sleepers[topic]:
                del self._sleepers[topic]

    def wake(self, topic: Topic) -> None:
        for work, key in self._sleepers.get(topic, ()):
            work.add(key)
