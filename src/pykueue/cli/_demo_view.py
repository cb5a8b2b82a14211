"""The demo on screen: a live view on a terminal, and a line for each change elsewhere."""

import time

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from pykueue.local.demo.board import Board, QueueRow, State

_OWN, _BORROWED, _IDLE = "green", "magenta", "bright_black"
_STATES = {
    State.WAITING: ("○", "yellow"),
    State.STARTING: ("◐", "cyan"),
    State.RUNNING: ("●", "green"),
    State.PREEMPTED: ("↺", "red"),
    State.FINISHED: ("✓", "dim"),
    State.FAILED: ("✗", "bold red"),
}
_WIDTH = 80


class LiveView(Live):
    """The demo on a terminal, redrawn in place."""

    def __init__(self) -> None:
        super().__init__(auto_refresh=False)
        self._board = Board({}, {})
        self._narration = ["", ""]

    def say(self, line: str) -> None:
        self._narration = [self._narration[-1], line]
        self._draw()

    def show(self, board: Board) -> None:
        if board != self._board:
            self._board = board
            self._draw()

    def _draw(self) -> None:
        previous, latest = self._narration
        legend = Text.assemble(("■", _OWN), " own  ", ("■", _BORROWED), " borrowed  ", ("□", _IDLE), " idle or lent")
        self.update(
            Group(
                _panel(_queues(self._board), "GPUs by team", legend),
                _panel(_jobs(self._board), "Jobs"),
                _panel(Group(Text(previous, "dim"), Text(latest, "bold")), "Story"),
            ),
            refresh=True,
        )


class PlainView:
    """The demo as one line for each change."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._started = time.monotonic()
        self._last_lines: dict[str, str] = {}

    def say(self, line: str) -> None:
        self._console.out(f"{time.monotonic() - self._started:5.1f}s  {line}", highlight=False)

    def show(self, board: Board) -> None:
        lines = {f"job {job.name}": job.summary for job in board.jobs.values()}
        lines |= {f"queue {queue.name}": _usage(queue) for queue in board.queues.values()}
        for subject, line in lines.items():
            if line != self._last_lines.get(subject):
                self.say(f"  {subject}: {line}")
        self._last_lines = lines


def _usage(queue: QueueRow) -> str:
    return f"{queue.used - queue.borrowed}/{queue.quota} own, {queue.borrowed} borrowed, {queue.waiting} waiting"


def _panel(content: RenderableType, title: str, subtitle: Text | None = None) -> Panel:
    return Panel(
        content,
        title=Text(title, "bold cyan"),
        title_align="left",
        subtitle=subtitle,
        subtitle_align="right",
        border_style="cyan",
        width=_WIDTH,
    )


def _queues(board: Board) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(width=2 * sum(queue.quota for queue in board.queues.values()), no_wrap=True)
    table.add_column(no_wrap=True)
    for queue in board.queues.values():
        own = queue.used - queue.borrowed
        bar = Text.assemble(("■ " * own, _OWN), ("□ " * (queue.quota - own), _IDLE), ("■ " * queue.borrowed, _BORROWED))
        table.add_row(Text(queue.name), bar, _usage(queue))
    return table


def _jobs(board: Board) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), expand=True)
    table.add_column("Job", width=8, no_wrap=True)
    table.add_column("Team", width=8, no_wrap=True)
    table.add_column("GPUs", justify="right")
    table.add_column("Priority", justify="right")
    table.add_column("State", width=11, no_wrap=True)
    table.add_column("Why", ratio=1, no_wrap=True)
    for job in board.jobs.values():
        mark, style = _STATES[job.state]
        table.add_row(
            Text(job.name),
            Text(job.queue),
            str(job.gpus),
            Text(str(job.priority), "bold" if job.priority else ""),
            Text(f"{mark} {job.state}", style),
            Text(job.note),
            style="dim" if job.state is State.FINISHED else None,
        )
    return table
