"""An explanation as a few plain lines."""

import json
import shlex
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import click

from pykueue.api.explanation import Allowance, Edit, Explanation, FlavorFit, Need, Peer
from pykueue.cli._output import printable

_COLORS = {
    "Starting": "green",
    "Admitted": "green",
    "Active": "green",
    "Finished": None,
    "NotQueued": "red",
    "Inactive": "red",
}
_STATES = {
    "NotQueued": "not queued",
    "Reserved": "not admitted yet",
    "Evicting": "being evicted",
    "Starting": "able to start",
}
_LABEL_WIDTH = 10


def lines(answer: Explanation, *, commands: bool = False) -> Iterator[str]:
    subject = answer.subject
    state = click.style(_STATES.get(answer.state, answer.state.lower()), _COLORS.get(answer.state, "yellow"), bold=True)
    yield f"{printable(f'{subject.kind.lower()}/{subject.name}')} is {state}. {printable(answer.summary)}."
    sections = {
        "User": [answer.user],
        "Flavors": (line for fit in answer.flavors for line in _flavor(fit, answer)),
        "In line": _line(answer),
        "Held by": [_listed(answer.holders, answer.holder_count, subject.namespace)],
        "Limits": _limits(answer.allowance or Allowance()),
        "Budgets": _budgets(answer.allowance or Allowance()),
        "Checks": (": ".join(filter(None, [f"{c.name} is {c.state}", c.message])) for c in answer.checks),
        "Evicted": _eviction(answer),
        "Start": _start(answer),
        "To admit": _remedies(answer, commands),
        "Note": answer.notes,
    }
    for label, section in sections.items():
        for index, text in enumerate(filter(None, section)):
            yield "  " + click.style(("" if index else label).ljust(_LABEL_WIDTH), dim=True) + printable(text)


def _flavor(fit: FlavorFit, answer: Explanation) -> Iterator[str]:
    several = len({each.pod_sets for each in answer.flavors}) > 1
    name = f"{fit.flavor} ({', '.join(fit.pod_sets)})" if several else fit.flavor
    yield from (f"{name}: {text}" for text in (*map(_need, fit.needs), fit.problem) if text)


def _need(need: Need) -> str:
    if not need.limit:
        return f"{need.free} of {need.most} {need.resource} free"
    return f"needs {need.needed} {need.resource}, {need.free} free; {need.limit}"


def _line(answer: Explanation) -> Iterator[str]:
    position, namespace = answer.position, answer.subject.namespace
    if position is None:
        yield _listed(answer.ahead, 0, namespace)
        return
    place = f"number {position.in_cluster_queue + 1} of {position.waiting} in ClusterQueue {answer.cluster_queue}"
    if position.in_local_queue != position.in_cluster_queue:
        place += f" ({position.in_local_queue + 1} in LocalQueue {answer.local_queue})"
    ahead = _listed(answer.ahead, position.in_cluster_queue, namespace)
    yield f"{place}, behind {ahead}" if ahead else place


def _listed(peers: Iterable[Peer], total: int, namespace: str) -> str:
    peers = list(peers)
    names = [_peer(each, namespace) for each in peers if each.job]
    hidden, more = len(peers) - len(names), total - len(peers)
    if hidden == 1:
        names += [_peer(each, namespace) for each in peers if not each.job]
    elif hidden:
        names.append(f"{hidden} jobs of other namespaces")
    return ", ".join(names) + (f" and {more} more" if more > 0 else "")


def _peer(peer: Peer, namespace: str) -> str:
    usage = ", ".join(f"{amount} {resource}" for resource, amount in peer.usage.items())
    return f"{peer.title(namespace)} ({usage})" if usage else peer.title(namespace)


def _limits(allowance: Allowance) -> Iterator[str]:
    for each in allowance.limits:
        what = {"maxRunning": "jobs running", "maxWaiting": "jobs waiting"}.get(each.limit, each.resource)
        yield f"{allowance.user} has {each.used} of {each.most} {what} in {each.queue}"


def _budgets(allowance: Allowance) -> Iterator[str]:
    for each in allowance.budgets:
        promised = f", {each.promised} promised to running jobs" if each.promised != "0" else ""
        renewal = f"renews {each.renews_at.astimezone():%Y-%m-%d %H:%M}" if each.renews_at else "never renews"
        figures = f"{each.available} of {each.hours} {each.resource} hours free, {each.spent} spent{promised}"
        yield f"{each.name} ({each.scope}): {figures}; {renewal}"


def _eviction(answer: Explanation) -> Iterator[str]:
    if eviction := answer.eviction:
        when = f"{_when(eviction.time)}: " if eviction.time else ""
        yield f"{when}{eviction.text}" + (f" ({eviction.count} evictions in all)" if eviction.count > 1 else "")


def _start(answer: Explanation) -> Iterator[str]:
    basis = [each[0].lower() + each[1:] for each in answer.estimate_basis]
    if answer.estimated_start:
        yield _when(answer.estimated_start)
        yield f"assuming: {'; '.join(basis)}"
    elif basis:
        yield f"no estimate: {basis[0]}"


def _when(moment: datetime) -> str:
    seconds = round((moment - datetime.now(UTC)).total_seconds())
    size, unit = next(
        (each for each in ((86400, "d"), (3600, "h"), (60, "min")) if abs(seconds) >= 2 * each[0]), (1, "s")
    )
    span = f"{round(abs(seconds) / size)} {unit}"
    return f"{moment.astimezone():%a %H:%M} ({f'in {span}' if seconds > 0 else f'{span} ago'})"


def _remedies(answer: Explanation, commands: bool) -> Iterator[str]:
    for index, remedy in enumerate(answer.remedies):
        text = f"or {remedy.text[0].lower()}{remedy.text[1:]}" if index else remedy.text
        yield f"{text} (administrator)" if remedy.by == "Administrator" else text
        yield from (f"  {kubectl_patch(edit)}" for edit in remedy.edits if commands)


def kubectl_patch(edit: Edit) -> str:
    group, target = edit.api_version.rpartition("/")[0], edit.target
    words = ["kubectl", "patch", f"{edit.plural}.{group}" if group else edit.plural, target.name]
    words += ["-n", target.namespace] if target.namespace else []
    words += [f"--subresource={edit.subresource}"] if edit.subresource else []
    return shlex.join([*words, "--type=json", "-p", json.dumps(edit.patch, separators=(",", ":"))])
