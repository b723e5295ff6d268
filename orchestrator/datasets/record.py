"""One row of a dataset, whatever its source. Cells come out as the text that was written."""

import ast
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from ..backends import InputError

Cell = tuple[str, Any]  # a column's name, and what it holds


class Number(str):
    """A JSON number, as it was spelled: 1.10 is not 1.1, nor 345.0 the count 345."""


JSON = json.JSONDecoder(parse_int=Number, parse_float=Number)
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Unusable:
    """A cell that is a fault only if it is needed."""

    why: str


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Final Answer `, `final-answer` and `final_answer` are one name."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


@dataclass(frozen=True)
class Record:
    place: str  # such as "problems.csv, line 7"
    cells: Sequence[Cell]  # a table may repeat a column's name
    delimiter: str | None = None  # of its table, where a workbook's is ""
    ignored: Collection[str] = ()  # keys of the columns that no lookup finds
    used: dict[str, str] = field(default_factory=dict)  # what each column has been taken for

    def opened(self, paths: Collection[str], ignored: Collection[str]) -> "Record":
        """With each object under one of `paths` spread into columns, named as in `question.stem`."""
        cells = list(_spread(self.cells, paths))
        keys = (column_key(name) for name, _ in cells)
        hidden = {key for key in keys if key in ignored or key.partition(".")[0] in ignored} if ignored else ()
        return replace(self, cells=cells, ignored=hidden, used={})

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """Of each cell; an ignored one's is empty."""
        keys = (column_key(name) for name, _ in self.cells)
        return tuple("" if key in self.ignored else key for key in keys)

    def columns(self, names: Iterable[str]) -> list[Cell]:
        return [self.cells[at] for at in _positions(self.keys, tuple(names))]

    def take(self, names: Iterable[str], role: str) -> list[Cell]:
        """The filled cells under any of `names`, which now count as used."""
        filled = [(name, value) for name, value in self.columns(names) if not is_blank(value)]
        self.used.update((name, self.used.get(name, role)) for name, _ in filled)
        return filled

    def value(self, *names: str, role: str = "question") -> Any:
        """The cell under any of `names`, or None. Where several are filled, they must agree."""
        filled = self.take(names, role)
        if len(filled) > 1:
            self.agreed([(name, self.text_of(name, value)) for name, value in filled], role)
        return filled[0][1] if filled else None

    def agreed(self, readings: Sequence[Cell], role: str) -> Any:
        """The one value that the columns were read as, or None if there are none."""
        for name, value in readings[1:]:
            first, expected = readings[0]
            if value != expected:
                fix = "rename one" if name == first else f"set dataset.{role} to one"
                raise self.fault(f"the columns {first!r} and {name!r} could both be the {role}; {fix}")
        return readings[0][1] if readings else None

    def text(self, *names: str, role: str = "question") -> str | None:
        value = self.value(*names, role=role)
        return None if value is None else self.text_of(self.columns(names)[0][0], value)

    def required(self, *names: str, role: str = "question") -> str:
        if (text := self.text(*names, role=role)) is not None:
            return text
        if found := self.columns(names):
            raise self.fault(f"the {found[0][0]!r} cell is empty")
        raise self.missing(names[0], role)

    def require_columns(self, names: Iterable[str], role: str) -> None:
        for name in names:
            if not self.columns([name]):
                raise self.missing(name, role)

    def missing(self, name: str, role: str) -> InputError:
        return self.fault(no_column(name, [column for column, _ in self.cells], role))

    def fault(self, what: str) -> InputError:
        return InputError(f"{self.place}: {what}")

    def text_of(self, name: str, value: Any) -> str:
        if isinstance(value, date | time | timedelta):
            value = Unusable(f"holds the date or time {value}; format the column as text and type it again")
        if isinstance(value, Unusable):
            raise self.fault(f"the {name!r} cell {value.why}")
        if _SURROGATE.search(text := as_text(value)):
            raise self.fault(f"the {name!r} cell is not valid UTF-8 text")
        return text


def no_column(name: str, columns: Iterable[str], role: str) -> str:
    listing = ", ".join(repr(column[:40]) for column in columns if column)
    return f"no {name!r} column among {listing}; name it with dataset.{role}=COLUMN"


def as_text(value: Any) -> str:
    return str(value).replace("\r\n", "\n").strip() if isinstance(value, str) else _as_json(value)


def as_structure(value: Any) -> Any:
    """The list or object that a cell spells out, as JSON or as pandas writes one; any other cell unchanged."""
    if isinstance(value, str) and (text := value.strip()).startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return JSON.decode(text)
        if re.match(r"[\[{]+\s*['\"]", text):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                # Python would take an unknown escape such as \sqrt as written, but with a warning.
                return ast.literal_eval(re.sub(r"(\\[\\'\"]|\\n(?![a-z]))|\\", lambda m: m[1] or r"\\", text))
    return value


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (type(value) is float and math.isnan(value))


@lru_cache(maxsize=4096)
def _positions(keys: tuple[str, ...], names: tuple[str, ...]) -> list[int]:
    wanted = set(map(column_key, names))
    return [at for at, key in enumerate(keys) if key in wanted]


def _spread(cells: Iterable[Cell], paths: Collection[str]) -> Iterator[Cell]:
    """A list is spread only where a path ends in a dot: the user has named one of its items."""
    for name, value in cells:
        key = column_key(name)
        if f"{key}." in paths and isinstance(value := as_structure(value), list):
            value = dict(enumerate(value))
        if isinstance(value, dict) and (key in paths or f"{key}." in paths):
            yield from _spread(((f"{name}.{inner}", item) for inner, item in value.items()), paths)
        else:
            yield name, value


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(name)}: {_as_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return str(value) if isinstance(value, Number | Decimal) else json.dumps(value, ensure_ascii=False, default=str)
