"""Turns rows into the bytes of a JSONL, CSV or Parquet file, a part at a time."""

import codecs
import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ...backends import require_extra
from ...backends.replay.folder import Row
from ..spreadsheet import inert
from .shapes import Columns

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ROW_GROUP_BYTES = 2**22


def _jsonl(columns: Columns, rows: Iterable[Row]) -> Iterator[bytes]:
    for row in _cleaned(columns, rows):
        yield json.dumps(row).encode() + b"\n"


def _csv(columns: Columns, rows: Iterable[Row]) -> Iterator[bytes]:
    """With a byte-order mark, without which Excel does not read UTF-8. A list is written as JSON."""
    yield codecs.BOM_UTF8
    for cells in chain([_clean(list(columns))], (row.values() for row in _cleaned(columns, rows))):
        line = io.StringIO()
        texts = (json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell for cell in cells)
        csv.writer(line).writerow(map(inert, texts))
        yield line.getvalue().encode()


def _parquet(columns: Columns, rows: Iterable[Row]) -> Iterator[bytes]:
    require_extra("experiments", "pyarrow")
    import pyarrow
    from pyarrow import parquet

    schema, sink = pyarrow.schema(_arrow_type(columns)), io.BytesIO()
    with parquet.ParquetWriter(sink, schema) as writer:
        for group in _row_groups(_cleaned(columns, rows)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
            yield sink.getvalue()
            sink.truncate(sink.seek(0))
    yield sink.getvalue()


ENCODERS = {".parquet": _parquet, ".jsonl": _jsonl, ".csv": _csv}


def _cleaned(columns: Columns, rows: Iterable[Row]) -> Iterator[Row]:
    """Each with every column, in their order."""
    return (_clean({name: row.get(name) for name in columns}) for row in rows)


def _clean(value: Any) -> Any:
    """Without what readers of these formats refuse: a lone surrogate becomes U+FFFD, and an infinity null."""
    if isinstance(value, dict):
        return {_clean(name): _clean(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_clean(item) for item in value]
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _row_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += len(str(row))
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _arrow_type(kind: Any) -> Any:
    import pyarrow

    if isinstance(kind, dict):
        return pyarrow.struct({_clean(name): _arrow_type(item) for name, item in kind.items()})
    if isinstance(kind, list):
        return pyarrow.list_(_arrow_type(kind[0]))
    return {str: pyarrow.string(), bool: pyarrow.bool_(), int: pyarrow.int64(), float: pyarrow.float64()}[kind]
