"""CSV and its kin."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TextIO

from ..backends import InputError
from . import names
from .record import column_key
from .tables import Row, Table

_LONGEST_CELL = 2**31 - 1
_GOLDS = {*names.GOLDS, *names.LIKELY_GOLDS, *names.POSSIBLE_GOLDS}


@dataclass
class Delimited(Table):
    open: Callable[[], TextIO] = field(kw_only=True)

    def rows(self) -> Iterator[Row]:
        csv.field_size_limit(_LONGEST_CELL)
        source: list[str] = []

        def noted(line: str) -> str:
            source.append(line)
            return line

        with self.open() as file:
            reader = csv.reader(map(noted, file), delimiter=self.delimiter, strict=True, skipinitialspace=True)
            start = 1
            try:
                for cells in reader:
                    yield Row(start, cells, "".join(source))
                    start += len(source)
                    source.clear()
            except csv.Error as error:
                fault = f"a quote is out of place ({error}); put the cell in quotes and double those inside it"
                raise InputError(f"{self.place} {start}: {fault}") from error

    def shift_in(self, row: Row) -> str | None:
        """An unquoted delimiter moves the later cells right. A blank or omitted last cell would hide that."""
        cells = row.shown
        is_overlong = len(cells) > max(len(self.header), min(self._widths, default=0))
        if any(cells[len(self._keys) :]) or (is_overlong and self._keys[-1] not in _GOLDS):
            return "more cells than the header has"
        if self.delimiter == "\t":
            return None
        for at, (cell, after) in enumerate(pairwise(cells[: len(self._keys)])):
            if cell and after and f"{cell}{self.delimiter}" in row.source and self._is_split(row, cells, at):
                return f"{cell[-30:]!r} and {after[:30]!r} look like one cell that was split"
        return None

    def _is_split(self, row: Row, cells: list[str], at: int) -> bool:
        cell, after, later = cells[at], cells[at + 1], any(cells[at + 2 :])
        if cell.endswith(("?", "？", ".", "!")):
            return False
        if self._keys[at + 1] in _GOLDS and after.endswith("?") and after.strip("?"):
            return True
        is_fuller_than_others = not later and len(cells) > min(self._widths, default=len(cells))
        if self._keys[at] in _GOLDS and is_fuller_than_others:
            return bool(re.fullmatch(r"-?\$?\d{1,3},\d{3}(?:\.\d+)?", f"{cell}{self.delimiter}{after}"))
        # Prose has a space after its comma, where the file's real delimiters have none.
        mark = self.delimiter
        is_spaced_as_prose = f"{cell}{mark} {after}{mark}" in row.source and f"{after}{mark} " not in row.source
        return later and is_spaced_as_prose and not cell.isdecimal() and not self._is_spaced

    @cached_property
    def _is_spaced(self) -> bool:
        return any(f"{self.delimiter} " in row.source for row in self.early_rows if row.number == self.header_row)

    @cached_property
    def _keys(self) -> list[str]:
        """Of the header, up to its last name."""
        last = max(at for at, name in enumerate(self.header) if name)
        return [column_key(name) for name in self.header[: last + 1]]

    @cached_property
    def _widths(self) -> list[int]:
        return [len(row.cells) for row in self.early_rows if row.number > self.header_row]


def delimited_tables(path: Path, open: Callable[[], TextIO]) -> list[Table]:
    """The file under each delimiter that it could have, the likeliest first."""
    delimiters = ",\t;|" if path.suffix.lower() == ".csv" else "\t,;|"
    return [Delimited(f"{path}, line", delimiter=delimiter, open=open) for delimiter in delimiters]
