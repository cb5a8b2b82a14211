"""Everything that is installed, with expressions for what each installation decides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pykueue.api import keys, names
from pykueue.api.config.settings import InternalCertManagement
from pykueue.api.crds import KINDS
from pykueue.api.meta import Json
from pykueue.api.resources import CRD
from pykueue.api.v1beta1.definitions import CONVERT_PATH, definitions_replacing, definitions_serving_v1beta1
from pykueue.deploy.objects import LABELS, adopted, binding, manifest, role, rule
from pykueue.deploy.rbac import KUEUE_CRDS, by_group, rights, roles
from pykueue.deploy.templating import ITEM, NAMESPACE, Each, Expression, When, at, computed, gate_is_on, if_set, not_
from pykueue.install.addresses import METRICS_SERVICE, VISIBILITY_SERVICE, service_host
from pykueue.install.api_services import api_services
from pykueue.install.webhooks import NAMES

_OWN = InternalCertManagement()
_SERVICES = {"webhook": _OWN.webhook_service_name, "visibility": VISIBILITY_SERVICE, "metrics": METRICS_SERVICE}
_COMPONENT = "app.kubernetes.io/component"
_V1BETA1 = Expression("$v1beta1", lambda dot: dot["Values"]["serveV1beta1"])
SELECTOR = {names.NAME_LABEL: names.PYKUEUE, "control-plane": "controller-manager"}
PORTS = {"health": 8081, "webhook": 9443, "metrics": 8443, "visibility": 8082}
CERT_MANAGER = at(".Values.certManager.enabled")
ISSUED_SECRET = "pykueue-serving-cert"

_SETTINGS_FOLDER = "/etc/pykueue/settings"
_TLS_FOLDER = "/etc/pykueue/tls"
_PASSED_TO_PODS = ("affinity", "imagePullSecrets", "nodeSelector", "priorityClassName", "tolerations")
_IMAGE = Expression(
    'required "image is not set; build one from the Dockerfile" .Values.image', at(".Values.image").python
)

# The Services, probes and rights depend on these parts of the Configuration, so a user's own are set aside.
DROPPED_SECTIONS = ("health", "internalCertManagement", "visibilityServer", "webhook")
FIXED_SETTINGS = {
    "namespace": NAMESPACE,
    "internalCertManagement": {"enable": not_(CERT_MANAGER)},
    "leaderElection": {"leaderElect": True, "resourceNamespace": NAMESPACE},
    "metrics": {"bindAddress": f":{PORTS['metrics']}"},
    "webhook": {"certDir": _TLS_FOLDER},
}


def manifests() -> dict[str, list[Any]]:
    """The manifests by topic, in the order in which to apply them."""
    return {
        "crds": list(_definitions()),
        "rights": rights(),
        "roles": roles(),
        "certificates": [When(CERT_MANAGER, each) for each in _certificates()],
        "webhooks": list(_webhook_configurations()),
        "services": [*map(_service, _SERVICES), When(at(".Values.serviceMonitor.enabled"), _service_monitor())],
        "controller": controller(),
        "apiservices": [When(gate_is_on("VisibilityOnDemand"), adopted(each)) for each in api_services(NAMESPACE)],
    }


def _definitions() -> Iterator[Json]:
    route = {"service": {"namespace": NAMESPACE, "name": _SERVICES["webhook"], "path": CONVERT_PATH}}
    serving = definitions_serving_v1beta1(route)
    for crd, retiring in zip(serving, definitions_replacing(serving, {}, serve_v1beta1=False), strict=True):
        spec = crd["spec"]
        *current, last = spec["versions"]
        if last != (retired := retiring["spec"]["versions"][-1]):
            spec["versions"] = [*current, When(_V1BETA1, last), When(not_(_V1BETA1), retired)]
        if webhook := spec["conversion"].get("webhook"):
            strategy = Expression(
                'ternary "Webhook" "None" $v1beta1', lambda dot: "Webhook" if _V1BETA1.python(dot) else "None"
            )
            spec["conversion"] = {"strategy": strategy, "webhook": When(_V1BETA1, webhook)}
        yield adopted(crd, {"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Delete=false"})


def _webhook_configurations() -> Iterator[Json]:
    """Both configurations, empty, so that an upgrade leaves alone the hooks and CA bundle that the controller wrote."""
    for resource, name in NAMES.items():
        yield manifest(
            resource.api_version, resource.kind, name, namespace="", annotations={keys.KEPT_BY_CONTROLLER: "true"}
        )


def _service(port: str) -> Json:
    ports = [{"name": "https", "port": 8443 if port == "metrics" else 443, "protocol": "TCP", "targetPort": port}]
    return manifest(
        "v1", "Service", _SERVICES[port], labels={_COMPONENT: port}, spec={"selector": SELECTOR, "ports": ports}
    )


def _service_monitor() -> Json:
    secret = Expression(
        f'ternary "{ISSUED_SECRET}" "{_OWN.webhook_secret_name}" {CERT_MANAGER.helm}',
        lambda dot: ISSUED_SECRET if CERT_MANAGER.python(dot) else _OWN.webhook_secret_name,
    )
    endpoint = {
        "port": "https",
        "scheme": "https",
        "honorLabels": True,  # a LocalQueue's `namespace` is not the controller's
        "bearerTokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token",
        "tlsConfig": {
            "serverName": service_host(METRICS_SERVICE, NAMESPACE),
            "ca": {"secret": {"name": secret, "key": "ca.crt"}},
        },
    }
    spec = {
        "selector": {"matchLabels": {names.NAME_LABEL: names.PYKUEUE, _COMPONENT: "metrics"}},
        "endpoints": [endpoint],
    }
    labels = {"release": if_set(".Values.serviceMonitor.release")}
    return manifest("monitoring.coreos.com/v1", "ServiceMonitor", names.PYKUEUE, labels=labels, spec=spec)


def _certificates() -> Iterator[Any]:
    """A lasting authority signs the serving certificate, so that renewing that leaves the CA bundles as they are."""

    def resource(kind: str, name: str, **spec: Any) -> Json:
        return manifest("cert-manager.io/v1", kind, name, spec=spec)

    given = at(".Values.certManager.issuerRef")
    for part in (
        resource("Issuer", "pykueue-self-signed", selfSigned={}),
        resource(
            "Certificate",
            "pykueue-authority",
            isCA=True,
            commonName=names.PYKUEUE,
            duration="87600h0m0s",
            privateKey={"algorithm": "ECDSA", "rotationPolicy": "Never"},
            secretName="pykueue-authority",
            issuerRef={"name": "pykueue-self-signed"},
        ),
        resource("Issuer", "pykueue-authority", ca={"secretName": "pykueue-authority"}),
    ):
        yield When(not_(given), part)
    yield resource(
        "Certificate",
        ISSUED_SECRET,
        dnsNames=[service_host(name, NAMESPACE) for name in _SERVICES.values()],
        secretName=ISSUED_SECRET,
        issuerRef=Expression(
            f'{given.helm} | default (dict "name" "pykueue-authority")',
            lambda dot: given.python(dot) or {"name": "pykueue-authority"},
        ),
    )


def controller() -> list[Json]:
    settings = {names.CONFIG_KEY: computed("config"), names.JOB_KINDS_KEY: computed("jobKinds")}
    selector = {"matchLabels": SELECTOR}
    budget = {"selector": selector, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    deployment = {
        "replicas": at(".Values.replicas"),
        "selector": selector,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {
            # Settings are read once, so a change must replace the pods.
            "metadata": {"labels": LABELS | SELECTOR, "annotations": {keys.SETTINGS: computed("checksum")}},
            "spec": _controller_pod(),
        },
    }
    return [
        manifest("v1", "ConfigMap", names.SETTINGS, data=settings),
        manifest("policy/v1", "PodDisruptionBudget", names.CONTROLLER, spec=budget),
        manifest("apps/v1", "Deployment", names.CONTROLLER, spec=deployment),
    ]


def cleanup() -> list[Json]:
    """The Job that runs after `helm uninstall`, with its own account, since the controller's is gone by then."""
    name = "pykueue-cleanup"
    hook = {"helm.sh/hook": "post-delete", "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"}
    rules = [
        *by_group((kind.resource for kind in KINDS), ("list", "get", "patch")),
        rule("", "pods", ("list", "get", "patch")),
        rule("apps", "deployments", ("list",)),
        rule(CRD.group, CRD.plural, ("get", "patch"), *KUEUE_CRDS),
        rule("", "secrets", ("delete",), InternalCertManagement().webhook_secret_name),
    ]
    pod = _pod(name, args=["uninstall", "--leftovers", f"--namespace={NAMESPACE}"]) | {"restartPolicy": "Never"}
    job = {"backoffLimit": 2, "activeDeadlineSeconds": 900, "template": {"spec": pod}}
    return [
        manifest("v1", "ServiceAccount", name, annotations=hook),
        role(name, rules, annotations=hook),
        binding(name, name, name, annotations=hook),
        manifest("batch/v1", "Job", name, annotations=hook | {"helm.sh/hook-weight": "1"}, spec=job),
    ]


