"""Writes runs' chains as a table or as training data, a row at a time."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from ...backends import ConfigError, InputError, StorageError
from ...backends.replay.folder import MANIFEST, RESULTS, SUMMARY, TOKENS, Row, RunFolder
from ...files import replace_file
from ..folder import find_runs
from .formats import ENCODERS
from .shapes import Table, chains, preferences, supervised

__all__ = ["export"]

Location = str | PathLike[str]


def export(
    folders: Location | Sequence[Location], output: Location, shape: str = "chains", tokens: bool = False
) -> int:
    """`orchestrator export`, with `shape` for `--as`. Returns the number of rows."""
    path = Path(output).expanduser()
    _check(path, shape, tokens)
    runs = _runs([folders] if isinstance(folders, str | PathLike) else folders)
    count = 0

    def counted(table: Table) -> Iterator[Row]:
        nonlocal count
        for row in table.rows:
            count += 1
            yield row
        if not count:
            raise InputError(f"nothing to export: {table.why_empty}")

    try:
        table = chains(runs, tokens) if shape == "chains" else supervised(runs) if shape == "sft" else preferences(runs)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, ENCODERS[path.suffix.lower()](table.columns, counted(table)))
    except OSError as error:
        raise StorageError(f"cannot export to {path}: {error.strerror or error}") from error
    return count


def _check(path: Path, shape: str, tokens: bool) -> None:
    if shape not in ("chains", "sft", "dpo"):
        raise ConfigError(f"unknown shape {shape!r}; choose from chains, sft, dpo")
    if path.suffix.lower() not in ENCODERS:
        raise ConfigError(f"{path}: the name must end in one of {', '.join(ENCODERS)}")
    if shape != "chains" and (tokens or path.suffix.lower() == ".csv"):
        raise ConfigError(f"--as {shape} writes chat messages alone, to a .jsonl or .parquet file and without --tokens")
    if path.name in (RESULTS, TOKENS, SUMMARY) and path.with_name(MANIFEST).exists():
        raise ConfigError(f"{path} is a run's own file; choose another name")


def _runs(folders: Sequence[Location]) -> list[RunFolder]:
    runs: dict[Path, RunFolder] = {}
    for folder in folders:
        if not (found := find_runs(folder)):
            raise InputError(f"there is no run in {folder}; a run's folder holds {MANIFEST} and {RESULTS}")
        runs |= {run.path.resolve(): run for run in found}
    return list(runs.values())
