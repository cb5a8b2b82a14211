"""`pykueue patch`."""

from pykueue.cli._kubectl import pass_through

patch = pass_through("patch", "Change some of their fields.")
