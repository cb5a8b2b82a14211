import pytest

from pykueue.client.explaining import Explainer
from tests.controller.conftest import client, controller, plane  # noqa: F401
from tests.explain.helpers import Team, apis_are_available
from tests.support.cluster import eventually


@pytest.fixture
async def team(client, controller):  # noqa: F811
    """It has no queue yet."""
    await eventually(lambda: apis_are_available(client))
    async with Explainer(client) as explainer:
        yield Team(client, explainer)
        assert explainer._snapshot is None, "the controller must have answered"
