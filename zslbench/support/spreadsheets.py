"""Users' text stays text when a spreadsheet opens a CSV file."""

import re
from typing import Any


def not_a_formula(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = re.match(r"'*[=+\-@\t\r]", cell) and not re.fullmatch(r"[+-][0-9.]+", cell)
    return f"'{cell}" if is_formula else cell
