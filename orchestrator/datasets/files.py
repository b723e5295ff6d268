"""Reads a dataset's file as records."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from ..backends import InputError, one_line, require_extra
from .delimited import delimited_tables
from .record import JSON, Record
from .sheets import read_sheets
from .tables import records_of


@dataclass(frozen=True)
class File:
    path: Path
    headings: Sequence[str]  # a table's header is the first row that has one of these
    header: Sequence[str] = ()  # of a table that has none
    encoding: str | None = None
    sheet: str | None = None

    def records(self) -> Iterator[Record]:
        readers = {
            **dict.fromkeys((".jsonl", ".ndjson"), self._json_lines_or_list),
            ".json": self._json,
            **dict.fromkeys((".csv", ".tsv", ".txt"), self._delimited),
            **dict.fromkeys((".xlsx", ".xlsm"), self._excel),
            ".parquet": self._parquet,
        }
        try:
            self.path.open("rb").close()
            if (reader := readers.get(self.path.suffix.lower())) is None:
                raise InputError(f"{self.path}: save it as one of {', '.join(readers)}")
            yield from reader()
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror or one_line(error)}") from error
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not {self.encoding or 'UTF-8'}; save it as UTF-8, or name its encoding, "
                "such as dataset.encoding=cp1252"
            ) from error

    def _open(self) -> TextIO:
        with self.path.open("rb") as file:
            return self.path.open(encoding=self.encoding or json.detect_encoding(file.read(4)))

    def _json_lines_or_list(self) -> Iterator[Record]:
        with self._open() as file:
            is_list = file.read(1) == "["
        return self._json() if is_list else self._json_lines()

    def _json_lines(self) -> Iterator[Record]:
        with self._open() as file:
            for number, line in enumerate(file, 1):
                if line := line.lstrip("\ufeff").strip():  # joined files each bring their mark
                    try:
                        yield _record(f"{self.path}, line {number}", JSON.decode(line))
                    except json.JSONDecodeError as error:
                        fault = f"{error.msg} at column {error.colno}; expected one JSON object per line"
                        raise InputError(f"{self.path}, line {number}: {fault}") from error

    def _json(self) -> Iterator[Record]:
        try:
            with self._open() as file:
                document = JSON.decode(file.read())
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise InputError(f"{self.path}, line {error.lineno}: not valid JSON: {error.msg}") from error
            yield from self._json_lines()  # as `datasets` and pandas write under this suffix
            return
        if isinstance(document, dict) and not _record("", document).columns(self.headings):
            lists = [name for name, value in document.items() if isinstance(value, list)]
            if len(lists) != 1:
                raise InputError(f"{self.path}: expected one list of problems, and found the keys {list(document)[:8]}")
            document = document[lists[0]]
        for number, item in enumerate(document if isinstance(document, list) else [document], 1):
            yield _record(f"{self.path}, item {number}", item)

    def _delimited(self) -> Iterator[Record]:
        return records_of(self.path, delimited_tables(self.path, self._open), self.headings, self.header)

    def _excel(self) -> Iterator[Record]:
        return records_of(self.path, read_sheets(self.path, self.sheet), self.headings, self.header)

    def _parquet(self) -> Iterator[Record]:
        require_extra("experiments", "pyarrow")
        from pyarrow import ArrowException, parquet

        try:
            with parquet.ParquetFile(self.path) as file:
                yield from arrow_records(str(self.path), file.iter_batches(256))
        except ArrowException as error:
            raise InputError(f"{self.path} is not a Parquet file: {one_line(error)}") from error


def arrow_records(source: str, batches: Iterator[Any]) -> Iterator[Record]:
    rows = (
        list(zip(batch.column_names, values, strict=True))
        for batch in batches
        for values in zip(*map(_values, batch.columns), strict=True)
    )
    for number, cells in enumerate(rows, 1):
        yield Record(f"{source}, row {number}", cells)


def _values(column: Any) -> Any:
    """Widened directly, a 32-bit 0.1 would read 0.10000000149."""
    return (column.cast("string").cast("double") if column.type == "float32" else column).to_pylist()


def _record(place: str, item: Any) -> Record:
    if not isinstance(item, dict):
        raise InputError(f'{place}: expected an object such as {{"question": "...", "answer": "..."}}')
    return Record(place, list(item.items()))
