"""Controllers with other flags, or from another source tree."""

import sys

from pykueue.local import ControllerProcess


class Controller(ControllerProcess):
    def __init__(self, plane, *flags, source=None, **configuration):
        super().__init__(plane, configuration)
        self.flags = flags
        self.environment = {"KUBECONFIG": str(plane.controller_kubeconfig)}
        if source:
            self.environment["PYTHONPATH"] = str(source)

    def start(self):
        command = [sys.executable, "-m", "pykueue", "controller", "--config", self._config_file, *self.flags]
        self._child = self._plane.sandbox.spawn(self._name, command, env=self.environment)
