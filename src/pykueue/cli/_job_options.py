"""The flags that describe a job, which `submit`, `resubmit` and `run` share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from pykueue.cli._cluster import complete_job, names_of
from pykueue.cli._options import comma_list, comma_pairs, duration, pairs
from pykueue.cli._output import printable

if TYPE_CHECKING:
    from pykueue.client import JobOptions
    from pykueue.client.submitting import Submission

_Command = Callable[..., None]

_RESOURCES = {"cpu": "cpu", "memory": "memory", "gpu": "nvidia.com/gpu"}
_DEFAULTS = {"queue": "", "name": "", "priority_class": "", "pods": 1, "retries": 0}
_JOBS = {"multiple": True, "callback": comma_list, "shell_complete": complete_job}
_FLAGS: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "image": ("--image", "IMAGE", "The container image to run.", {}),
    "code": ("--code", "DIR", "Send this folder, up to 1 MiB compressed, and run in it.", {"type": click.Path()}),
    "queue": ("-q --queue", "NAME", "The LocalQueue.", {"shell_complete": names_of("lq")}),
    "name": ("--name", "NAME", "Default: one with a random ending.", {}),
    "cpu": ("--cpu", "QUANTITY", "For each pod, such as 2 or 500m.", {}),
    "memory": ("--memory", "QUANTITY", "For each pod, such as 4Gi.", {}),
    "gpu": ("--gpu", "COUNT", "For each pod, of nvidia.com/gpu.", {}),
    "requests": ("-r --request", "NAME=QUANTITY", "Any other resource.", {"multiple": True, "callback": comma_pairs}),
    "flavor": ("--flavor", "NAME", "Run only on this ResourceFlavor.", {"shell_complete": names_of("rf")}),
    "pods": ("--pods", "COUNT", "How many pods run together, set up for torchrun.", {"type": click.IntRange(1)}),
    "time_limit": ("-t --time-limit", "TIME", "Stop it after running for so long, such as 2h.", {"type": duration}),
    "priority_class": ("--priority-class", "NAME", "A WorkloadPriorityClass.", {"shell_complete": names_of("wpc")}),
    "retries": ("--retries", "COUNT", "How many failed pods to replace.", {"type": click.IntRange(0)}),
    "env": ("-e --env", "NAME=VALUE", "An environment variable.", {"multiple": True, "callback": pairs}),
    "labels": ("-l --label", "KEY=VALUE", "A label on the Job.", {"multiple": True, "callback": comma_pairs}),
    "volumes": ("--volume", "CLAIM:PATH[:ro]", "Mount a PersistentVolumeClaim.", {"multiple": True}),
    "secrets": ("--secret", "NAME[:PATH]", "A Secret's keys, as variables or as files in PATH.", {"multiple": True}),
    "workdir": ("--workdir", "PATH", "Where the command runs. A relative one is within the code.", {}),
    "shm": ("--shm", "QUANTITY", "The size of /dev/shm, which counts as used memory.", {}),
    "array": ("--array", "INDEXES", "Run it for each $PYKUEUE_INDEX, such as 0-11, or 0-11%3 for 3 at a time.", {}),
    "after": ("--after", "JOB", "Start only after this job has succeeded.", _JOBS),
    "after_any": ("--after-any", "JOB", "Start only after this job has ended.", _JOBS),
    "after_failure": ("--after-failure", "JOB", "Start only after this job has failed.", _JOBS),
}  # fmt: skip


def job_options(*, without: tuple[str, ...] = ()) -> Callable[[_Command], _Command]:
    """A decorator that adds the flags and the argument `command`, and passes those that were given as `options`."""
    names = [name for name in _FLAGS if name not in without]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_options(**values: Any) -> None:
            source = click.get_current_context().get_parameter_source
            flags = {name: values.pop(name) for name in ("command", *names)}
            given = {name: value for name, value in flags.items() if source(name) is ParameterSource.COMMANDLINE}
            for flag, resource in _RESOURCES.items():
                if flag in given:
                    given.setdefault("requests", {})[resource] = given.pop(flag)
            command(options=cast("JobOptions", {name: value for name, value in given.items() if value != ()}), **values)

        decorated: _Command = with_options
        for name in reversed(names):
            flags, metavar, help, settings = _FLAGS[name]
            settings = settings | ({"default": _DEFAULTS[name]} if name in _DEFAULTS else {})
            decorated = click.option(*flags.split(), name, metavar=metavar, help=help, **settings)(decorated)
        return click.argument("command", nargs=-1, metavar="[-- COMMAND...]")(decorated)

    return decorate


no_defaults_option = click.option("--no-defaults", is_flag=True, help="Do not read the project's pykueue.toml.")


def new_submission(options: JobOptions, *, no_defaults: bool = False) -> Submission:
    """The job that the flags describe, on top of the project's defaults."""
    from pykueue.client.objects import BadArgument
    from pykueue.client.project import find_defaults, read_defaults
    from pykueue.client.submitting import prepare

    try:
        path = None if no_defaults else find_defaults(options.get("code") or ".") or find_defaults(".")
        if path:
            click.echo(printable(f"Using the defaults in {path}"), err=True)
        return prepare(None, options, warn, read_defaults(path) if path else None)
    except BadArgument as error:
        raise click.UsageError(str(error)) from None


def warn(text: str) -> None:
    click.echo(printable(f"Warning: {text}"), err=True)
