"""`pykueue resume`."""

from pykueue.cli._holding import holding_command
from pykueue.cli._nouns import Verb

resume = Verb(
    "resume",
    [
        holding_command("clusterqueue", "Let it admit again.", stop=False),
        holding_command("localqueue", "Let it admit again.", stop=False),
        holding_command("workload", "Put it back in its queue.", stop=False),
    ],
    help="Take a queue or a Workload off hold.",
)
