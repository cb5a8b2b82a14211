"""Merge patches, and who owns which field of a status under server-side apply. Nothing is changed in place."""


class Incomplete(Exception):
    """An apply took a required field from an item that another manager keeps alive."""


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merged(result.get(name), value)
    return result


class Ownership:
    """The leaves of one status, and the managers of each. A step into a keyed list is a tuple of the item's keys."""

    def __init__(self, schema, leaves=None, managers=None):
        self._schema, self._leaves, self._managers = schema, leaves or {}, managers or {}

    def updated(self, status, manager):
        """Any write but an apply takes over just what it changes."""
        leaves = _flatten(status, self._schema, (), {})
        managers = {
            path: self._managers[path] if self._leaves.get(path) == value else {manager}
            for path, value in leaves.items()
        }
        return Ownership(self._schema, leaves, managers)

    def applied(self, status, manager):
        """A forced apply shares what it agrees with, takes over the rest, and gives up what it leaves out."""
        leaves = _flatten(status, self._schema, (), {})
        managers = {
            path: self._managers[path] | {manager} if self._leaves.get(path) == value else {manager}
            for path, value in leaves.items()
        }
        for path, value in self._leaves.items():
            if path not in leaves and (others := self._managers[path] - {manager}):
                leaves[path], managers[path] = value, others
        return Ownership(self._schema, leaves, managers)

    def status(self):
        root = {}
        for path, value in self._leaves.items():
            node = root
            for step in path[:-1]:
                node = node.setdefault(step, {})
            node.setdefault(path[-1], {} if value == {} else value)
        return _with_lists(root, self._schema)


def _flatten(value, schema, path, leaves):
    properties = schema.get("properties", {})
    for name, member in value.items():
        if isinstance(member, dict) and member:
            _flatten(member, properties.get(name, {}), (*path, name), leaves)
        elif isinstance(member, list) and (keys := properties[name].get("x-kubernetes-list-map-keys")):
            for item in member:
                step = tuple((key, item[key]) for key in keys)
                _flatten(item, properties[name]["items"], (*path, name, step), leaves)
        else:
            leaves[(*path, name)] = member
    return leaves


def _with_lists(node, schema):
    if "items" in schema:
        return [_with_lists(dict(keys) | item, schema["items"]) for keys, item in node.items()]
    for name in schema.get("required", ()):
        if name not in node:
            raise Incomplete(f"{name} is required in {node}")
    properties = schema.get("properties", {})
    return {
        name: _with_lists(member, properties.get(name, {})) if isinstance(member, dict) else member
        for name, member in node.items()
    }
