"""Finds the config of a provisioning check, or says what stands in its way."""

from __future__ import annotations

from collections.abc import Callable

from pykueue.api import keys
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig, ProvisioningRequestConfigSpec
from pykueue.queueing.registry import PROVISIONING_CONTROLLER, Problem

Settings = ProvisioningRequestConfigSpec | Problem


def is_ours(check: AdmissionCheck | None) -> bool:
    return check is not None and check.spec.controller_name == PROVISIONING_CONTROLLER


def settings_of(
    check: AdmissionCheck, config_named: Callable[[str], ProvisioningRequestConfig | None], *, served: bool
) -> Settings:
    reference, kind = check.spec.parameters, ProvisioningRequestConfig.resource.kind
    if reference is None or (reference.api_group, reference.kind) != (keys.GROUP, kind):
        found = f"names a {reference.kind} of {reference.api_group}" if reference else "is missing"
        advice = f"set apiGroup {keys.GROUP}, kind {kind} and the name of one"
        return Problem("BadParametersRef", f"spec.parameters {found}; {advice}")
    if (config := config_named(reference.name)) is None:
        return Problem("BadParametersRef", f"{kind} {reference.name} does not exist; create it")
    if not served:
        missing = f"this cluster does not serve ProvisioningRequest ({ProvisioningRequest.resource.api_version})"
        return Problem("ProvisioningRequestNotServed", f"{missing}; install the cluster autoscaler's CRD for it")
    return config.spec
