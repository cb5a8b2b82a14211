from tests.controller.conftest import client, controller, plane, tenant  # noqa: F401
