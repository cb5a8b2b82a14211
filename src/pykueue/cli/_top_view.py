"""`pykueue top` on screen. Lines are laid out here, since a rich Table takes seconds over thousands of queues."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from pykueue.api.quantity import format_amount
from pykueue.cli._output import printable
from pykueue.client import KubeError, QueueNode, Quota
from pykueue.client.pulse import Pulse, Staleness

if TYPE_CHECKING:
    from rich.console import Console

_BAR = 20
_HEADERS = ("QUEUE", "PENDING", "ADMITTED", "FLAVOR", "RESOURCE", "USAGE", "USED/QUOTA", "")
_OWN, _BORROWED, _LENT, _IDLE = ("█", "green"), ("▓", "magenta"), ("▒", "cyan"), ("·", "bright_black")
_OVER = ("!", "red")
_EMPTY = "There are no queues here. `pykueue create clusterqueue --help` shows how to make the first."
_BYTES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def print_once(roots: Sequence[QueueNode]) -> None:
    click.echo("\n".join(lines(roots)) if roots else _EMPTY, err=not roots)


async def keep_showing(
    read: Callable[[], Awaitable[Sequence[QueueNode]]], interval: float, pulse: Pulse, console: "Console | None" = None
) -> None:
    """Redraw the tree until cancelled. While it cannot be renewed, the last one stays on screen with its age."""
    from rich.live import Live
    from rich.text import Text

    roots, read_at, failure = await read(), time.monotonic(), ""

    async def keep_reading() -> None:
        nonlocal roots, read_at, failure
        while True:
            await asyncio.sleep(interval)
            try:
                roots, read_at, failure = await read(), time.monotonic(), ""
            except KubeError as error:
                failure = str(error)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(pulse.run())
        tasks.create_task(keep_reading())
        with Live(console=console, screen=True, auto_refresh=False) as live:
            drawn, table = None, [_EMPTY]
            while True:
                if roots is not drawn:
                    drawn, table = roots, lines(roots) if roots else [_EMPTY]
                shown, room = table, max(live.console.height - 2, 2)
                if len(table) > room:
                    more = f"… {len(table) - room + 1} more lines; name a cohort or a queue, or use --once"
                    shown = [*table[: room - 1], more]
                stale = Staleness(failure, int(time.monotonic() - read_at)) if failure else pulse.silence
                text = "\n".join([*shown, "", footer(stale)])
                live.update(Text.from_ansi(text, no_wrap=True, overflow="ellipsis"), refresh=True)
                await asyncio.sleep(min(interval, 0.5))


def lines(roots: Sequence[QueueNode]) -> list[str]:
    """The table, in colours."""
    rows = [_HEADERS, *(row for node, lead, rest in _branches(roots) for row in _rows(node, lead, rest))]
    lengths = [[len(click.unstyle(cell) if "\x1b" in cell else cell) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if header in ("PENDING", "ADMITTED") else cell + " " * (width - length)
            for cell, length, width, header in zip(row, row_lengths, widths, _HEADERS, strict=True)
        ).rstrip()
        for row, row_lengths in zip(rows, lengths, strict=True)
    ]


def footer(stale: Staleness | None) -> str:
    if stale:
        return click.style(f"Stale, as of {stale.seconds} s ago: {stale.cause}", "red")
    kinds = zip((_OWN, _BORROWED, _LENT, _IDLE), ("own", "borrowed", "lent", "idle"), strict=True)
    return "  ".join(
        [*(f"{click.style(*mark)} {name}" for mark, name in kinds), f"  {time.strftime('%X')}  Ctrl-C leaves"]
    )


def _branches(roots: Sequence[QueueNode]) -> Iterator[tuple[QueueNode, str, str]]:
    """Each node, with what stands before its name and before the lines under it."""
    stack = [(root, "", "") for root in reversed(roots)]
    while stack:
        yield (entry := stack.pop())
        node, _, rest = entry
        for index, child in enumerate(reversed(node.children)):
            stack.append((child, rest + ("├─ " if index else "└─ "), rest + ("│  " if index else "   ")))


def _rows(node: QueueNode, lead: str, rest: str) -> Iterator[tuple[str, ...]]:
    if node.kind == "LocalQueue":
        name = printable(f"{node.namespace}/{node.name}")
    else:
        name = click.style(printable(node.name) or "(none)", bold=True) + (" (cohort)" if node.kind == "Cohort" else "")
    has_quota = node.kind == "Cohort" or (node.kind == "ClusterQueue" and node.listed)
    figures = [_figures(each, has_quota, node.unreadable) for each in node.quotas if has_quota or each.used] or [
        ("",) * 5
    ]
    for index, (*cells, note) in enumerate(figures):
        if index:
            yield (rest + ("│" if node.children else ""), "", "", *cells, note)
        else:
            problem = node.problem and click.style(printable(node.problem), "red")
            notes = "  ".join(filter(None, (note, f"{node.blocked} blocked" * bool(node.blocked), problem)))
            yield (lead + name, str(node.pending), str(node.admitted), *cells, notes)


def _figures(quota: Quota, has_quota: bool, unreadable: str) -> tuple[str, ...]:
    def amount(number: int) -> str:
        return _readable(quota.resource, number)

    names = printable(quota.flavor), printable(quota.resource)
    if not has_quota:
        return *names, "", amount(quota.used), ""
    if unreadable:
        used = "?" if unreadable == "ClusterQueue" else amount(quota.used)
        return *names, "", f"{used}/?", f"you may not list {unreadable}s"
    notes = [
        quota.borrowed and f"borrows {amount(quota.borrowed)}",
        quota.lent and f"lends {amount(quota.lent)}",
        quota.own_lent and f"lends {amount(quota.own_lent)} of its own {amount(quota.own)}",
        quota.over and click.style(f"{amount(quota.over)} over quota", "red"),
    ]
    return (
        *names,
        _bar(quota),
        f"{amount(quota.used)}/{amount(quota.nominal)}",
        ", ".join(each for each in notes if each),
    )


def _bar(quota: Quota) -> str:
    """A usage bar whose full width is the quota, or the usage if that is more. Any amount fills at least one cell."""
    own = quota.used - quota.borrowed - quota.over
    parts = [own, quota.borrowed, quota.over, quota.lent, max(0, quota.nominal - quota.used - quota.lent)]
    if not any(parts):
        parts[-1] = 1
    cells = [max(1, part * _BAR // sum(parts)) if part else 0 for part in parts]
    cells[cells.index(max(cells))] += _BAR - sum(cells)
    marks = zip((_OWN, _BORROWED, _OVER, _LENT, _IDLE), cells, strict=True)
    return "".join(click.style(mark * count, colour) for (mark, colour), count in marks if count)


def _readable(resource: str, amount: int) -> str:
    """An amount as a quantity, rounded to one decimal where the exact one would be long."""
    if resource == "cpu":
        return f"{amount / 1000:.3f}".rstrip("0").rstrip(".")
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        power = min(max(amount.bit_length() - 1, 0) // 10, len(_BYTES) - 1)
        return f"{amount / 1024**power:.1f}".removesuffix(".0") + _BYTES[power]
    return format_amount(resource, amount)
