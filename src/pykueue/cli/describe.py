"""`pykueue describe`."""

from pykueue.cli._kubectl import pass_through

describe = pass_through("describe", "Show them in detail, with their Events.")
