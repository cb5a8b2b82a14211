"""The API server's storage and the meaning of its writes. A stored object is JSON, and is never changed in place."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from pykueue.api.crds import custom_resource_definitions
from tests.faults.fields import Incomplete, Ownership, merged

GRACE_SECONDS = 2
_SET_BY_SERVER = ("uid", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")


class Refusal(Exception):
    def __init__(self, code, reason, message):
        super().__init__(message)
        self.code, self.reason = code, reason

    def status(self):
        return {"kind": "Status", "status": "Failure", "code": self.code, "reason": self.reason, "message": str(self)}


class Write(NamedTuple):
    version: int
    at: float
    author: str
    plural: str
    key: str
    old: dict | None
    new: dict | None


def key_of(obj):
    meta = obj["metadata"]
    return f"{meta['namespace']}/{meta['name']}" if meta.get("namespace") else meta["name"]


def with_version(obj, version):
    return {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(version)}}


def _preconditions(body):
    return {name: value for name, value in body["metadata"].items() if name in ("uid", "resourceVersion")}


@cache
def _status_schemas():
    specs = (each["spec"] for each in custom_resource_definitions())
    return {
        spec["names"]["plural"]: spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"].get("status")
        for spec in specs
    }


class Server:
    def __init__(self, loop, rules):
        """`rules` has, by plural, a function of the old and the new object that yields what forbids the update."""
        self.objects = defaultdict(dict)
        self.history = defaultdict(list)
        self.version = 1
        self.compacted = 0
        self.observers = []
        self._loop, self._rules = loop, rules
        self._ownership = {}

    def get(self, plural, key):
        if (obj := self.objects[plural].get(key)) is None:
            raise Refusal(404, "NotFound", f'{plural} "{key}" not found')
        return obj

    def create(self, author, plural, body):
        if key_of(body) in self.objects[plural]:
            raise Refusal(409, "AlreadyExists", f'{plural} "{key_of(body)}" already exists')
        identity = {"uid": f"uid-{self.version + 1}", "generation": 1, "creationTimestamp": self._loop.timestamp()}
        return self._commit(author, plural, None, merged(body, {"metadata": identity, "status": None}))

    def patch(self, author, plural, key, patch, subresource=""):
        old = self._expected(plural, key, patch.get("metadata", {}))
        if subresource != "status":
            return self._update(author, plural, old, merged(old, patch))
        status = merged(old.get("status"), patch.get("status", {}))
        if plural == "pods":  # a pod's status takes metadata too
            return self._update(author, plural, old, merged(old, {"metadata": patch.get("metadata", {})}), status)
        ownership = self._ownership_of(plural, old)
        return self._set_status(author, plural, old, status, ownership and ownership.updated(status, author))

    def apply_status(self, author, plural, key, body, manager):
        if plural == "pods":
            return self.patch(author, plural, key, {**body, "metadata": _preconditions(body)}, "status")
        old = self._expected(plural, key, body["metadata"])
        ownership = self._ownership_of(plural, old).applied(body.get("status", {}), manager)
        try:
            return self._set_status(author, plural, old, ownership.status(), ownership)
        except Incomplete as error:
            raise Refusal(422, "Invalid", str(error)) from None

    def delete(self, author, plural, key, preconditions=None, *, force=False):
        """Returns the object while finalizers keep it, or a kubelet has yet to stop it and `force` its deletion."""
        old = self._expected(plural, key, preconditions or {})
        meta = old["metadata"]
        if "deletionTimestamp" in meta and not force:
            return old
        on_a_node = "nodeName" in old.get("spec", ()) and old.get("status", {}).get("phase") in (None, "Running")
        grace = GRACE_SECONDS if on_a_node and not force else 0
        if not (grace or meta.get("finalizers")):
            return self._commit(author, plural, old, None)
        marks = {"deletionTimestamp": self._loop.timestamp(grace), "deletionGracePeriodSeconds": grace}
        marks["generation"] = meta["generation"] + 1
        return self._commit(author, plural, old, merged(old, {"metadata": marks}))

    def _expected(self, plural, key, preconditions):
        old = self.get(plural, key)
        for name in ("uid", "resourceVersion"):
            if preconditions.get(name, old["metadata"][name]) != old["metadata"][name]:
                raise Refusal(409, "Conflict", f'{plural} "{key}" has another {name}')
        return old

    def _update(self, author, plural, old, new, status=None):
        meta = old["metadata"]
        kept = {name: meta.get(name) for name in _SET_BY_SERVER}
        kept["generation"] += any(new.get(name) != old.get(name) for name in {*old, *new} - {"metadata", "status"})
        kept["finalizers"] = finalizers = new["metadata"].get("finalizers") or None
        status = status or old.get("status")
        new = merged(new, {"metadata": kept, "status": None}) | ({} if status is None else {"status": status})
        if "deletionTimestamp" in meta and not set(finalizers or ()) <= set(meta.get("finalizers", ())):
            raise Refusal(422, "Invalid", "no finalizer can be added to an object that is being deleted")
        self._validate(plural, old, new)
        if meta.get("deletionGracePeriodSeconds") == 0 and not finalizers:
            self._commit(author, plural, old, None)
            return new
        return self._commit(author, plural, old, new)

    def _ownership_of(self, plural, obj):
        schema = _status_schemas().get(plural)
        return schema and (self._ownership.get(obj["metadata"]["uid"]) or Ownership(schema))

    def _set_status(self, author, plural, old, status, ownership):
        new = {**old, "status": status}
        self._validate(plural, old, new)
        self._ownership[old["metadata"]["uid"]] = ownership
        return self._commit(author, plural, old, new)

    def _validate(self, plural, old, new):
        for problem in self._rules[plural](old, new) if plural in self._rules else ():
            raise Refusal(422, "Invalid", problem)

    def _commit(self, author, plural, old, new):
        if new == old:
            return old
        self.version += 1
        key = key_of(old or new)
        if new is None:
            del self.objects[plural][key]
        else:
            new = self.objects[plural][key] = with_version(new, self.version)
        write = Write(self.version, self._loop.time(), author, plural, key, old, new)
        self.history[plural].append(write)
        for observer in list(self.observers):
            observer(write)
        return new
