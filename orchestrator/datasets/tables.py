"""Rows under a header, as spreadsheets and delimited text have them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from ..backends import InputError
from .record import Record, column_key, no_column

_MOST_TITLE_ROWS = 20
_FENCE = "```"  # comes along with a table that is copied from a chat


class Row(NamedTuple):
    number: int
    cells: Sequence[Any]
    source: str = ""  # as the file spells it

    @property
    def shown(self) -> list[str]:
        return ["" if cell is None else str(cell).lstrip("\ufeff").strip() for cell in self.cells]


@dataclass
class Table:
    place: str  # a row's number completes it
    name: str = ""
    delimiter: str = ""
    header: list[str] = field(default_factory=list)
    header_row: int = 0

    def rows(self) -> Iterator[Row]:
        raise NotImplementedError

    def shift_in(self, row: Row) -> str | None:
        """What shows that a row's cells are not under their own headings, if anything does."""
        return None

    @cached_property
    def early_rows(self) -> list[Row]:
        rows = []
        with suppress(InputError):  # quotes make no sense under the wrong delimiter
            for row in islice(self.rows(), _MOST_TITLE_ROWS):
                rows.append(row)
        return [row for row in rows if any(row.shown)]

    def find_header(self, headings: Sequence[str]) -> bool:
        """The widest early row with one of `headings`, as a title may be one too. Failing that, just the widest."""
        keys = set(map(column_key, headings))
        headed = [row for row in self.early_rows if keys & set(map(column_key, row.shown))]
        widest = max(headed or self.early_rows, key=lambda row: sum(map(bool, row.shown)), default=Row(0, ()))
        self.header_row, self.header = widest.number, widest.shown
        return bool(headed)

    def share_as_wide_as(self, width: int) -> float:
        return sum(len(row.cells) == width for row in self.early_rows) / (len(self.early_rows) or 1)

    def records(self) -> Iterator[Record]:
        for row in self.rows():
            shown = row.shown
            is_data = "".join(shown) not in ("", _FENCE) and shown != self.header  # joined files repeat the header
            if row.number > self.header_row and is_data:
                cells = [(name, cell) for name, cell in zip_longest(self.header, row.cells) if name]
                record = Record(f"{self.place} {row.number}", cells, self.delimiter)
                if fault := self.shift_in(row):
                    raise record.fault(f"{fault}; put quotes around a cell with {self.delimiter!r} in it")
                yield record


def records_of(path: Path, tables: Sequence[Table], headings: Sequence[str], header: Sequence[str]) -> Iterator[Record]:
    """Those of the table that has a header, or that best fits the `header` which the user gave."""
    if header:
        found = [table for table in tables if table.early_rows]
        for table in found:
            table.header = list(header)
    elif not (found := [table for table in tables if table.find_header(headings)]):
        likeliest = max(tables, key=lambda t: (len(t.header) > 1, t.share_as_wide_as(len(t.header))))
        if any(likeliest.header):
            raise InputError(
                f"{path}: {no_column(headings[0] if headings else 'question', likeliest.header, 'question')}, or, "
                "if the file has no header, name its columns by position, as in dataset.header=[question,answer]"
            )
    if len(sheets := [repr(table.name) for table in found if table.name]) > 1:
        raise InputError(f"{path}: both {' and '.join(sheets)} hold questions; choose with dataset.sheet")
    if found:
        yield from max(found, key=lambda t: t.share_as_wide_as(len(header)) if header else len(t.header)).records()
