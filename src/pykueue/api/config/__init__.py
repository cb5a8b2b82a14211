"""The controller's Configuration file, in Kueue's format.

`document` reads YAML within limits, `loading` rewrites the older format, `decoding` fills the types of `settings`,
and `rules` checks what spans fields. Every problem found by one stage is reported together. `gates` turns the
feature gates into `Configuration.features`, and `remarks` names the accepted settings that have no effect.
"""

from pykueue.api.config.document import ConfigurationError, read_document
from pykueue.api.config.loading import load_configuration, load_with_remarks
from pykueue.api.config.settings import Configuration

__all__ = ["Configuration", "ConfigurationError", "load_configuration", "load_with_remarks", "read_document"]
