"""Accuracy for each value of one of the dataset's own columns, such as its subject."""

from collections.abc import Iterator, Sequence

from ...backends import InputError
from .accuracy import ACCURACY, INTERVALS, STRATEGY, K
from .comparison import Comparison
from .document import Block, Column, Row, Table, pivoted
from .results import natural_order
from .statistics import Array, beta_interval

_MOST_VALUES, _FEWEST_EACH = 20, 2  # of a column that is shown unasked; the second is of problems, on average
_COLUMN, _VALUE, _PROBLEMS = Column("Column"), Column("Value"), Column("Problems", "count")
_RUN = Column("")  # no column of a dataset has this name


def check_columns(names: Sequence[str], comparisons: Sequence[Comparison]) -> None:
    known = dict.fromkeys(name for comparison in comparisons for name in _columns(comparison))
    if unknown := [name for name in names if name not in known]:
        have = f"they have {', '.join(known)}" if known else "they kept no columns of their datasets"
        raise InputError(f"no run has a column {unknown[0]!r}; {have}")


def by_columns(comparison: Comparison, names: Sequence[str]) -> Iterator[Block]:
    """By those of `names`; without any, by every column that sorts the problems into a few groups."""
    for name, cells in _columns(comparison).items():
        cells = cells[comparison.arms[0].graded]
        if name in names if names else 1 < len(set(cells)) <= min(_MOST_VALUES, len(cells) / _FEWEST_EACH):
            yield _table(comparison, name, cells)


def _columns(comparison: Comparison) -> dict[str, Array]:
    """The runs are on the same problems, so one that kept a column speaks for those that did not."""
    columns: dict[str, Array] = {}
    for run in comparison.runs:
        for name, cells in run.results.columns.items():
            columns[name] = max(columns.get(name, cells), cells, key=lambda cells: (cells != "").sum())
    return columns


def _table(comparison: Comparison, name: str, cells: Array) -> Table:
    shares = {arm: arm.times_right() / len(arm.runs) for arm in comparison.contenders}
    largest = {arm.label: arm for arm in shares}.values()
    heading = Column(name)
    records: list[Row] = []
    shown: list[Row] = []
    for value in sorted(set(cells), key=natural_order):
        group, label = cells == value, value or "(blank)"
        for arm, share in shares.items():
            found: Row = {_PROBLEMS: int(group.sum()), ACCURACY: beta_interval(share[group])}
            records.append({_COLUMN: name, _VALUE: label, STRATEGY: arm.label, K: arm.k, **found})
            shown += [{heading: label, _RUN: arm.title, **found}] if arm in largest else []
    rows = pivoted(shown, [heading, _PROBLEMS], _RUN, ACCURACY)
    caption = f"Each strategy at its largest k; the CSV file has every k. {INTERVALS}"
    return Table("breakdown", f"Accuracy % by {name}", rows, caption, records=records)
