"""Everything that is installed, with expressions for what each installation decides."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pykueue.api import keys, names
from pykueue.api.config.settings import InternalCertManagement
from pykueue.api.meta import Json
from pykueue.api.v1beta1.definitions import CONVERT_PATH, definitions_replacing, definitions_serving_v1beta1
from pykueue.deploy import dashboard
from pykueue.deploy.objects import LABELS, adopted, binding, manifest
from pykueue.deploy.rbac import rights, roles, uninstaller
from pykueue.deploy.templating import (
    AGGREGATED_APIS,
    ITEM,
    NAMESPACE,
    Each,
    Expression,
    When,
    and_,
    at,
    choice,
    computed,
    if_set,
    not_,
    or_,
    or_else,
)
from pykueue.install.addresses import METRICS_SERVICE, VISIBILITY_SERVICE, service_host
from pykueue.install.api_services import api_services
from pykueue.install.webhooks import NAMES

_OWN = InternalCertManagement()
_SERVICES = {"webhook": _OWN.webhook_service_name, "visibility": VISIBILITY_SERVICE, "metrics": METRICS_SERVICE}
_V1BETA1 = Expression("$v1beta1", lambda dot: dot["Values"]["serveV1beta1"])
SELECTOR = {names.NAME_LABEL: names.PYKUEUE, "control-plane": "controller-manager"}
CERT_MANAGER = at(".Values.certManager.enabled")
ISSUED_SECRET, ISSUER_SECRET = "pykueue-serving-cert", "pykueue-authority"
_HOST_NETWORK = at(".Values.hostNetwork")
_HISTORY_CLAIM = at(".Values.historyClaim")
_SCRAPER = "pykueue-metrics-reader"

_SETTINGS_FOLDER = "/etc/pykueue/settings"
_HISTORY_FOLDER = "/var/lib/pykueue"
_TLS_FOLDER = "/etc/pykueue/tls"
_GATES_FLAG = computed("gatesFlag")
_PASSED_TO_PODS = ("affinity", "imagePullSecrets", "nodeSelector", "priorityClassName", "tolerations")
_IMAGE = Expression(
    'required "image is not set; build one from the Dockerfile" .Values.image', at(".Values.image").python
)


def _port(name: str, field: str, default: int) -> Expression:
    """A port of the pods: the one in `ports`, or else in that section of the Configuration, or else the default."""

    def python(dot: Json) -> int:
        configured = re.search("[0-9]+$", str((dot["Values"]["config"].get(name) or {}).get(field)))
        return int(dot["Values"]["ports"][name] or (configured and int(configured[0])) or default)

    configured = f'(.Values.config.{name} | default dict).{field} | toString | regexFind "[0-9]+$" | int'
    return Expression(f".Values.ports.{name} | default ({configured}) | default {default} | int", python)


def _address(port: Expression) -> Expression:
    return Expression(f'print ":" ({port.helm})', lambda dot: f":{port.python(dot)}")


PORTS = {
    "health": _port("health", "healthProbeBindAddress", 8081),
    "webhook": _port("webhook", "port", 9443),
    "metrics": _port("metrics", "bindAddress", 8443),
}
_HAS_VISIBILITY_SERVER = Expression(  # a section that v1beta1 lacks
    'not (hasSuffix "/v1beta1" .Values.config.apiVersion)',
    lambda dot: not dot["Values"]["config"]["apiVersion"].endswith("/v1beta1"),
)

# The Services, probes and rights depend on these parts of the Configuration, so a user's own are set aside.
DROPPED_SECTIONS = ("health", "internalCertManagement", "visibilityServer", "webhook")
FIXED_SETTINGS = {
    "namespace": NAMESPACE,
    "internalCertManagement": {"enable": not_(CERT_MANAGER)},
    "leaderElection": {"leaderElect": True, "resourceNamespace": NAMESPACE},
    "health": {"healthProbeBindAddress": _address(PORTS["health"])},
    "metrics": {"bindAddress": _address(PORTS["metrics"])},
    "webhook": {"certDir": When(CERT_MANAGER, _TLS_FOLDER), "port": PORTS["webhook"]},
    "visibilityServer": When(and_(AGGREGATED_APIS, _HAS_VISIBILITY_SERVER), {"bindPort": PORTS["webhook"]}),
}


def manifests() -> dict[str, list[Any]]:
    """The manifests by topic, in the order in which to apply them."""
    return {
        "crds": list(_definitions()),
        "rights": rights(),
        "roles": roles(),
        "certificates": [When(CERT_MANAGER, each) for each in _certificates()],
        "webhooks": list(_webhook_configurations()),
        "services": [_service("webhook"), When(AGGREGATED_APIS, _service("visibility")), _service("metrics")],
        "monitoring": [When(at(".Values.serviceMonitor.enabled"), each) for each in _monitoring()],
        "controller": controller(),
        "dashboard": dashboard.dashboard(_pod(dashboard.NAME, **dashboard.container())),
        "apiservices": [When(AGGREGATED_APIS, adopted(each)) for each in api_services(NAMESPACE)],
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
            spec["conversion"] = {"strategy": choice(_V1BETA1, "Webhook", "None"), "webhook": When(_V1BETA1, webhook)}
        yield adopted(crd, {"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Delete=false"})


def _webhook_configurations() -> Iterator[Json]:
    """Both configurations, empty, so that an upgrade leaves alone the hooks and CA bundle that the controller wrote."""
    for resource, name in NAMES.items():
        yield manifest(
            resource.api_version, resource.kind, name, namespace="", annotations={keys.KEPT_BY_CONTROLLER: "true"}
        )


def _service(part: str) -> Json:
    port, target = (8443, "metrics") if part == "metrics" else (443, "webhook")
    ports = [{"name": "https", "port": port, "protocol": "TCP", "targetPort": target}]
    return manifest(
        "v1",
        "Service",
        _SERVICES[part],
        labels={names.COMPONENT_LABEL: part},
        spec={"selector": SELECTOR, "ports": ports},
    )


def _monitoring() -> Iterator[Json]:
    """A ServiceMonitor with a token that can only read metrics. OpenShift's Prometheus may not send its own."""
    yield manifest("v1", "ServiceAccount", _SCRAPER, automountServiceAccountToken=False)
    yield binding(_SCRAPER, "kueue-metrics-reader", _SCRAPER)
    of_account = {"kubernetes.io/service-account.name": _SCRAPER}
    yield manifest("v1", "Secret", _SCRAPER, annotations=of_account, type="kubernetes.io/service-account-token")
    secret = choice(CERT_MANAGER, ISSUED_SECRET, _OWN.webhook_secret_name)
    endpoint = {
        "port": "https",
        "scheme": "https",
        "honorLabels": True,  # a LocalQueue's `namespace` is not the controller's
        "authorization": {"type": "Bearer", "credentials": {"name": _SCRAPER, "key": "token"}},
        "tlsConfig": {
            "serverName": service_host(METRICS_SERVICE, NAMESPACE),
            "ca": {"secret": {"name": secret, "key": "ca.crt"}},
        },
    }
    spec = {
        "selector": {"matchLabels": {names.NAME_LABEL: names.PYKUEUE, names.COMPONENT_LABEL: "metrics"}},
        "endpoints": [endpoint],
    }
    labels = {"release": if_set(".Values.serviceMonitor.release")}
    yield manifest("monitoring.coreos.com/v1", "ServiceMonitor", names.PYKUEUE, labels=labels, spec=spec)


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
            secretName=ISSUER_SECRET,
            issuerRef={"name": "pykueue-self-signed"},
        ),
        resource("Issuer", "pykueue-authority", ca={"secretName": ISSUER_SECRET}),
    ):
        yield When(not_(given), part)
    yield resource(
        "Certificate",
        ISSUED_SECRET,
        dnsNames=[service_host(name, NAMESPACE) for name in _SERVICES.values()],
        secretName=ISSUED_SECRET,
        issuerRef=choice(given, given, {"name": "pykueue-authority"}),
    )


