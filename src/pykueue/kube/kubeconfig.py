"""Finds the cluster and the user, where kubectl would look: a named file, KUBECONFIG, ~/.kube/config, then the pod.

Several files are merged, with each relative path resolved against the file that names it. No Kubernetes client library
is used, as importing one takes a fifth of the time that a command has to start.
"""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import yaml

from pykueue.api.meta import Json
from pykueue.kube.errors import CredentialsError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

# The kubeconfig's other ways to say what a flag says. They would win over it, or contradict it.
_CONFLICTING = {
    "certificate-authority": ("certificate-authority-data", "insecure-skip-tls-verify"),
    "insecure-skip-tls-verify": ("certificate-authority", "certificate-authority-data"),
    "server": ("tls-server-name",),
    "client-certificate": ("client-certificate-data",),
    "client-key": ("client-key-data",),
    "token": ("tokenFile",),
}

Model = TypeVar("Model")


class Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class Context(msgspec.Struct, omit_defaults=True):
    cluster: str
    user: str | None = None
    namespace: str | None = None


class Cluster(msgspec.Struct, omit_defaults=True, rename="kebab"):
    server: str = ""
    certificate_auth: str | None = msgspec.field(name="certificate-authority", default=None)
    certificate_auth_data: str | None = msgspec.field(name="certificate-authority-data", default=None)
    insecure: bool = msgspec.field(name="insecure-skip-tls-verify", default=False)
    tls_server_name: str | None = None
    proxy_url: str | None = None
    extensions: list[Extension] | None = None


class Variable(msgspec.Struct):
    name: str
    value: str


class Plugin(msgspec.Struct, omit_defaults=True, rename="camel"):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class User(msgspec.Struct, omit_defaults=True):
    token: str | None = None
    token_file: str | None = msgspec.field(name="tokenFile", default=None)
    username: str | None = None
    password: str | None = None
    client_cert: str | None = msgspec.field(name="client-certificate", default=None)
    client_cert_data: str | None = msgspec.field(name="client-certificate-data", default=None)
    client_key: str | None = msgspec.field(name="client-key", default=None)
    client_key_data: str | None = msgspec.field(name="client-key-data", default=None)
    auth_provider: Json | None = msgspec.field(name="auth-provider", default=None)
    exec: Plugin | None = None
    impersonate: str | None = msgspec.field(name="as", default=None)
    impersonate_uid: str | None = msgspec.field(name="as-uid", default=None)
    impersonate_groups: list[str] | None = msgspec.field(name="as-groups", default=None)
    impersonate_extra: dict[str, list[str]] | None = msgspec.field(name="as-user-extra", default=None)


@dataclass(frozen=True, slots=True, repr=False)
class Overrides:
    """The kubeconfig fields that kubectl's flags override, under their names in the file."""

    context: Json = field(default_factory=dict)
    cluster: Json = field(default_factory=dict)
    user: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True, repr=False)
class Target:
    """A cluster and who we are there. Paths are absolute."""

    source: str  # for messages
    cluster: Cluster
    user: User
    namespace: str = "default"


class NamedEntry(msgspec.Struct):
    """An item of a kubeconfig's `clusters`, `contexts` or `users`."""

    name: str = ""
    cluster: Json | None = None
    context: Json | None = None
    user: Json | None = None


class Kubeconfig(msgspec.Struct, rename="kebab"):
    """One kubeconfig file."""

    current_context: str | None = None
    clusters: list[NamedEntry] | None = None
    contexts: list[NamedEntry] | None = None
    users: list[NamedEntry] | None = None


def find_target(kubeconfig: Path | None, context: str | None, overrides: Overrides | None = None) -> Target:
    overrides = overrides or Overrides()
    target = _configured(kubeconfig, context, overrides)
    return dataclasses.replace(
        target,
        cluster=_overridden(target.cluster, overrides.cluster),
        user=_overridden(target.user, overrides.user),
        namespace=overrides.context.get("namespace") or target.namespace,
    )


def _overridden(model: Model, fields: Json) -> Model:
    displaced = {rival for name in fields for rival in _CONFLICTING.get(name, ())}
    kept = {name: value for name, value in msgspec.to_builtins(model).items() if name not in displaced}
    return msgspec.convert(kept | _with_absolute_paths(fields, Path.cwd()), type(model)) if fields else model


