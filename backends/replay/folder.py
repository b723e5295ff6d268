"""A run's folder, and how to read it.

run.json       written first: what the run is
results.jsonl  a row per problem, appended as each ends; a problem's last row is the one that counts
tokens.jsonl   per-token log-probs and texts, which rows point to by `tokens_at`
summary.json   totals, written when the run ends or stops by itself
"""

import json
import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import InputError

FORMAT = 1
MANIFEST, RESULTS, TOKENS, SUMMARY = "run.json", "results.jsonl", "tokens.jsonl", "summary.json"
_STATISTICS = ("confidences", "certainties")

Row = dict[str, Any]


@dataclass(frozen=True)
class Tokens:
    """One chain's tokens. Each sequence is empty where the backend did not give it."""

    logprobs: Sequence[float] = ()
    pieces: Sequence[str] = ()
    confidences: Sequence[float] = ()
    certainties: Sequence[float] = ()

    def encode(self) -> dict[str, Any]:
        statistics = {name: _pack(values) for name in _STATISTICS if (values := getattr(self, name))}
        return {"logprobs": _pack(self.logprobs), "pieces": self.pieces, **statistics}

    @classmethod
    def decode(cls, entry: dict[str, Any]) -> "Tokens":
        return cls(_unpack(entry["logprobs"]), entry["pieces"], *(_unpack(entry.get(name, "")) for name in _STATISTICS))


class RunFolder:
    """Reads one row at a time, so memory does not grow with the run. A run may still be under way."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """`dataset` (its name), `planned` (how many problems), `config`, `needs`, `revisions` and `versions`."""
        return self._document(MANIFEST)

    @property
    def summary(self) -> dict[str, Any] | None:
        """None while the run is under way, or if it was interrupted."""
        return self._document(SUMMARY) if (self.path / SUMMARY).exists() else None

    def offsets(self) -> dict[str, int]:
        """For each problem's id, where its row begins in `results.jsonl`."""
        return {row["id"]: offset for offset, row in self.scan()}

    def rows(self, offsets: Iterable[int] | None = None) -> Iterator[Row]:
        """Each problem's row, once; or only the rows at `offsets`."""
        for line in self.lines(self.offsets().values() if offsets is None else offsets):
            yield json.loads(line)

    def lines(self, offsets: Iterable[int]) -> Iterator[bytes]:
        if (self.path / RESULTS).exists():
            with (self.path / RESULTS).open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    yield file.readline()

    def scan(self) -> Iterator[tuple[int, Row]]:
        """Every row with its offset, in one pass: retried problems appear again. A torn last line is skipped."""
        if not (self.path / RESULTS).exists():
            return
        with (self.path / RESULTS).open("rb") as file:
            offset = 0
            for number, line in enumerate(file, 1):
                if line.endswith(b"\n") and line.strip():
                    yield offset, self._row(number, line)
                offset += len(line)

    def tokens(self, row: Row) -> list[Tokens]:
        """One for each of the row's candidates. They are empty if `tokens.jsonl` was left behind or cut short."""
        if row.get("tokens_at") is not None:
            try:
                with (self.path / TOKENS).open("rb") as file:
                    file.seek(row["tokens_at"])
                    entry = json.loads(file.readline())
                if entry["id"] == row["id"]:
                    return [Tokens.decode(chain) for chain in entry["candidates"]]
            except (FileNotFoundError, ValueError):
                pass
        return [Tokens() for _ in row["candidates"]]

    def _row(self, number: int, line: bytes) -> Row:
        try:
            row: Row = json.loads(line)
            row["id"], row["candidates"], row["usage"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path / RESULTS}, line {number}: not a result row; delete that line") from error
        return row

    def _document(self, name: str) -> dict[str, Any]:
        try:
            document: dict[str, Any] = json.loads((self.path / name).read_bytes())
            found = document["format"]
        except OSError as error:
            raise InputError(f"cannot read {self.path / name}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path / name} is damaged, or was not written by `orchestrator run`") from error
        if found != FORMAT:
            raise InputError(f"{self.path} has format {found}, and this version reads format {FORMAT}")
        return document


def _pack(values: Sequence[float]) -> str:
    return b64encode(struct.pack(f"<{len(values)}f", *values)).decode()


def _unpack(text: str) -> Sequence[float]:
    packed = b64decode(text)
    return struct.unpack(f"<{len(packed) // 4}f", packed)