def controller() -> list[Json]:
    settings = {names.CONFIG_KEY: computed("config"), names.JOB_KINDS_KEY: computed("jobKinds")}
    selector = {"matchLabels": SELECTOR}
    budget = {"selector": selector, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    surging, in_place = (
        {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1 - surge, "maxSurge": surge}} for surge in (1, 0)
    )
    checksum, given = computed("checksum"), at(".Values.podAnnotations")
    annotations = Expression(  # settings are read once, so a change must replace the pods
        f'merge (dict "{keys.SETTINGS}" ({checksum.helm})) {given.helm}',
        lambda dot: given.python(dot) | {keys.SETTINGS: checksum.python(dot)},
    )
    deployment = {
        "replicas": at(".Values.replicas"),
        "selector": selector,
        # On the host's network a new replica needs a node whose ports are free, and there may be none.
        # A claim may attach to one node at a time, so a new pod would wait for the old, and that for the new.
        "strategy": or_else(".Values.strategy", choice(or_(_HOST_NETWORK, _HISTORY_CLAIM), in_place, surging)),
        "template": {
            "metadata": {"labels": LABELS | SELECTOR, "annotations": annotations},
            "spec": _controller_pod(),
        },
    }
    return [
        manifest("v1", "ConfigMap", names.SETTINGS, data=settings),
        manifest("policy/v1", "PodDisruptionBudget", names.CONTROLLER, spec=budget),
        manifest("apps/v1", "Deployment", names.CONTROLLER, spec=deployment),
    ]


