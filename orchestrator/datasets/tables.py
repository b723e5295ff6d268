"""Rows under a header: spreadsheets and delimited text."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from ..backends import InputError, require_extra
from .record import Record, Unusable, column_key, no_column

_MOST_TITLE_ROWS = 20


@dataclass
class Table:
    place: str  # a row's number completes it
    rows: Callable[[], Iterator[tuple[int, Sequence[Any]]]]
    may_have_decimal_commas: bool = False
    name: str = ""
    header: list[str] = field(default_factory=list)
    _header_row: int = 0

    def find_header(self, headings: Sequence[str]) -> bool:
        """The widest early row with one of `headings`, as a title may be one too. Failing that, just the widest."""
        keys, early = set(map(column_key, headings)), []
        with suppress(InputError):  # quotes make no sense under the wrong delimiter
            for number, cells in islice(self.rows(), _MOST_TITLE_ROWS):
                early.append((number, [_shown(cell) for cell in cells]))
        headed = [(number, names) for number, names in early if keys & set(map(column_key, names))]
        self._header_row, self.header = max(headed or early, key=lambda row: sum(map(bool, row[1])), default=(0, []))
        return bool(headed)

    def records(self) -> Iterator[Record]:
        for number, cells in self.rows():
            shown = [_shown(cell) for cell in cells]
            if number > self._header_row and any(shown) and shown != self.header:  # joined files repeat the header
                record = Record(f"{self.place} {number}", list(self._named(cells)), self.may_have_decimal_commas)
                if any(shown[len(self.header) :]):
                    raise record.fault(
                        "more cells than the header has; put quotes around a cell with a delimiter in it"
                    )
                yield record

    def _named(self, cells: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        return ((name, cell) for name, cell in zip_longest(self.header, cells) if name)


def records_of(tables: Sequence[Table], headings: Sequence[str], choice: str = "") -> Iterator[Record]:
    """Those of the table that has a header. With a `choice` to offer the user, only one may have."""
    found = [table for table in tables if table.find_header(headings)]
    if not found:
        widest = max(tables, key=lambda table: len(table.header))
        if any(widest.header):
            raise InputError(f"{widest.place.rpartition(',')[0]}: {no_column(headings[0], widest.header, 'question')}")
    elif choice and len(found) > 1:
        names = " and ".join(repr(table.name) for table in found)
        raise InputError(f"{found[0].place.rsplit(',', 2)[0]}: both {names} hold questions; choose with {choice}")
    else:
        yield from max(found, key=lambda table: len(table.header)).records()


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
    return [
        Table(f"{path}, sheet {s.title!r}, row", partial(_rows, s, formulas[s.title]), name=s.title) for s in sheets
    ]


def _rows(sheet: Any, formulas: Any) -> Iterator[tuple[int, Sequence[Any]]]:
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_cell(cell, formulas.cell(cell.row, cell.column)) for cell in cells]


def _cell(cell: Any, formula: Any) -> Any:
    """A number as it was typed: Excel keeps 15 digits, and the zeros of 025 and the sign of 10% only as a format."""
    if cell.data_type == "e":
        return Unusable(f"holds the error {cell.value}")
    if cell.value is None and formula.data_type == "f" and cell.data_type != "str":
        return Unusable("holds a formula that was never calculated; open the file in a spreadsheet and save it")
    if type(cell.value) not in (int, float):
        return cell.value
    if cell.number_format.endswith("%"):
        return f"{cell.value * 100:.15g}%"
    typed = str(cell.value) if isinstance(cell.value, int) else f"{cell.value:.15g}"
    return typed.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format) else typed


def _shown(cell: Any) -> str:
    return "" if cell is None else str(cell).lstrip("\ufeff").strip()
