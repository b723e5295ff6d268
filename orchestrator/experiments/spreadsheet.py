"""Keeps text from being run as a formula where a CSV file is opened."""

import re

_FORMULA = re.compile(r"(?![-+]?[\d.]+\Z)(\s*[-+=@]|[\t\r])")


def inert(cell: object) -> object:
    """With an apostrophe before a text that begins like a formula. A plain number stays as it is."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
