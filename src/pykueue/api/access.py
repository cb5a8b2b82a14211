"""Who asks and what for, as in Kubernetes' TokenReview and SubjectAccessReview."""

from pykueue.api.meta import Json, Wire


class Caller(Wire, frozen=True):
    """A user as the API server has authenticated them."""

    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, list[str]] = {}


class Access(Wire, frozen=True):
    """A verb on a resource or, if `path` is set, on a non-resource URL."""

    verb: str
    path: str = ""
    group: str = ""
    version: str = ""
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        if self.path:
            return f'{self.verb} path "{self.path}"'
        resource = "/".join(filter(None, [self.resource, self.subresource]))
        scope = f'in the namespace "{self.namespace}"' if self.namespace else "at the cluster scope"
        return f'{self.verb} resource "{resource}" in API group "{self.group}" {scope}'


def review_spec(caller: Caller, access: Access) -> Json:
    """The `spec` of the SubjectAccessReview that asks whether the caller has that access."""
    who = {"user": caller.username, "uid": caller.uid, "groups": caller.groups, "extra": caller.extra}
    return who | {"nonResourceAttributes" if access.path else "resourceAttributes": access}
