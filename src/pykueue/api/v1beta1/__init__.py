"""Kueue's older API version. Only this package knows its shape: objects are converted on the way in and out."""

from pykueue.api.v1beta1.conversion import V1BETA1, ConversionError, convert, obsolete_fields, upgraded

__all__ = ["V1BETA1", "ConversionError", "convert", "obsolete_fields", "upgraded"]
