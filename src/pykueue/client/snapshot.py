"""The controller's scheduler run in this process, read-only, for clusters without the aggregated APIs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from pykueue.api.config import Configuration, ConfigurationError, load_configuration
from pykueue.api.config.document import parse_documents
from pykueue.api.config.loading import configuration_of
from pykueue.api.manifests import LIMITS
from pykueue.api.names import CONFIG_KEY, DEFAULT_SETTINGS
from pykueue.api.resources import CONFIG_MAP
from pykueue.controller.explain.service import ExplainService, observe
from pykueue.jobs.registry import KindError, enabled_kinds
from pykueue.kube import Client, Forbidden, NotFound


class Snapshot(NamedTuple):
    insight: ExplainService
    notes: tuple[str, ...]
    """What it had to assume."""


@asynccontextmanager
async def take_snapshot(client: Client) -> AsyncIterator[Snapshot]:
    notes: tuple[str, ...] = ()
    try:
        config = await _configuration(client)
        kinds = enabled_kinds(config.integrations, features=config.features)
    except (ConfigurationError, Forbidden, KindError, LookupError, NotFound):
        config = load_configuration(None)
        kinds = enabled_kinds(config.integrations)
        notes = (f"This assumes the default Configuration, as ConfigMap {DEFAULT_SETTINGS} could not be used.",)
    async with observe(client, config, kinds) as insight:
        yield Snapshot(insight, notes)


async def _configuration(client: Client) -> Configuration:
    text = (await client.get(CONFIG_MAP, DEFAULT_SETTINGS))["data"][CONFIG_KEY]
    return configuration_of(parse_documents(text.encode(), DEFAULT_SETTINGS, LIMITS)[0][0], DEFAULT_SETTINGS)