def _configured(kubeconfig: Path | None, context: str | None, overrides: Overrides) -> Target:
    if kubeconfig is not None:
        return _select([kubeconfig.expanduser()], context, overrides)
    names = [name for name in (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep) if name]
    if paths := [path for name in names if (path := Path(name).expanduser()).exists()]:
        return _select(paths, context, overrides)
    if "server" in overrides.cluster and not context:
        return Target("the command line", Cluster(), User())
    if "KUBERNETES_SERVICE_HOST" in os.environ and not context:
        return _in_pod()
    raise CredentialsError(f"found no kubeconfig at {' or '.join(names)}; set KUBECONFIG to your cluster's")


def _in_pod() -> Target:
    token = SERVICE_ACCOUNT / "token"
    try:
        token.stat()
        namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip()
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    except (OSError, KeyError) as error:
        raise CredentialsError(
            f"cannot use the pod's service account ({error}); set automountServiceAccountToken or KUBECONFIG"
        ) from None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_auth=str(SERVICE_ACCOUNT / "ca.crt"))
    return Target("the pod's service account", cluster, User(token_file=str(token)), namespace)


def _select(paths: list[Path], context_name: str | None, overrides: Overrides) -> Target:
    files = {path: _read(path) for path in paths}
    source = "kubeconfig " + os.pathsep.join(map(str, paths))
    name = context_name or next((file.current_context for file in files.values() if file.current_context), None)
    if not (name or "cluster" in overrides.context or "server" in overrides.cluster):
        raise CredentialsError(f"{source} has no current-context; choose one with `kubectl config use-context`")
    context = _find(files, "context", name, Context, source) if name else Context("")
    context = _overridden(context, overrides.context)
    cluster = _find(files, "cluster", context.cluster, Cluster, source) if context.cluster else Cluster()
    user = _find(files, "user", context.user, User, source) if context.user else User()
    return Target(source, cluster, user, context.namespace or "default")


def _read(path: Path) -> Kubeconfig:
    try:
        return msgspec.convert(_first_document(path), Kubeconfig)
    except OSError as error:
        raise CredentialsError(f"cannot read kubeconfig {path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        # PyYAML's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise CredentialsError(f"kubeconfig {path} is not valid YAML{where}") from None
    except ValueError as error:
        raise CredentialsError(f"{path} is not a kubeconfig: {error}") from None


def _first_document(path: Path) -> Any:
    """The first that is not empty. A kubeconfig may be of any size, but may not be much larger than its file."""
    loader = yaml.SafeLoader(data := path.read_bytes())
    size = max(len(data), 2**16)
    while loader.check_node() and (node := loader.get_node()):
        if _expands_past(node, most_values=size, most_text=16 * size):
            raise CredentialsError(f"kubeconfig {path} is too large with its YAML aliases expanded; use fewer")
        if (document := loader.construct_document(node)) is not None:
            return document
    return {}


def _expands_past(node: yaml.Node, *, most_values: int, most_text: int) -> bool:
    """Whether a document has too many values or too much text, with aliases expanded."""
    values, text, pending = 0, 0, [node]
    while pending and values + len(pending) <= most_values and text <= most_text:
        values, node = values + 1, pending.pop()
        if isinstance(node, yaml.ScalarNode):
            text += len(node.value)
        else:
            pending += chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
    return bool(pending) or text > most_text


def _find(files: dict[Path, Kubeconfig], kind: str, name: str, model: type[Model], source: str) -> Model:
    """The cluster, context or user of that name. The first file to define a name wins."""
    known = []
    for path, file in files.items():
        entries: Iterable[NamedEntry] = getattr(file, f"{kind}s") or ()
        for entry in entries:
            known.append(entry.name)
            if entry.name == name:
                try:
                    return msgspec.convert(
                        _with_absolute_paths(getattr(entry, kind) or {}, path.absolute().parent), model
                    )
                except msgspec.ValidationError as error:
                    raise CredentialsError(f"{kind} {name!r} in kubeconfig {path} is wrong: {error}") from None
    raise CredentialsError(f"{source} has no {kind} {name!r}; it has: {', '.join(known) or 'none'}")


def _with_absolute_paths(fields: Json, folder: Path) -> Json:
    """`fields` without the empty ones, and with relative paths taken from `folder`."""

    def anchor(name: str, value: Any) -> Any:
        if name == "exec" and isinstance(value, dict):
            return _with_absolute_paths(value, folder)
        is_path = name in ("certificate-authority", "client-certificate", "client-key", "tokenFile")
        if isinstance(value, str) and (is_path or (name == "command" and os.sep in value)):
            return str(folder / value)
        return value

    return {name: anchor(name, value) for name, value in fields.items() if value not in (None, "")}
