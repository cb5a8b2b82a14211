"""The public surface of the code as it is now, as facts about subjects such as `field Workload.spec.active`."""

import importlib
import inspect
from typing import Literal, get_args, get_origin

import click
import msgspec

from pykueue.api.config import Configuration
from pykueue.api.crds import custom_resource_definitions
from pykueue.api.explanation import Explanation
from pykueue.api.fields import unwrap
from pykueue.api.metrics import METRICS
from pykueue.api.visibility import PendingWorkloadsSummary
from pykueue.cli import main
from pykueue.client import JobOptions
from pykueue.jobs.described.description import Description
from tools.contract import documented, vocabulary

DOCUMENTS = {
    "Configuration": Configuration,
    "JobKind": Description,
    "Explanation": Explanation,
    "PendingWorkloadsSummary": PendingWorkloadsSummary,
}
_NESTED = ("description", "properties", "items", "additionalProperties", "required")


def surface():
    found = {}
    for definition in custom_resource_definitions():
        found |= _kind(definition["spec"])
    for name, struct in DOCUMENTS.items():
        found |= {f"key {path}": facts for path, facts in settings(name, struct)}
    found |= _command("pykueue", main)
    for package in map(importlib.import_module, documented.PAGES):
        for name in package.__all__:
            found |= _name(f"{package.__name__}.{name}", getattr(package, name))
    found |= {f"label {key.name}": {} for key in vocabulary.labels()}
    found |= {f"reason {reason.where} {reason.name}": {} for reason in vocabulary.reasons()}
    found |= {f"metric {m.name}": {"type": m.type, "labels": m.labels, "buckets": m.buckets} for m in METRICS}
    return msgspec.json.decode(msgspec.json.encode(found))


def fields(path, schema, required=False):
    """Each place in a CRD's schema, with what is there and whether it is required."""
    yield path, schema, required
    for name, inner in schema.get("properties", {}).items():
        yield from fields(f"{path}.{name}", inner, name in schema.get("required", ()))
    for keyword, step in (("items", "[]"), ("additionalProperties", "{}")):
        if keyword in schema:
            yield from fields(path + step, schema[keyword])


def settings(path, annotation, facts=None):
    """The same for a document that is read straight into a msgspec type."""
    bare, _ = unwrap(annotation)
    origin, arguments, facts = get_origin(bare), get_args(bare), facts or {}
    if origin is Literal:
        yield path, facts | {"type": "str", "enum": list(arguments)}
    elif origin in (tuple, list, dict):
        yield path, facts | {"type": "map" if origin is dict else "list"}
        yield from settings(*((f"{path}{{}}", arguments[1]) if origin is dict else (f"{path}[]", arguments[0])))
    elif isinstance(bare, type) and issubclass(bare, msgspec.Struct):
        yield path, facts | {"type": "object"}
        for field in msgspec.structs.fields(bare):
            inner = {"required": True} if field.required else _default(field.default)
            yield from settings(f"{path}.{field.encode_name}", field.type, inner)
    else:
        yield path, facts | {"type": getattr(bare, "__name__", "any")}


def _default(value):
    plain = value if isinstance(value, tuple) else (value,)
    return {"default": value} if all(isinstance(each, str | int | float) for each in plain) and value != () else {}


def _kind(spec):
    names, versions = spec["names"], spec["versions"]
    found = {
        f"kind {names['kind']}": {
            "resource": f"{names['plural']}.{spec['group']}",
            "scope": spec["scope"],
            "names": [*names.get("shortNames", ()), *(version["name"] for version in versions)],
        }
    }
    for path, schema, required in fields(names["kind"], versions[0]["schema"]["openAPIV3Schema"]):
        facts = {keyword.removeprefix("x-kubernetes-"): v for keyword, v in schema.items() if keyword not in _NESTED}
        if "validations" in facts:
            facts["validations"] = [each["rule"] for each in facts["validations"]]
        found[f"field {path}"] = facts | ({"required": True} if required else {})
    return found


def _command(path, command):
    found, arguments = {f"command {path}": {}}, 0
    for parameter in command.params:
        facts = {"takes": "nothing" if getattr(parameter, "is_flag", False) else parameter.nargs}
        facts |= {"required": True} if parameter.required else _default(parameter.default)
        if isinstance(parameter.type, click.Choice):
            facts["enum"] = list(parameter.type.choices)
        if isinstance(parameter, click.Argument):
            found[f"command {path} <{(arguments := arguments + 1)}>"] = facts
        else:
            names = sorted([*parameter.opts, *parameter.secondary_opts], key=len, reverse=True)
            found[f"command {path} {max(parameter.opts, key=len)}"] = facts | {"names": names}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= _command(f"{path} {name}", command.get_command(context, name))
    return found


def _name(path, value):
    if inspect.isroutine(value):
        return _function(path, value)
    found = {f"python {path}": {}}
    if not inspect.isclass(value):
        return found
    ours = [each for each in value.__mro__ if each.__module__.startswith("pykueue")]
    members = {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}
    for name in sorted(members):
        member = getattr(value, name, None)
        if documented.is_public(path, name):
            found |= _name(f"{path}.{name}", member if inspect.isroutine(member) else None)
            if getattr(inspect.getattr_static(value, name, None), "__isabstractmethod__", False):
                found[f"python {path}.{name}"]["required"] = True
    if issubclass(value, msgspec.Struct | tuple) and documented.is_public(path, "__init__"):
        found |= _function(f"{path}.__init__", value)
    return found


def _function(path, function):
    found = {f"python {path}": {"async": inspect.iscoroutinefunction(function)}}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        facts = _default(parameter.default)
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            facts["position"] = position
        if parameter.default is parameter.empty and not parameter.kind.name.startswith("VAR_"):
            facts["required"] = True
        if parameter.kind is parameter.VAR_KEYWORD and parameter.annotation == "Unpack[JobOptions]":
            found |= {
                f"python {path}({name})": _default("") if name == "queue" else {} for name in JobOptions.__annotations__
            }
        elif parameter.name != "self":
            found[f"python {path}({parameter.name})"] = facts
    return found
