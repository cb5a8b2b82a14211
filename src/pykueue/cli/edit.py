"""`pykueue edit`."""

from pykueue.cli._kubectl import pass_through

edit = pass_through("edit", "Change them in your editor.")