def _controller_pod() -> Json:
    pod = _pod(
        names.CONTROLLER,
        args=[
            "controller",
            f"--config={_SETTINGS_FOLDER}/{names.CONFIG_KEY}",
            When(at(".Values.jobKinds"), f"--job-kind={_SETTINGS_FOLDER}/{names.JOB_KINDS_KEY}"),
            "--log-level",
            at(".Values.logLevel"),
        ],
        ports=[{"name": name, "containerPort": port, "protocol": "TCP"} for name, port in PORTS.items()],
        livenessProbe=_probe("/healthz", periodSeconds=20, failureThreshold=6),
        readinessProbe=_probe("/readyz", periodSeconds=5),
        lifecycle={"preStop": {"sleep": {"seconds": 5}}},  # until the API server has stopped calling this replica
        volumeMounts=[
            {"name": "settings", "mountPath": _SETTINGS_FOLDER, "readOnly": True},
            When(CERT_MANAGER, {"name": "tls", "mountPath": _TLS_FOLDER, "readOnly": True}),
            {"name": "tmp", "mountPath": "/tmp"},
            Each(at(".Values.extraVolumeMounts"), ITEM),
        ],
    )
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": SELECTOR}}
    return pod | {
        "topologySpreadConstraints": [
            {"topologyKey": key, **spread} for key in ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
        ],
        "volumes": [
            {"name": "settings", "configMap": {"name": names.SETTINGS}},
            When(CERT_MANAGER, {"name": "tls", "secret": {"secretName": ISSUED_SECRET}}),
            {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
            Each(at(".Values.extraVolumes"), ITEM),
        ],
    }


def _pod(account: str, **container: Any) -> Json:
    """A pod that meets the Pod Security Standard `restricted`. The user is the image's, or the platform's choice."""
    confined = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    return {
        "serviceAccountName": account,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        **{field: if_set(f".Values.{field}") for field in _PASSED_TO_PODS},
        "containers": [
            {
                "name": "manager",
                "image": _IMAGE,
                "imagePullPolicy": at(".Values.imagePullPolicy"),
                "command": ["pykueue"],
                **container,
                "resources": at(".Values.resources"),
                "securityContext": confined,
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }
        ],
    }


def _probe(path: str, **timing: int) -> Json:
    return {"httpGet": {"path": path, "port": "health"}, "timeoutSeconds": 5, **timing}
