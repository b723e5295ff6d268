"""Writes a run's folder so that a kill or a full disk, at any moment, leaves one that can be resumed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..backends import ConfigError, Spend, StorageError
from ..files import replace_file
from .folder import MANIFEST, RESULTS, SUMMARY, TOKENS, Row, RunFolder
from .job import Job
from .solver import Outcome
from .totals import Totals


class Writer:
    def __init__(self, job: Job) -> None:
        self.job, self.path, self.folder = job, job.folder, RunFolder(job.folder)
        self.totals = Totals()
        self.offsets: dict[str, int] = {}  # of each problem's row

    def read(self) -> None:
        """Take up the rows that the folder already has. Writes nothing."""
        check_ownership(self.job)
        for offset, row in self.folder.scan():
            if row["id"] not in self.offsets or row["id"] in self.totals.to_retry:
                self.totals.add(row)
                self.offsets[row["id"]] = offset

    @contextmanager
    def opened(self) -> Iterator[None]:
        lock = FileLock(self.path / ".lock")
        with _on_disk(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise ConfigError(f"another process is writing to {self.path}") from None
        try:
            with _on_disk(self.path):
                self.read()
                if not self.offsets:
                    replace_file(self.path / MANIFEST, [_document(self.job.manifest)])
                for name in (RESULTS, TOKENS):
                    _drop_torn_line(self.path / name)
            yield
        finally:
            lock.release()

    def add(self, outcome: Outcome) -> None:
        row: Row = outcome.row | {"tokens_at": None}
        if earlier := self.totals.to_retry.get(row["id"]):
            row["paid"] = asdict(earlier.paid + Spend(**row["paid"]))
        with _on_disk(self.path):
            (self.path / SUMMARY).unlink(missing_ok=True)  # it no longer describes the rows
            if any(chain.logprobs or chain.pieces for chain in outcome.tokens):
                entry = {"id": row["id"], "candidates": [chain.encode() for chain in outcome.tokens]}
                row["tokens_at"] = self._append(TOKENS, entry)
            self.offsets[row["id"]] = self._append(RESULTS, row)
        self.totals.add(row)

    def finish(self, stopped: str | None) -> dict[str, Any]:
        """Leave one row per problem, in the dataset's order, and the summary."""
        totals = self.totals.all.to_dict(is_pruned=self.job.settings.prune)
        state = {"format": self.job.manifest["format"], "complete": len(self.offsets) == len(self.job.examples)}
        summary = state | {"stopped": stopped} | totals | self.job.manifest
        in_order = [self.offsets[example.id] for example in self.job.examples if example.id in self.offsets]
        with _on_disk(self.path):
            size = sum(map(len, self.folder.lines(in_order)))
            if in_order != sorted(in_order) or size != (self.path / RESULTS).stat().st_size:
                replace_file(self.path / RESULTS, self.folder.lines(in_order))
            replace_file(self.path / SUMMARY, [_document(summary)])
        return summary

    def _append(self, name: str, entry: dict[str, Any]) -> int:
        with (self.path / name).open("ab") as file:
            offset = file.tell()
            file.write(json.dumps(entry).encode() + b"\n")
        return offset


def check_ownership(job: Job) -> None:
    """Refuse a folder that holds anything of another run."""
    path, advice = job.folder, "choose another output"
    if path.exists() and not path.is_dir():
        raise ConfigError(f"{path} is a file, and output is a folder; {advice}")
    if not (path / MANIFEST).exists():
        if foreign := [name for name in (RESULTS, TOKENS, SUMMARY) if (path / name).exists()]:
            raise ConfigError(f"{path} holds a {foreign[0]} of unknown origin; {advice}")
        return
    folder = RunFolder(path)
    if (changed := job.differs_from(folder.manifest)) and next(folder.scan(), None):
        raise ConfigError(f"{path} holds a run with {changed}; {advice}")


def _drop_torn_line(path: Path) -> None:
    with path.open("a+b") as file:
        file.seek(0)
        if (whole := sum(len(line) for line in file if line.endswith(b"\n"))) < file.tell():
            file.truncate(whole)


def _document(value: dict[str, Any]) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


@contextmanager
def _on_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise StorageError(
            f"cannot write to {path}: {reason}; once that is put right, the same command resumes"
        ) from error