def cleanup() -> list[When]:
    """Helm's hooks: a Job that holds up `helm uninstall` while jobs need the controller, and one that tidies up."""
    account = "pykueue-cleanup"

    def hook(events: str) -> Json:
        return {"helm.sh/hook": events, "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"}

    def job(name: str, event: str, flag: str, retries: int) -> Json:
        pod = _pod(account, args=["uninstall", flag, f"--namespace={NAMESPACE}"]) | {"restartPolicy": "Never"}
        spec = {"backoffLimit": retries, "activeDeadlineSeconds": 900, "template": {"spec": pod}}
        return manifest("batch/v1", "Job", name, annotations=hook(event) | {"helm.sh/hook-weight": "1"}, spec=spec)

    objects = [
        *uninstaller(account, hook("pre-delete,post-delete")),
        job("pykueue-uninstall-check", "pre-delete", "--check", retries=0),
        job(account, "post-delete", "--leftovers", retries=2),
    ]
    return [When(computed("hooks"), each) for each in objects]


def _controller_pod() -> Json:
    pod = _pod(
        names.CONTROLLER,
        args=[
            "controller",
            f"--config={_SETTINGS_FOLDER}/{names.CONFIG_KEY}",
            When(at(".Values.jobKinds"), f"--job-kind={_SETTINGS_FOLDER}/{names.JOB_KINDS_KEY}"),
            When(_GATES_FLAG, _GATES_FLAG),
            f"--history-file={_HISTORY_FOLDER}/history.sqlite",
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
            {"name": "history", "mountPath": _HISTORY_FOLDER},
            Each(at(".Values.extraVolumeMounts"), ITEM),
        ],
    )
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": SELECTOR}}
    return pod | {
        "hostNetwork": if_set(".Values.hostNetwork"),
        "dnsPolicy": or_else(".Values.dnsPolicy", choice(_HOST_NETWORK, "ClusterFirstWithHostNet", "ClusterFirst")),
        "topologySpreadConstraints": or_else(
            ".Values.topologySpreadConstraints",
            [{"topologyKey": key, **spread} for key in ("kubernetes.io/hostname", "topology.kubernetes.io/zone")],
        ),
        "volumes": [
            {"name": "settings", "configMap": {"name": names.SETTINGS}},
            When(CERT_MANAGER, {"name": "tls", "secret": {"secretName": ISSUED_SECRET}}),
            {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
            When(_HISTORY_CLAIM, {"name": "history", "persistentVolumeClaim": {"claimName": _HISTORY_CLAIM}}),
            When(not_(_HISTORY_CLAIM), {"name": "history", "emptyDir": {}}),
            Each(at(".Values.extraVolumes"), ITEM),
        ],
    }


def _pod(account: str, **container: Any) -> Json:
    return {
        "serviceAccountName": account,
        "securityContext": at(".Values.podSecurityContext"),
        **{field: if_set(f".Values.{field}") for field in _PASSED_TO_PODS},
        "containers": [
            {
                "name": "manager",
                "image": _IMAGE,
                "imagePullPolicy": at(".Values.imagePullPolicy"),
                "command": ["pykueue"],
                "env": if_set(".Values.extraEnv"),
                "resources": at(".Values.resources"),
                **container,
                "securityContext": at(".Values.containerSecurityContext"),
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }
        ],
    }


def _probe(path: str, **timing: int) -> Json:
    return {"httpGet": {"path": path, "port": "health"}, "timeoutSeconds": 5, **timing}
