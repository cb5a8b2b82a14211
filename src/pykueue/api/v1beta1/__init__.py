"""Kueue's older API version. Nothing else in the code base knows its shape: objects are converted at the door."""

from pykueue.api.v1beta1.conversion import V1BETA1, ConversionError, convert, obsolete_fields, upgraded

__all__ = ["V1BETA1", "ConversionError", "convert", "obsolete_fields", "upgraded"]
