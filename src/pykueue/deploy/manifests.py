"""Everything that is installed, with expressions for what each installation decides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pykueue.api import keys, names
from pykueue.api.config.settings import InternalCertManagement
from pykueue.api.meta import Json
from pykueue.api.v1beta1.definitions import CONVERT_PATH, definitions_replacing, definitions_serving_v1beta1
from pykueue.deploy.objects import adopted, manifest
from pykueue.deploy.pods import CERT_MANAGER, ISSUED_SECRET, SELECTOR, controller
from pykueue.deploy.rbac import rights, roles
from pykueue.deploy.templating import NAMESPACE, Expression, When, at, if_set, not_
from pykueue.install.addresses import METRICS_SERVICE, VISIBILITY_SERVICE, service_host
from pykueue.install.api_services import api_services
from pykueue.install.webhooks import NAMES

_OWN = InternalCertManagement()
_SERVICES = {"webhook": _OWN.webhook_service_name, "visibility": VISIBILITY_SERVICE, "metrics": METRICS_SERVICE}
_COMPONENT = "app.kubernetes.io/component"
_V1BETA1 = Expression("$v1beta1", lambda dot: dot["Values"]["serveV1beta1"])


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
        "apiservices": [adopted(each) for each in api_services(NAMESPACE)],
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
