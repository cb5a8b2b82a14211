"""Kubernetes' named formats in CEL.

A function of ours cannot return an optional value, so `validate` and `format.named` return a list of at most one
element, and `selectors` appends `[?0]` to their calls.
"""

import base64
import re
from collections.abc import Callable
from datetime import date, datetime
from functools import partial

from pykueue.api.validation.common import is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name
from pykueue.queueing.devices.library.function import Function, succeeds
from pykueue.queueing.devices.library.network import as_url

_FORMAT = b"format "
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_DATETIME = rf"{_DATE}T[0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}(\.[0-9]+)?(Z|[+-][0-9]{{2}}:[0-9]{{2}})"
_UUID = "(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"

_Test = Callable[[str], object]


def _is_dns1035_label(text: str) -> bool:
    return is_dns_label(text) and text[0].isalpha()


def _prefix_of(is_name: _Test) -> _Test:
    return lambda text: is_name(text[:-1] + "a" if len(text) > 1 and text.endswith("-") else text)


_FORMATS: dict[str, _Test] = {
    "dns1123Label": is_dns_label,
    "dns1123Subdomain": is_dns_subdomain,
    "dns1035Label": _is_dns1035_label,
    "dns1123LabelPrefix": _prefix_of(is_dns_label),
    "dns1123SubdomainPrefix": _prefix_of(is_dns_subdomain),
    "dns1035LabelPrefix": _prefix_of(_is_dns1035_label),
    "qualifiedName": is_qualified_name,
    "labelValue": is_label_value,
    "uri": succeeds(as_url),
    "uuid": partial(re.fullmatch, _UUID),
    "byte": succeeds(partial(base64.b64decode, validate=True)),
    "date": lambda text: re.fullmatch(_DATE, text) and succeeds(date.fromisoformat)(text),
    "datetime": lambda text: re.fullmatch(_DATETIME, text.upper()) and succeeds(datetime.fromisoformat)(text.upper()),
}


def _format(name: str) -> bytes:
    return _FORMAT + name.encode()


def _validate(value: bytes, text: str) -> list[list[str]]:
    name = value.removeprefix(_FORMAT).decode()
    if name not in _FORMATS:
        raise ValueError("expected a format")
    return [] if _FORMATS[name](text) else [[f"does not match the format {name}"]]


FUNCTIONS = (
    *(Function(f"format.{name}", (), bytes, partial(_format, name), is_member=False) for name in _FORMATS),
    Function("format.named", (str,), list, lambda name: [_format(name)] if name in _FORMATS else [], is_member=False),
    Function("validate", (bytes, str), list, _validate),
)
