"""One run's rows, boiled down to a few numbers per problem and per chain. No chain's text is kept."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np

from ...backends import InputError, one_line
from ..folder import RESULTS, Row, RunFolder
from .statistics import Array

REASONING, ANSWER = "reasoning_logprob", "answer_logprob"

# Each field of `Results.problems`, with its type and how to get it from a row. NaN stands for unknown.
_PER_PROBLEM: dict[str, tuple[type, Any]] = {
    "graded": (bool, lambda row: row["gold"] is not None),
    "correct": (bool, lambda row: bool(row["correct"])),
    "failed": (bool, lambda row: row["error"] is not None),
    "selected": (int, lambda row: -1 if row["selected"] is None else row["selected"]),
    "limited": (bool, lambda row: bool(row["limit"])),
    "escalated": (bool, lambda row: bool(row["tier"])),
    "generated_tokens": (float, lambda row: row["usage"]["generated_tokens"]),
    "prompt_tokens": (float, lambda row: row["usage"]["prompt_tokens"]),
    "evaluator_calls": (float, lambda row: row["usage"]["evaluator_calls"]),
    "cost": (float, lambda row: row["usage"]["cost"]),
    "estimated": (bool, lambda row: bool(row["usage"].get("estimated"))),
    "pruned_tokens": (float, lambda row: (row.get("pruned_usage") or {}).get("generated_tokens")),
    "chains": (int, lambda row: len(row["candidates"]) - _count_endings(row, "paused")),
    "truncated_chains": (int, lambda row: _count_endings(row, "length")),
    "stopped_chains": (int, lambda row: _count_endings(row, "pruned")),
    "failed_chains": (int, lambda row: _count_endings(row, "error")),
    "forced_chains": (int, lambda row: sum(bool(chain.get("forced")) for chain in row["candidates"])),
    "forked": (bool, lambda row: has_forks(row)),
    "checksum": (int, lambda row: crc32(repr([chain["text"] for chain in row["candidates"]]).encode())),
    "censored": (int, lambda row: sum(chain.get("censored", 0) for chain in row["candidates"])),
}
_PROBLEM = np.dtype([("offset", int), *((name, kind) for name, (kind, _) in _PER_PROBLEM.items())])
_CHAIN = np.dtype([("correct", bool), ("eligible", bool), ("tokens", np.int32), ("characters", np.int32)])
_Boiled = tuple[Array, Array, dict[str, Array], dict[str, str]]  # a row as problem, chains, scores and columns


@dataclass(frozen=True)
class Results:
    """Problems are in the order of their ids, so that runs on one dataset line up."""

    ids: list[str]
    problems: Array
    chains: Array  # problems x chains; one that was never started is not eligible
    scores: dict[str, Array]  # problems x chains; NaN where a chain has none
    columns: dict[str, Array]  # the dataset's own, as text; empty where a problem has none

    @classmethod
    def read(cls, folder: RunFolder) -> "Results":
        try:
            return cls._stack({row["id"]: _boil_down(offset, row) for offset, row in folder.scan()})
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{folder.path / RESULTS} has a damaged row: {one_line(error)}") from error

    def only(self, ids: Collection[str]) -> "Results":
        kept = [at for at, id in enumerate(self.ids) if id in ids]
        scores = {name: values[kept] for name, values in self.scores.items()}
        columns = {name: values[kept] for name, values in self.columns.items()}
        return Results([self.ids[at] for at in kept], self.problems[kept], self.chains[kept], scores, columns)

    def has_chains_of(self, other: "Results") -> bool:
        """Whether the two have the same texts in the same order, on every problem that neither failed."""
        both = ~(self.problems["failed"] | other.problems["failed"])
        return bool(both.any() and (self.problems["checksum"] == other.problems["checksum"])[both].all())

    @classmethod
    def _stack(cls, rows: dict[str, _Boiled]) -> "Results":
        ids = sorted(rows, key=natural_order)
        shape = len(ids), max((len(chains) for _, chains, *_ in rows.values()), default=0)
        stacked = cls(ids, np.zeros(len(ids), _PROBLEM), np.zeros(shape, _CHAIN), {}, {})
        for at, id in enumerate(ids):
            stacked.problems[at], chains, scores, cells = rows[id]
            stacked.chains[at, : len(chains)] = chains
            for name, values in scores.items():
                if name not in stacked.scores:
                    stacked.scores[name] = np.full(shape, math.nan)
                stacked.scores[name][at, : len(values)] = values
            for name, cell in cells.items():
                if name not in stacked.columns:
                    stacked.columns[name] = np.full(len(ids), "", object)
                stacked.columns[name][at] = cell
        return stacked


def has_forks(row: Row) -> bool:
    return any("parent" in chain or chain["finish_reason"] == "paused" for chain in row["candidates"])


def _boil_down(offset: int, row: Row) -> _Boiled:
    problem = np.array((offset, *(read(row) for _, read in _PER_PROBLEM.values())), _PROBLEM)
    names = dict.fromkeys(name for chain in row["candidates"] for name in chain["scores"])
    scores = {name: np.array([chain["scores"].get(name) for chain in row["candidates"]], float) for name in names}
    return problem, np.array(list(_chains(row)), _CHAIN), scores, row.get("columns") or {}


def _chains(row: Row) -> Iterator[tuple[bool, bool, int, int]]:
    for chain in row["candidates"]:
        is_eligible = chain["finish_reason"] == "stop" and chain["answer"] is not None
        yield bool(chain["correct"]), is_eligible, chain["tokens"], len(chain["text"])


def _count_endings(row: Row, finish_reason: str) -> int:
    return sum(chain["finish_reason"] == finish_reason for chain in row["candidates"])


def natural_order(text: str) -> tuple[str, str]:
    """Problem 2 comes before problem 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text
