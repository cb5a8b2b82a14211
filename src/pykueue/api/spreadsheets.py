"""Users' text in a CSV file."""

import re

# Where a comma is the decimal sign, a spreadsheet also starts a cell after a semicolon.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])")


def as_text(cell: str) -> str:
    """The cell, escaped if a spreadsheet would take it for a formula."""
    return _FORMULA.sub(r"\1'", cell)
