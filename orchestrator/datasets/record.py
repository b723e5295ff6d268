"""One row of a dataset, whatever its source. Cells come out as the text that was written."""

import json
import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from ..backends import InputError


class Number(str):
    """A JSON number, as it was spelled: 1.10 is not 1.1, nor 345.0 the count 345."""


@dataclass(frozen=True)
class Unusable:
    """A cell that is a fault only if it is needed."""

    why: str


def column_key(name: object) -> str:
    """`Final Answer `, `final-answer` and `final_answer` are one name."""
    return re.sub(r"[\s_-]+", "_", str(name).strip()).casefold()


@dataclass(frozen=True)
class Record:
    place: str  # such as "problems.csv, line 7"
    cells: Collection[tuple[str, Any]]  # a table may repeat a column's name
    may_have_decimal_commas: bool = False

    def columns(self, names: Iterable[str]) -> list[tuple[str, Any]]:
        keys = {column_key(name) for name in names}
        return [(name, value) for name, value in self.cells if column_key(name) in keys]

    def value(self, *names: str, option: str = "") -> Any:
        """The cell under any of `names`, or None. Where several are filled, they must agree."""
        filled = [(name, value) for name, value in self.columns(names) if not _is_blank(value)]
        for name, value in filled[1:]:
            if self._text(name, value) != self._text(*filled[0]):
                fix = f"set dataset.{option} to one" if option and name != filled[0][0] else "rename one"
                raise self.fault(f"the columns {filled[0][0]!r} and {name!r} could both be the {option}; {fix}")
        return filled[0][1] if filled else None

    def text(self, *names: str, option: str = "") -> str | None:
        value = self.value(*names, option=option)
        return None if value is None else self._text(self.columns(names)[0][0], value)

    def required(self, *names: str, option: str = "") -> str:
        if (text := self.text(*names, option=option)) is not None:
            return text
        if found := self.columns(names):
            raise self.fault(f"the {found[0][0]!r} cell is empty")
        raise self.missing(names[0], option)

    def missing(self, name: str, option: str = "") -> InputError:
        return self.fault(no_column(name, [column for column, _ in self.cells], option))

    def fault(self, what: str) -> InputError:
        return InputError(f"{self.place}: {what}")

    def _text(self, name: str, value: Any) -> str:
        if isinstance(value, date | time | timedelta):
            value = Unusable(f"holds the date or time {value}; format the column as text and type it again")
        if isinstance(value, Unusable):
            raise self.fault(f"the {name!r} cell {value.why}")
        return as_text(value)


def no_column(name: str, columns: Iterable[str], option: str) -> str:
    listing = ", ".join(repr(column[:40]) for column in columns if column)
    return f"no {name!r} column among {listing}" + (f"; name it with dataset.{option}=COLUMN" if option else "")


def as_text(value: Any) -> str:
    return value.replace("\r\n", "\n").strip() if isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(name)}: {_as_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return str(value) if isinstance(value, Number | Decimal) else json.dumps(value, ensure_ascii=False, default=str)


def _is_blank(value: Any) -> bool:
    return (
        value is None or (isinstance(value, str) and not value.strip()) or (type(value) is float and math.isnan(value))
    )
