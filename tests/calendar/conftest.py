from tests.controller.conftest import client, controller, plane  # noqa: F401
