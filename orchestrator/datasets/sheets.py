"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from ..backends import InputError, require_extra
from .record import Unusable
from .tables import Row, Table

_DIGITS = 15  # that Excel keeps
_LARGEST_DENOMINATOR = 9999


@dataclass
class Sheet(Table):
    values: Any = None
    formulas: Any = None

    def rows(self) -> Iterator[Row]:
        for number, cells in enumerate(self.values.iter_rows(), 1):
            yield Row(number, [_cell(cell, self.formulas.cell(cell.row, cell.column)) for cell in cells])


def read_sheets(path: Path, only: str | None) -> list[Table]:
    require_extra("experiments", "openpyxl")
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that do not matter here
            values, formulas = (load_workbook(path, data_only=data_only) for data_only in (True, False))
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not an Excel workbook, or has a password; save it again as .xlsx") from error
    sheets = [s for s in values.worksheets if (s.title == only if only else s.sheet_state == "visible")]
    if not sheets:
        raise InputError(f"{path} has no sheet {only!r}, only {', '.join(map(repr, values.sheetnames))}")
    return [Sheet(f"{path}, sheet {s.title!r}, row", s.title, values=s, formulas=formulas[s.title]) for s in sheets]


def _cell(cell: Any, formula: Any) -> Any:
    if cell.data_type == "e":
        return Unusable(f"holds the error {cell.value}")
    if cell.value is None and formula.data_type == "f" and cell.data_type != "str":
        return Unusable("holds a formula that was never calculated; open the file in a spreadsheet and save it")
    return _number(cell.value, cell.number_format) if type(cell.value) in (int, float) else cell.value


def _number(value: float, number_format: str) -> str:
    """A number as it was typed: Excel keeps the zeros of 025 and the sign of 10% only as a format."""
    scale, sign = (100, "%") if number_format.endswith("%") else (1, "")
    typed = str(value * scale) if isinstance(value, int) else f"{value * scale:.{_DIGITS}g}"
    if "." in typed and "e" not in typed and len(typed.lstrip("-0.").replace(".", "")) >= _DIGITS - 1:
        return _computed(value * scale, typed, number_format) + sign
    return typed.zfill(len(number_format)) if re.fullmatch("0+", number_format) else typed + sign


def _computed(value: float, typed: str, number_format: str) -> str:
    """A number with more digits than anyone would answer: rounded as the cell shows it, or the fraction that it is."""
    if places := re.search(r"0\.(0+)(?![0#]*E)", number_format):
        return f"{value:.{len(places[1])}f}"
    fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    return str(fraction) if f"{float(fraction):.{_DIGITS}g}" == typed else typed
