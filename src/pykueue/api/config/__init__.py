"""The controller's Configuration file, in Kueue's format.

`document` reads YAML within limits, `loading` rewrites the older format, `decoding` fills the types of `settings`,
and `rules` checks what spans fields. Every problem found by one stage is reported together.
"""

from pykueue.api.config.document import ConfigurationError, read_document
from pykueue.api.config.loading import load_configuration
from pykueue.api.config.settings import Configuration

__all__ = ["Configuration", "ConfigurationError", "load_configuration", "read_document"]
