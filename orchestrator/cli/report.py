"""`orchestrator report`."""

import sys
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from ..experiments.report import Report, document
from .display import plain

_UNWRAPPED = 240  # columns, where the output is a file or a pipe
_NARROWEST_NAME = 10


def main(args: Namespace) -> int:
    with Console(stderr=True).status("Reading the runs"):
        report = Report(args.folders, args.by)
        page = report.write(args.output or Path(args.folders[0]) / "report")
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _UNWRAPPED)
    for section in report.sections:
        if section.title != "Overview":  # its tables repeat the others' figures
            _show(console, section, {"breakdown"} if args.by else set())
    for verdict in (block for block in report.sections[0].blocks if isinstance(block, document.Verdict)):
        heading = plain(f"{verdict.title}: {verdict.headline}", "bold")
        console.print(heading, *map(plain, verdict.details), "", sep="\n", soft_wrap=True)
    console.print(plain(f"Wrote {page}, with Markdown, LaTeX and CSV files beside it."), soft_wrap=True)
    return 0


def _show(console: Console, section: document.Section, wanted: Collection[str]) -> None:
    """Its first table and those `wanted`, its findings and its notes; the rest is in the files."""
    console.print(plain(section.title, "bold"), plain(section.summary), sep="\n", soft_wrap=True)
    tables = [table for _, table in document.tables([section]) if table.name != "runs"]
    for table in tables:
        if table is tables[0] or table.name in wanted:
            _print_table(console, table)
        if table.finding:
            console.print(plain(f"{table.title}: {table.finding}"), soft_wrap=True)
    for block in section.blocks:
        if isinstance(block, document.Note):
            console.print(plain(block.text, "yellow"), soft_wrap=True)
    console.print()


def _print_table(console: Console, table: document.Table) -> None:
    """A narrow terminal folds names. Where that is not enough the lines run over, for a figure is never cut."""
    shown, lines, least = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False), table.lines, 1
    for at, column in enumerate(table.columns):
        width = None if column.style == "text" else max(map(len, [*column.name.split(), *(row[at] for row in lines)]))
        shown.add_column(plain(column.name), justify="right" if width else "left", overflow="fold", width=width)
        least += (width or _NARROWEST_NAME) + 2
    for line in lines:
        shown.add_row(*map(plain, line))
    Console(width=max(console.width, least)).print(shown)
