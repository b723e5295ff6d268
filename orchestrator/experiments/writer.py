"""Writes a run's folder so that a kill or a full disk, at any moment, leaves one that can be resumed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..backends import ConfigError, Spend, StorageError
from ..config.secrets import without_secrets
from ..datasets import Example
from ..files import replace_file
from .folder import MANIFEST, RESULTS, SUMMARY, TOKENS, Row, RunFolder
from .job import Job
from .rows import is_outdated, to_line, updated
from .solver import Outcome
from .totals import Totals, larger

PAID = "paid.json"


class Writer:
    def __init__(self, job: Job) -> None:
        self.job, self.path, self.folder = job, job.folder, RunFolder(job.folder)
        self.totals = Totals()
        self.offsets: dict[str, int] = {}  # of each problem's row
        self._noted = Spend()  # in `paid.json`
        self._is_ours = self._is_outdated = False

    @property
    def paid(self) -> Spend:
        """By every command that worked here, for its rows and for the problems that it had in flight when it ended."""
        return larger(self.totals.all.paid, self._noted)

    def remaining(self) -> list[Example]:
        """Untried problems go first, so that those which always fail cannot block them."""
        untried = [example for example in self.job.examples if example.id not in self.offsets]
        return untried + [example for example in self.job.examples if example.id in self.totals.to_retry]

    def read(self) -> None:
        """Take up what the folder already has of this run. Writes nothing."""
        self._is_ours = check_ownership(self.job)
        if not self._is_ours:
            return
        for offset, row in self.folder.scan():
            if row["id"] not in self.offsets or row["id"] in self.totals.to_retry:
                self.totals.add(row)
                self.offsets[row["id"]] = offset
            self._is_outdated |= is_outdated(row)
        with suppress(FileNotFoundError, ValueError, TypeError):
            self._noted = Spend(**json.loads((self.path / PAID).read_bytes()))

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
                self._prepare()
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

    def note_paid(self, paid: Spend) -> None:
        """It is a total, with the rows' share, so it and a row need not be written together."""
        if (paid := larger(self._noted, paid)) is not self._noted:
            self._noted = paid
            with _on_disk(self.path):
                replace_file(self.path / PAID, [_document(asdict(paid))])

    def finish(self, stopped: str | None) -> dict[str, Any]:
        """Leave one row per problem, in the dataset's order, and the summary."""
        tally = self.totals.all
        totals = tally.to_dict(is_pruned=self.job.settings.prune) | {"paid": asdict(self.paid)}
        state = {"format": self.job.manifest["format"], "complete": len(self.offsets) == len(self.job.examples)}
        summary = state | {"stopped": stopped} | totals | self.job.manifest
        in_order = [self.offsets[example.id] for example in self.job.examples if example.id in self.offsets]
        with _on_disk(self.path):
            size = sum(map(len, self.folder.lines(in_order)))
            if in_order != sorted(in_order) or size != (self.path / RESULTS).stat().st_size:
                replace_file(self.path / RESULTS, self.folder.lines(in_order))
            replace_file(self.path / SUMMARY, [_document(summary)])
            if self.paid == tally.paid:
                (self.path / PAID).unlink(missing_ok=True)
        return summary

    def _prepare(self) -> None:
        if not self._is_ours:
            for name in (SUMMARY, RESULTS, TOKENS, PAID):
                (self.path / name).unlink(missing_ok=True)
        replace_file(self.path / MANIFEST, [_document(self._manifest())])
        for name in (RESULTS, TOKENS):
            _drop_torn_line(self.path / name)
        if self._is_outdated:
            examples, rows = (
                {example.id: example for example in self.job.examples},
                self.folder.rows(self.offsets.values()),
            )
            replace_file(self.path / RESULTS, (to_line(updated(row, examples[row["id"]])) for row in rows))
            self.offsets = self.folder.offsets()

    def _manifest(self) -> dict[str, Any]:
        """The first command's stands. One from before models had marks takes today's, and loses any secrets."""
        ours = self.job.manifest
        if not self.offsets:
            return ours
        first = self.folder.manifest
        added = {name: ours[name] | first.get(name, {}) for name in ("revisions", "marks")}
        return {**first, **added, "config": without_secrets(first["config"])}

    def _append(self, name: str, entry: dict[str, Any]) -> int:
        with (self.path / name).open("ab") as file:
            offset = file.tell()
            file.write(to_line(entry))
        return offset


def recorded(job: Job) -> Writer:
    writer = Writer(job)
    writer.read()
    return writer


def check_ownership(job: Job) -> bool:
    """Whether the job's folder is its own already. One that holds any chain of another run is refused."""
    path, advice = job.folder, "choose another output"
    if path.exists() and not path.is_dir():
        raise ConfigError(f"{path} is a file, and output is a folder; {advice}")
    if not (path / MANIFEST).exists():
        if foreign := [name for name in (RESULTS, TOKENS, SUMMARY, PAID) if (path / name).exists()]:
            raise ConfigError(f"{path} holds a {foreign[0]} of unknown origin; {advice}")
        return False
    folder = RunFolder(path)
    texts = (chain["text"] for _, row in folder.scan() for chain in row["candidates"])
    if (changed := job.differs_from(folder.manifest)) and any(texts):
        raise ConfigError(f"{path} holds a run with {changed}; {advice}")
    return not changed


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
