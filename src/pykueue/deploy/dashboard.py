"""The shared dashboard's Deployment, Service and account. The account only reads: viewers act with their own tokens."""

from typing import Any

from pykueue.api import explanation, names
from pykueue.api.config.settings import BUILT_IN
from pykueue.api.keys import GROUP, OUR_GROUP
from pykueue.api.meta import Json
from pykueue.deploy.objects import LABELS, binding, manifest, role, rule
from pykueue.deploy.templating import ITEM, Each, Expression, When, at, choice, or_, queues
from pykueue.jobs import pods
from pykueue.jobs.registry import kind_named

NAME = "pykueue-dashboard"
PORT = 8080
_SELECTOR = {names.NAME_LABEL: names.PYKUEUE, names.COMPONENT_LABEL: "dashboard"}
_WATCH = ("list", "watch")
_TLS, _CA = at(".Values.dashboard.tlsSecretName"), at(".Values.dashboard.oidc.caConfigMapName")
_SECRET, _PROXIED = at(".Values.dashboard.oidc.clientSecretName"), at(".Values.dashboard.behindProxy")
_EXPOSED = or_(_TLS, _PROXIED)
"""Otherwise it listens on the pod's loopback, where only `kubectl port-forward` reaches it."""
_TLS_FOLDER, _CA_FOLDER = "/etc/pykueue/tls", "/etc/pykueue/oidc"
_FLAGS = {
    "url": "url",
    "session-lifetime": "sessionLifetime",
    "oidc-issuer-url": "oidc.issuerUrl",
    "oidc-client-id": "oidc.clientId",
    "oidc-scopes": "oidc.scopes",
    "oidc-username-claim": "oidc.usernameClaim",
    "oidc-username-prefix": "oidc.usernamePrefix",
    "oidc-groups-claim": "oidc.groupsClaim",
    "oidc-groups-prefix": "oidc.groupsPrefix",
}


def container() -> Json:
    """The fields in which its container differs from the controller's."""
    probe = {"path": "/healthz", "port": "web", "scheme": choice(_TLS, "HTTPS", "HTTP")}
    secret, more = {"secretKeyRef": {"name": _SECRET, "key": "clientSecret"}}, at(".Values.extraEnv")
    return {
        "name": "dashboard",
        "args": [
            *("dashboard", "--shared", f"--port={PORT}"),
            When(_EXPOSED, "--address=*"),
            When(_PROXIED, "--behind-proxy"),
            When(_TLS, f"--tls-cert-file={_TLS_FOLDER}/tls.crt"),
            When(_TLS, f"--tls-private-key-file={_TLS_FOLDER}/tls.key"),
            When(_CA, f"--oidc-ca-file={_CA_FOLDER}/ca.crt"),
            *(_flag(name, at(f".Values.dashboard.{path}")) for name, path in _FLAGS.items()),
        ],
        "env": When(
            or_(_SECRET, more),
            [When(_SECRET, {"name": names.OIDC_CLIENT_SECRET, "valueFrom": secret}), Each(more, ITEM)],
        ),
        "ports": [{"name": "web", "containerPort": PORT, "protocol": "TCP"}],
        "readinessProbe": When(_EXPOSED, {"httpGet": probe, "timeoutSeconds": 5}),
        "livenessProbe": When(_EXPOSED, {"httpGet": probe, "timeoutSeconds": 5, "failureThreshold": 6}),
        "volumeMounts": [
            {"name": "tmp", "mountPath": "/tmp"},
            When(_TLS, {"name": "tls", "mountPath": _TLS_FOLDER, "readOnly": True}),
            When(_CA, {"name": "oidc", "mountPath": _CA_FOLDER, "readOnly": True}),
        ],
        "resources": at(".Values.dashboard.resources"),
    }


def dashboard(pod: Json) -> list[When]:
    """Its objects, around the spec of its pod. It has one replica, which holds the sessions."""
    volumes = [
        {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
        When(_TLS, {"name": "tls", "secret": {"secretName": _TLS}}),
        When(_CA, {"name": "oidc", "configMap": {"name": _CA}}),
    ]
    template = {"metadata": {"labels": LABELS | _SELECTOR}, "spec": pod | {"volumes": volumes}}
    port = {
        "name": choice(_TLS, "https", "http"),
        "port": choice(_TLS, 443, 80),
        "protocol": "TCP",
        "targetPort": "web",
    }
    deployment = {"replicas": 1, "selector": {"matchLabels": _SELECTOR}, "template": template}
    objects = [
        manifest("v1", "ServiceAccount", NAME),
        role(NAME, _rules()),
        binding(NAME, NAME, NAME),
        manifest("v1", "Service", NAME, labels=_SELECTOR, spec={"selector": _SELECTOR, "ports": [port]}),
        manifest("apps/v1", "Deployment", NAME, labels=_SELECTOR, spec=deployment),
    ]
    return [When(at(".Values.dashboard.enabled"), each) for each in objects]


def _rules() -> list[Any]:
    """For its cache, for usage, for the reasons and expected starts of jobs, and for checking its viewers."""
    queueing = "clusterqueues cohorts localqueues multikueueclusters multikueueconfigs resourceflavors workloads"
    held = [kind for kind in map(kind_named, BUILT_IN) if not (kind.bare_pods or kind.serving)]
    return [
        rule(GROUP, queueing, _WATCH),
        rule(OUR_GROUP, "budgets clusterqueuepolicies jobarrays localqueuepolicies reservations", _WATCH),
        rule(OUR_GROUP, "usagerecords usagetotals", ("list",)),
        rule("", "nodes", _WATCH),
        rule(explanation.GROUP, explanation.OUTLINES.plural, ("list",)),
        *(When(queues(kind.name), rule(kind.resource.group, kind.resource.plural, _WATCH)) for kind in held),
        When(queues(*(kind.name for kind in pods.KINDS)), rule("", "pods", _WATCH)),
        rule(explanation.GROUP, "jobs/explanation workloads/explanation", ("get",)),
        rule("authentication.k8s.io", "tokenreviews", ("create",)),
        rule("authorization.k8s.io", "subjectaccessreviews", ("create",)),
    ]


def _flag(name: str, value: Expression) -> When:
    return When(value, Expression(f'print "--{name}=" {value.helm}', lambda dot: f"--{name}={value.python(dot)}"))
