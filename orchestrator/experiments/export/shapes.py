"""The rows of an export: one for each chain, or TRL's conversational shapes for SFT and DPO."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from types import SimpleNamespace
from typing import Any, cast

from ...backends import InputError
from ...backends.replay.folder import Row, RunFolder
from ...config.settings import Settings
from ...records.problem import Problem
from ...search.prompt import prompt_for

Columns = dict[str, Any]  # each name's type: a scalar, a list of one type, or a dict of types

_MESSAGES = [{"role": str, "content": str}]
_OF_A_PROBLEM: Columns = {"id": str, "question": str, "gold": str}
_OF_A_CHAIN: Columns = {
    "text": str,
    "answer": str,
    "correct": bool,
    "finish_reason": str,
    "tokens": int,
    "error": str,
    "parent": int,
    "step_scores": [float],
}
_PER_TOKEN: Columns = {"token_texts": [str], "token_logprobs": [float]}


@dataclass(frozen=True)
class Table:
    columns: Columns
    rows: Iterable[Row]
    why_empty: str


def chains(runs: Sequence[RunFolder], with_tokens: bool) -> Table:
    """A first pass finds the scores and the dataset's columns, since a header comes before the rows."""
    columns = {"run": str, **_OF_A_PROBLEM, "chain": int, "selected": bool, "forced": bool, **_OF_A_CHAIN}
    scores: dict[str, str] = {}
    cells: dict[str, str] = {}
    for found in _from_each_problem(runs, _names):
        scores |= found["scores"]
        cells |= found["cells"]
    for headings, prefix, kind in ((scores, "score_", float), (cells, "dataset_", str)):
        for name in headings:
            while headings[name] in columns | _PER_TOKEN:
                headings[name] = prefix + headings[name]
            columns[headings[name]] = kind

    def rows(run: RunFolder, row: Row) -> Iterator[Row]:
        shared = {"run": str(run.path), **{name: row[name] for name in _OF_A_PROBLEM}}
        shared |= {cells[name]: cell for name, cell in row.get("columns", {}).items() if name in cells}
        tokens = run.tokens(row) if with_tokens else ()
        for index, candidate in enumerate(row["candidates"]):
            own = {"chain": index, "selected": index == row["selected"], "forced": candidate.get("forced", False)}
            own |= {name: candidate.get(name) for name in _OF_A_CHAIN}
            own |= {scores[name]: score for name, score in candidate["scores"].items() if name in scores}
            if tokens:
                own |= {"token_texts": tokens[index].pieces or None, "token_logprobs": tokens[index].logprobs or None}
            yield shared | own

    return Table(
        columns | (_PER_TOKEN if with_tokens else {}), _from_each_problem(runs, rows), "no problem has a chain"
    )


def supervised(runs: Sequence[RunFolder]) -> Table:
    """Every right chain; of a problem without a gold, the selected one."""

    def rows(run: RunFolder, row: Row) -> Iterator[Row]:
        is_graded = row["gold"] is not None
        for index, candidate in _whole(row):
            if candidate["correct"] if is_graded else index == row["selected"]:
                yield {"prompt": _prompt(run, row), "completion": _reply(candidate["text"])}

    found = _from_each_problem(runs, rows)
    return Table(dict.fromkeys(("prompt", "completion"), _MESSAGES), _distinct(found), "no whole chain is right")


def preferences(runs: Sequence[RunFolder]) -> Table:
    """A problem's right and wrong chains in pairs, each used once."""

    def rows(run: RunFolder, row: Row) -> Iterator[Row]:
        right = dict.fromkeys(candidate["text"] for _, candidate in _whole(row) if candidate["correct"])
        wrong = dict.fromkeys(candidate["text"] for _, candidate in _whole(row) if candidate["correct"] is False)
        for chosen, rejected in zip(right, wrong, strict=False):
            yield {"prompt": _prompt(run, row), "chosen": _reply(chosen), "rejected": _reply(rejected)}

    found = _from_each_problem(runs, rows)
    why_empty = "no problem has both a right and a wrong chain"
    return Table(dict.fromkeys(("prompt", "chosen", "rejected"), _MESSAGES), _distinct(found), why_empty)


def _from_each_problem(runs: Sequence[RunFolder], read: Callable[[RunFolder, Row], Iterator[Row]]) -> Iterator[Row]:
    for run in runs:
        for row in run.rows():
            try:
                yield from read(run, row)
            except (AttributeError, LookupError, TypeError) as error:
                raise InputError(f"{run.path}, problem {row['id']}: its row is damaged") from error


def _names(run: RunFolder, row: Row) -> Iterator[Row]:
    scores = {name: name for candidate in row["candidates"] for name in candidate["scores"]}
    yield {"scores": scores, "cells": {name: name for name in row.get("columns", ())}}


def _whole(row: Row) -> Iterator[tuple[int, Row]]:
    """The chains that the model ended by itself, with an answer that could be read."""
    for index, candidate in enumerate(row["candidates"]):
        if candidate["finish_reason"] == "stop" and candidate["answer"] is not None and not candidate.get("forced"):
            yield index, candidate


def _prompt(run: RunFolder, row: Row) -> list[Row]:
    """What the model was asked, less any few-shot examples."""
    config = run.manifest["config"]
    problem = Problem.of(row.get("messages") or row["question"])
    settings = cast(Settings, SimpleNamespace(system=config.get("system"), examples=()))
    asked = prompt_for(problem, settings, config["answer"].get("instruction") or "")
    return [{"role": message.role, "content": message.content} for message in asked]


def _reply(text: str) -> list[Row]:
    return [{"role": "assistant", "content": text}]


def _distinct(rows: Iterable[Row]) -> Iterator[Row]:
    """The runs of a sweep share their chains."""
    seen: set[bytes] = set()
    for row in rows:
        if (key := blake2b(json.dumps(row).encode(), digest_size=12).digest()) not in seen:
            seen.add(key)
            yield row
