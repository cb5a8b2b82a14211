"""Kubernetes' rules for names, label keys and label values."""

import re

from pykueue.api.fields import DNS_LABEL, DNS_SUBDOMAIN, NAME_PART

_DNS_LABEL = re.compile(DNS_LABEL)
_DNS_SUBDOMAIN = re.compile(DNS_SUBDOMAIN)
_NAME_PART = re.compile(NAME_PART)


def is_dns_label(text: str) -> bool:
    """Whether a text is at most 63 lower-case letters, digits and `-`, like a namespace's name."""
    return len(text) <= 63 and _DNS_LABEL.fullmatch(text) is not None


def is_dns_subdomain(text: str) -> bool:
    """Whether a text is at most 253 characters of DNS labels joined by dots, like most objects' names."""
    return len(text) <= 253 and _DNS_SUBDOMAIN.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    """Whether a text is empty, or at most 63 letters, digits, `-`, `_` and `.` with a letter or digit at each end."""
    return not text or (len(text) <= 63 and _NAME_PART.fullmatch(text) is not None)


def is_qualified_name(text: str) -> bool:
    """Whether a text is a name with an optional `domain/` in front, like a label key or a resource name."""
    prefix, slash, name = text.rpartition("/")
    return bool(name) and is_label_value(name) and (not slash or is_dns_subdomain(prefix))
