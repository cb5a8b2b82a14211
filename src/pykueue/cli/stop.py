"""`pykueue stop`."""

from pykueue.cli._holding import holding_command
from pykueue.cli._nouns import Verb

stop = Verb(
    "stop",
    [
        holding_command("clusterqueue", "Admit nothing more, and evict what is admitted.", stop=True),
        holding_command("localqueue", "Admit nothing more, and evict what is admitted.", stop=True),
        holding_command("workload", "Evict it, and keep it out of its queue.", stop=True),
    ],
    help="Put a queue or a Workload on hold.",
)
