"""What a report is made of, whatever format it is written in. All its text is plain text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from .statistics import Estimate

Cell: TypeAlias = str | float | Estimate | None
TableName = Literal[
    "best",
    "strategies",
    "overview",
    "accuracy",
    "by-k",
    "breakdown",
    "cost",
    "paired",
    "paired-across-k",
    "friedman",
    "nemenyi",
    "confidence",
    "density",
    "evaluators",
    "ablations",
    "training",
    "runs",
    "problems",
]

_FORMATS = {
    "count": ",.0f",
    "tenths": ",.1f",
    "number": ",.2f",
    "fine": ".4f",
    "percent": ".1f",
    "points": "+z.1f",
    "money": ",.4f",
}


@dataclass(frozen=True)
class Column:
    name: str
    style: Literal["text", "count", "tenths", "number", "fine", "percent", "points", "money", "p"] = "text"

    @property
    def scale(self) -> int:
        """Cells hold shares, which every format shows as percentages."""
        return 100 if self.style in ("percent", "points") else 1

    def show(self, cell: Cell) -> str:
        if cell is None or isinstance(cell, str):
            return "-" if cell is None else cell
        if isinstance(cell, Estimate):
            return f"{self.show(cell.value)} [{self.show(cell.low)}, {self.show(cell.high)}]"
        if self.style == "p":
            return "<0.0001" if cell < 1e-4 else f"{cell:.4f}"
        if self.style == "money" and 0 < cell < 0.001:
            return np.format_float_positional(cell, precision=2, fractional=False)
        return format(cell * self.scale, _FORMATS[self.style])


Row: TypeAlias = Mapping[Column, Cell]


@dataclass(frozen=True)
class Table:
    name: TableName  # of its CSV file, which holds this table of every section
    title: str
    rows: Sequence[Row]
    caption: str = ""
    finding: str = ""  # what it shows, in a sentence
    records: Sequence[Row] = ()  # for the CSV file, one figure to a row, where `rows` have a column for each method

    @property
    def columns(self) -> list[Column]:
        """Those with anything in them."""
        every = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in every if any(row.get(column) is not None for row in self.rows)]

    @property
    def lines(self) -> list[list[str]]:
        columns = self.columns
        return [[column.show(row.get(column)) for column in columns] for row in self.rows]


@dataclass(frozen=True)
class Figure:
    title: str
    svg: str
    caption: str = ""


@dataclass(frozen=True)
class Note:
    """Something that changes how the numbers are to be read, or why some are missing."""

    text: str


@dataclass(frozen=True)
class Verdict:
    """Which strategy did best in one section, at what cost, and whether that is more than chance."""

    title: str  # of that section
    headline: str
    details: Sequence[str]
    figure: Figure
    num_caveats: int


Block: TypeAlias = Table | Figure | Note | Verdict


@dataclass(frozen=True)
class Explorer:
    script: str  # JSON for the page's script
    coverage: str  # which problems it holds


@dataclass
class Section:
    title: str
    summary: str
    blocks: list[Block]
    context: Row = field(default_factory=dict)  # leads its rows in the CSV files
    explorer: Explorer | None = None

    def __post_init__(self) -> None:
        self.blocks = [block for block in self.blocks if not isinstance(block, Table) or block.rows]


def tables(sections: Iterable[Section]) -> Iterator[tuple[Section, Table]]:
    return ((section, block) for section in sections for block in section.blocks if isinstance(block, Table))


def pivoted(records: Iterable[Row], down: Sequence[Column], across: Column, value: Column) -> list[Row]:
    """A row for each distinct `down`, with a column of `value` for each distinct `across`."""
    rows: dict[tuple[Cell, ...], dict[Column, Cell]] = {}
    for record in records:
        heads = {column: record[column] for column in down}
        rows.setdefault(tuple(heads.values()), heads)[Column(str(record[across]), value.style)] = record[value]
    return list(rows.values())


def printable(text: str) -> str:
    """On one line, and without the characters that LaTeX and SVG cannot hold."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
