"""Whether the API server reaches the installed controller, and the likely cause if it does not."""

import dataclasses

from pykueue.api import keys
from pykueue.api.queues import ClusterQueue
from pykueue.api.resources import API_SERVICE
from pykueue.install.api_services import VERSIONS
from pykueue.kube import ApiError, Client, Request

_FIREWALL = (
    "A firewall or NetworkPolicy is probably in the way. Let the control plane reach the pods' webhook port, or set the"
    " value ports.webhook to one that it may reach, such as 10250. If it has no route to pods, set hostNetwork."
)
_NO_ROUTE = "The control plane has no route to the pods, as on EKS with another CNI. Set the value hostNetwork."
_CERTIFICATE = "The API server does not trust the controller's certificate. With cert-manager, its Secret needs ca.crt."
_NO_REPLICA = "No ready replica answers there. See the controller's pods and their logs."
_NO_FRONT_PROXY = (
    "The controller does not know the API server as its front proxy. See that the aggregation layer is set up and that"
    " the RoleBinding kube-system/pykueue-auth-reader exists, or set the value aggregatedApis.enabled to false."
)
_CAUSES = (  # by words of the API server's message; the first that fits
    (("x509", "tls:"), _CERTIFICATE),
    (("address is not allowed", "no route to host", "network is unreachable"), _NO_ROUTE),
    (("no endpoints", "no addresses", "connection refused", "eof"), _NO_REPLICA),
    ((": 401", ": 403", ": 404", "unauthorized"), _NO_FRONT_PROXY),
)


def likely_cause(message: str) -> str:
    """The likely cause and fix, given what the API server says of a failed call to us."""
    return next((cause for signs, cause in _CAUSES if any(sign in message.lower() for sign in signs)), _FIREWALL)


async def webhook_problem(client: Client, version: str) -> str:
    """Why a dry run at `version` did not pass our webhooks, or "". Raises `ApiError` if it may not be tried."""
    queue = {"metadata": {"generateName": "pykueue-check-"}, "spec": {}}
    try:
        made = await client.create(dataclasses.replace(ClusterQueue.resource, version=version), queue, dry_run=True)
    except ApiError as error:
        if error.status < 500:
            raise
        return f"the API server cannot call the webhooks: {error.message}\n{likely_cause(error.message)}"
    if keys.RESOURCE_IN_USE not in made["metadata"].get("finalizers", ()):  # which the mutating webhook adds
        return "the API server calls no webhook of ours, so jobs would start unqueued\nSee the controller's logs."
    return ""


async def api_problem(client: Client) -> str:
    """Why one of the aggregated APIs does not answer through the API server, or ""."""
    for group, version in ((group, version) for group, versions in VERSIONS.items() for version in versions):
        try:
            conditions = (await client.get(API_SERVICE, f"{version}.{group}")).get("status", {}).get("conditions")
            available = (conditions or [{}])[0]
            if available.get("status") == "True":
                await client.read(Request("GET", f"/apis/{group}/{version}"))
                continue
            why = available.get("message") or "it has not tried yet"
        except ApiError as error:
            why = error.message
        problem = f"the API server cannot use {group}/{version}, which holds up deleting namespaces: {why}"
        return f"{problem}\n{likely_cause(why)}"
    return ""
