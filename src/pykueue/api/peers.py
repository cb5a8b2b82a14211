"""The names by which the pods of an Indexed Job reach each other: `JOB-INDEX.peers-JOB`."""

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.resources import JOB, JOB_NAME_LABELS

PREFIX = "peers-"
"""Of the Service's name, so that no job can take the name of a Service that somebody means to create."""
PORT = "29500"
"""Where pod 0 waits for the others, as is torch's default."""
PORT_VARIABLES = ("MASTER_PORT", "PET_MASTER_PORT")


def name_subdomain(job: Json) -> None:
    """Put the pods of a Job that asks for peers, and has its name by now, in the domain of its Service."""
    metadata = job["metadata"]
    if keys.PEERS in (metadata.get("annotations") or {}):
        job["spec"]["template"]["spec"]["subdomain"] = PREFIX + metadata["name"]


def service_for(job: ObjectMeta) -> Json:
    """The headless Service that gives a Job's pods their names, before they are ready."""
    owner = {"apiVersion": JOB.api_version, "kind": JOB.kind, "name": job.name, "uid": job.uid}
    return {
        "metadata": {"name": PREFIX + job.name, "namespace": job.namespace, "ownerReferences": [owner]},
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {JOB_NAME_LABELS[JOB.group]: job.name},
        },
    }
