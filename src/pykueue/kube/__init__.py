"""The only code that speaks HTTP to Kubernetes. It knows nothing of queueing.

`connect` gives a `Client`, which makes single requests. A `Store` keeps a watched cache of one kind and writes through
it. `Leadership` holds a Lease. All three reach the network through a `Transport` alone and tell time by the event loop,
so they also run unchanged against an in-memory server on a virtual clock.
"""

from pykueue.kube.cache import Index
from pykueue.kube.client import Client
from pykueue.kube.errors import (
    ApiError,
    Conflict,
    CredentialsError,
    Fenced,
    Forbidden,
    Gone,
    Invalid,
    KubeError,
    NotFound,
    Unreachable,
)
from pykueue.kube.http import connect
from pykueue.kube.kubeconfig import Overrides
from pykueue.kube.lease import Leadership
from pykueue.kube.requests import FIELD_MANAGER, Request, Response, Transport, merge_patch
from pykueue.kube.store import Store

__all__ = [
    "FIELD_MANAGER",
    "ApiError",
    "Client",
    "Conflict",
    "CredentialsError",
    "Fenced",
    "Forbidden",
    "Gone",
    "Index",
    "Invalid",
    "KubeError",
    "Leadership",
    "NotFound",
    "Overrides",
    "Request",
    "Response",
    "Store",
    "Transport",
    "Unreachable",
    "connect",
    "merge_patch",
]
