"""The report as Markdown, LaTeX and CSV. In each, text is escaped so that it stays text."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from ..spreadsheet import inert
from .document import Note, Row, Section, Table, TableName, Verdict, printable, tables
from .statistics import Estimate

CSV_FILES = {name: f"report-{name}.csv" for name in get_args(TableName)}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # at the start of a row they would be arguments of `\\`
}


def markdown(sections: Sequence[Section]) -> str:
    parts = ["# Reasoning report"]
    for section in sections:
        parts += [f"## {_markdown(section.title)}", _markdown(section.summary)]
        for block in section.blocks:
            if isinstance(block, Note):
                parts.append(f"> {_markdown(block.text)}")
            elif isinstance(block, Verdict):
                parts += [f"### {_markdown(block.title)}", _markdown(" ".join([block.headline, *block.details]))]
            elif isinstance(block, Table):
                parts += [f"### {_markdown(block.title)}", _markdown(block.finding)]
                parts += [_markdown_table(block), _markdown(block.caption)]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(sections: Sequence[Section]) -> str:
    """Tables to `\\input` or paste. A section's notes go in the caption of its first table, to travel with it."""
    parts = [r"% Needs \usepackage{booktabs,adjustbox}"]
    for section in sections:
        notes = [section.summary, *(block.text for block in section.blocks if isinstance(block, Note))]
        for _, table in tables([section]):
            parts.append(_latex_table(table, " ".join([f"{table.title}: {section.title}.", table.caption, *notes])))
            notes = []
        parts.append(r"\clearpage")  # LaTeX holds back only so many floats
    return "\n\n".join(parts) + "\n"


def write_csvs(sections: Sequence[Section], folder: Path) -> None:
    rows: dict[TableName, list[dict[str, object]]] = defaultdict(list)
    for section, table in tables(sections):
        rows[table.name] += [dict(_flatten({**section.context, **row})) for row in table.records or table.rows]
    for name, records in rows.items():
        header = list(dict.fromkeys(key for record in records for key in record))
        write_csv(folder, name, header, ([record.get(key) for key in header] for record in records))


def write_csv(folder: Path, name: TableName, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    with (folder / CSV_FILES[name]).open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, header))
        writer.writerows(map(inert, row) for row in rows)


def _flatten(row: Row) -> Iterator[tuple[str, object]]:
    for column, cell in row.items():
        parts = {"": cell.value, " low": cell.low, " high": cell.high} if isinstance(cell, Estimate) else {"": cell}
        for suffix, part in parts.items():
            yield column.name + suffix, part if part is None or isinstance(part, str) else f"{part * column.scale:.10g}"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_<|$&~]|\](?=[(\[:])", r"\\\g<0>", printable(text))


def _markdown_table(table: Table) -> str:
    rule = ["---" if column.style == "text" else "---:" for column in table.columns]
    lines = [[column.name for column in table.columns], rule, *table.lines]
    return "\n".join(f"| {' | '.join(map(_markdown, line))} |" for line in lines)


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", printable(text).translate(str.maketrans(_LATEX)))


def _latex_table(table: Table, caption: str) -> str:
    lines = [[column.name for column in table.columns], *table.lines]
    header, *body = [" & ".join(map(_latex, line)) + r" \\" for line in lines]
    alignment = "".join("l" if column.style == "text" else "r" for column in table.columns)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(caption.strip())}}}",
            r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.8\textheight}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table}",
        ]
    )
