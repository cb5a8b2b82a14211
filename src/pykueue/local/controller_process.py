"""Our controller as a child process of a local control plane, started the way a user would start it."""

import contextlib
import http.client
import subprocess
import sys
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import yaml

from pykueue.local.control_plane import ControlPlane
from pykueue.local.sandbox import LOOPBACK, Child, free_ports

_STOP_TIMEOUT = 30


class ControllerProcess:
    """The controller as a child process. A `with` block starts it and waits until it is ready. It can be restarted.

    `configuration` holds fields of a Configuration. Listening addresses are always ours, so that they are on loopback.
    """

    _child: Child

    def __init__(
        self,
        plane: ControlPlane,
        configuration: Mapping[str, Any] | None = None,
        *,
        job_kinds: Sequence[Path] = (),
        serve_v1beta1: bool = False,
    ) -> None:
        self._plane = plane
        self._flags = ["--install", *(f"--job-kind={path.absolute()}" for path in job_kinds)]
        self._flags += ["--serve-v1beta1"] if serve_v1beta1 else []
        self.health_port, self.webhook_port, self.metrics_port = free_ports(3)
        self._name = f"controller-{self.health_port}"
        self.history_file = plane.sandbox.folder / f"{self._name}.sqlite"
        self._flags.append(f"--history-file={self.history_file}")
        configuration = configuration or {}
        self._readiness_path = configuration.get("health", {}).get("readinessEndpointName") or "/readyz"
        self._config_file = plane.sandbox.folder / f"{self._name}.yaml"
        self._config_file.write_text(yaml.safe_dump(self._localized(configuration)))

    def __enter__(self) -> Self:
        self.start()
        try:
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.process.pid

    @property
    def log(self) -> Path:
        """The output of every run so far."""
        return self._child.log

    def start(self) -> None:
        self._child = self._plane.sandbox.spawn(
            self._name,
            [sys.executable, "-m", "pykueue", "controller", "--config", self._config_file, *self._flags],
            env={"KUBECONFIG": str(self._plane.controller_kubeconfig)},
        )

    def wait_until_ready(self) -> None:
        self._child.wait_until(self._ready)

    def check(self) -> None:
        """Raise, with the end of its log, if it has ended."""
        self._child.check()

    def stop(self) -> int:
        """Send SIGTERM and return the exit status. If SIGTERM is not enough, the status is that of SIGKILL."""
        self._child.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.process.wait(_STOP_TIMEOUT)
        self.kill()
        return self._child.process.returncode

    def kill(self) -> None:
        self._child.kill()

    def _localized(self, configuration: Mapping[str, Any]) -> dict[str, Any]:
        addresses: dict[str, dict[str, Any]] = {
            "health": {"healthProbeBindAddress": f"{LOOPBACK}:{self.health_port}"},
            "metrics": {"bindAddress": f"{LOOPBACK}:{self.metrics_port}"},
            "webhook": {"host": LOOPBACK, "port": self.webhook_port},
        }
        if configuration.get("apiVersion") != "config.kueue.x-k8s.io/v1beta1":  # which lacks this section
            addresses["visibilityServer"] = {"bindAddress": LOOPBACK, "bindPort": self.webhook_port}
        return {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "leaderElection": {"leaderElect": False},
            **configuration,
            **{section: {**configuration.get(section, {}), **ours} for section, ours in addresses.items()},
        }

    def _ready(self) -> bool:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self.health_port, timeout=5)) as connection:
            try:
                connection.request("GET", "/" + self._readiness_path.lstrip("/"))
                return connection.getresponse().status == HTTPStatus.OK
            except (OSError, http.client.HTTPException):
                return False
