"""What one viewer may read from the cache. Pure."""

from dataclasses import dataclass

from pykueue.api.meta import Resource


def scope(resource: Resource, namespace: str = "") -> str:
    """The name of a kind's objects in one namespace or, without one, in the whole cluster."""
    return f"{resource.plural}.{resource.group}/{namespace}"


@dataclass(frozen=True, slots=True)
class Rights:
    """The scopes that a viewer may list, and the objects outside them that they may get. By default, nothing."""

    scopes: frozenset[str] = frozenset()
    """A right to all namespaces is also spelt out for each one that has such objects."""
    objects: frozenset[tuple[Resource, str]] = frozenset()
    owns_cache: bool = False
    """The cache was filled with this viewer's own credentials, so it holds nothing that they may not see."""

    def may_list(self, resource: Resource, namespace: str = "") -> bool:
        return self.owns_cache or scope(resource) in self.scopes or scope(resource, namespace) in self.scopes

    def may_get(self, resource: Resource, key: str) -> bool:
        return self.may_list(resource, key.rpartition("/")[0]) or (resource, key) in self.objects
