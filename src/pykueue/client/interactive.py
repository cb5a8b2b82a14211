"""The manifest of an interactive job, which lasts only as long as its client. Pure.

Its command waits for a first line of input, so no output comes before the client has attached. Its Job's
`activeDeadlineSeconds` is a lease that the client extends, so Kubernetes itself ends the job of a client that has gone.
"""

import copy

from pykueue.api.meta import Json
from pykueue.client import batch
from pykueue.client.objects import BadArgument

SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash || exec sh")
LEASE_SECONDS = 25
_GRACE_SECONDS = 10  # a shell ignores SIGTERM, and keeps the quota for so long
_GATE = 'if [ "${JOB_COMPLETION_INDEX:-0}" = 0 ]; then read -r _ || exit; else exec </dev/null; fi; exec "$@"'


def interactive(manifest: Json, *, tty: bool) -> Json:
    """A copy of a batch Job as an interactive one. Without a command, it runs a shell."""
    if not batch.is_batch_job(manifest):
        raise BadArgument("an array cannot be interactive; submit it instead")
    job = copy.deepcopy(manifest)
    job["spec"] |= {"activeDeadlineSeconds": LEASE_SECONDS, "backoffLimit": 0}
    job["spec"].pop("podFailurePolicy", None)  # nobody would attach to a pod that replaced a disrupted one
    pod = job["spec"]["template"]["spec"]
    pod["terminationGracePeriodSeconds"] = _GRACE_SECONDS
    main = pod["containers"][0]
    main["command"] = ["sh", "-c", _GATE, "sh", *(main.get("command") or SHELL)]
    main |= {"stdin": True, "stdinOnce": True, "tty": tty}
    return job


def is_interactive(job: Json) -> bool:
    """Whether a batch Job is one that `interactive` made."""
    return _GATE in job["spec"]["template"]["spec"]["containers"][0].get("command", ())
