"""The pods and logs of a job that a MultiKueue worker runs. The manager's controller fetches them for the user."""

from pykueue.api import explanation, keys
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.resources import POD
from pykueue.api.workload import Workload
from pykueue.client import related
from pykueue.client.objects import BadArgument, Target
from pykueue.client.related import FoundJob
from pykueue.kube import ApiError, Client, Request, decoding, requests

_JOBS = Resource(explanation.GROUP, explanation.VERSION, "", "jobs", namespaced=True)
_SENT_AS = "sentAs"
"""A field that we add to a remote pod: the job under which the controller knows it."""


async def pods_of(client: Client, job: FoundJob) -> list[Json]:
    """The pods that the job has on a worker, for a job of which none has started in this cluster."""
    workloads = await related.workloads_of(client, job)
    if job.is_array:
        sent = (Untyped.of(each) for each in workloads if each.get("status", {}).get("clusterName"))
        points = (FoundJob(Target(Workload.resource, each.metadata.name, job.target.namespace), each) for each in sent)
        return [pod for point in points for pod in await pods_of(client, point)]
    statuses = [each.get("status", {}) for each in workloads]
    worker = next(filter(None, (each.get("clusterName") for each in statuses)), "")
    target, *others = await related.owners_of(client, job.object.metadata) if job.is_workload else [job.target]
    may_have_run = worker or all(map(_is_finished, statuses))
    if others or target.resource == POD or not (may_have_run and job.has_queue):
        return []
    try:
        pods: list[Json] = decoding.decode(await client.read(_request(target, "pods")), Json)["items"]
    except ApiError as error:
        if not worker:  # most clusters have no workers, and some do not serve this API
            return []
        raise BadArgument(
            f"{job.target} was sent to worker cluster {worker}, and the controller does not pass on its logs:"
            f" {error.message}. You can still ask there, with its kubeconfig context"
        ) from None
    return [pod | {_SENT_AS: target} for pod in pods]


def log_request(pod: Json) -> Request:
    """The request for the log of a pod from `pods_of`, or of one in this cluster. A gated one runs on a worker."""
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    gated = {"name": keys.ADMISSION} in pod["spec"].get("schedulingGates", ())
    if job := pod.get(_SENT_AS) or (Target(POD, name, namespace) if gated else None):
        return requests.with_params(_request(job, "log"), pod=name)
    return Request("GET", f"{requests.get(POD, f'{namespace}/{name}').path}/log", accept="application/json, */*")


def _request(job: Target, subresource: str) -> Request:
    params = {"kind": f"{job.resource.kind}.{job.resource.group}".rstrip(".")}
    return Request("GET", f"{requests.get(_JOBS, job.key).path}/{subresource}", params, accept="application/json, */*")


def _is_finished(status: Json) -> bool:
    return any((each["type"], each["status"]) == ("Finished", "True") for each in status.get("conditions", ()))
