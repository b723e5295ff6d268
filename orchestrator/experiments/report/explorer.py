"""The problems and chains that the page carries, within a size that a browser opens with ease."""

import json
import math
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any

import numpy as np

from ...config.identity import digest
from ..folder import Row, Tokens
from .comparison import Comparison
from .document import Explorer, counted
from .results import ANSWER, has_forks
from .typeset import typeset, typeset_answer

PAGE_BYTES = 24_000_000  # of problems and chains, before they are typeset and compressed; shared by all comparisons
_FEWEST_PROBLEMS = 5  # if fewer would fit whole, only the picked chains' texts are kept

Problem = dict[str, Any]


def explore(comparison: Comparison, room: int) -> Explorer:
    order = _disagreements_first(comparison)
    picked_only = len(_encode(_problem(comparison, order[0], False))) * min(_FEWEST_PROBLEMS, len(order)) > room
    kept: dict[int, Problem] = {}
    for at in order:
        problem = _problem(comparison, at, picked_only)
        room -= len(_encode(problem))
        if kept and room < 0:
            break
        kept[at] = _packed(problem)
    named = [(arm, run) for arm in comparison.arms for run in arm.runs]
    runs = [arm.title + (f", {arm.repeat} {run.seed}" if len(arm.runs) > 1 else "") for arm, run in named]
    first = max(range(len(named)), key=lambda at: (ANSWER in named[at][1].results.scores, named[at][0].k or 0))
    script = _encode({"runs": runs, "first": first, "problems": [kept[at] for at in sorted(kept)]})
    return Explorer(script, _coverage(len(kept), len(order), picked_only))


def answer_rows(comparison: Comparison) -> Iterator[tuple[object, ...]]:
    """Every problem of every run, for the CSV file."""
    for arm in comparison.arms:
        for run in arm.runs:
            about = comparison.dataset, comparison.generator, arm.label, arm.k, run.seed
            for row in run.rows():
                yield *about, *(row.get(name) for name in ("id", "gold", "answer", "correct", "selected", "error"))


ANSWER_COLUMNS = ("Dataset", "Generator", "Strategy", "k", "Seed", "Id", "Gold", "Answer", "Correct", "Chain", "Error")


def _disagreements_first(comparison: Comparison) -> list[int]:
    correct = np.concatenate([arm.problems["correct"] for arm in comparison.arms])
    return [int(at) for at in np.argsort(correct.all(axis=0) | ~correct.any(axis=0), kind="stable")]


def _coverage(kept: int, problems: int, picked_only: bool) -> str:
    texts = " The chains are long, so only those that a run picked have their text here." if picked_only else ""
    if kept == problems:
        return f"This page holds {'the' if kept == 1 else 'all'} {counted(kept, 'problem')}.{texts}"
    return (
        f"To stay small, this page holds the chains of only {kept:,} of the {problems:,} problems: first those that "
        f"some runs got right and others wrong, then the rest in order. So they are not a fair sample.{texts} "
        "The tables and figures use every problem. "
        "All answers are in report-problems.csv, and all chains in the runs' folders."
    )


def _problem(comparison: Comparison, at: int, picked_only: bool) -> Problem:
    """Runs share most of their chains, so each text is kept once, under a key."""
    texts: dict[str, dict[str, Any]] = {}

    def keep(text: dict[str, Any]) -> str:
        texts[key := digest(text)[:10]] = text
        return key

    picks, columns = [], dict[str, str]()
    for run in comparison.runs:
        (row,) = run.rows(slice(at, at + 1))
        chains, tokens, selected = (
            [_chain(chain) for chain in row["candidates"]],
            run.folder.tokens(row),
            row["selected"],
        )
        if not picked_only:
            for index, chain in enumerate(chains):
                chain["text"] = keep(_own_text(row["candidates"], index, tokens[index]))
        picked = None if selected is None else keep(_text(row["candidates"][selected]["text"], tokens[selected]))
        pick = {name: row[name] for name in ("answer", "correct", "selected", "reason", "error")}
        picks.append(pick | {"chains": chains, "text": picked, "isTree": has_forks(row)})
        columns |= row.get("columns") or {}
    return {name: row[name] for name in ("id", "question", "gold")} | {
        "columns": columns,
        "picks": picks,
        "texts": texts,
    }


def _packed(problem: Problem) -> Problem:
    """What the list of problems needs, and the rest compressed, for the page to unpack as a problem is opened."""
    picks, texts = problem.pop("picks"), problem.pop("texts")
    for text in texts.values():
        text["html"] = typeset(text.get("text") or "".join(text.get("tokens", ())))
    answers = {problem["gold"], *(chain["answer"] for pick in picks for chain in pick["chains"])} - {None}
    rest = {"picks": picks, "texts": texts, "answers": [[answer, typeset_answer(answer)] for answer in sorted(answers)]}
    outcomes = [
        {name: pick[name] for name in ("answer", "correct")}
        | {"failed": pick["error"] is not None, "hasRight": any(chain["correct"] for chain in pick["chains"])}
        for pick in picks
    ]
    packed = b64encode(zlib.compress(json.dumps(rest).encode(), 3)).decode()
    return problem | {"html": typeset(problem["question"]), "outcomes": outcomes, "packed": packed}


def _own_text(chains: Sequence[Row], index: int, tokens: Tokens) -> dict[str, Any]:
    """Without what a fork keeps of its parent."""
    chain = chains[index]
    if not (kept := chain.get("kept_tokens")):
        return _text(chain["text"], tokens)
    inherited = "".join(tokens.pieces[:kept]) or chains[chain["parent"]]["text"]
    start = len(commonprefix([inherited, chain["text"]]))  # noqa: RUF071 (these are no paths)
    return _text(chain["text"][start:], Tokens(tokens.logprobs[kept:], tokens.pieces[kept:]))


def _text(text: str, tokens: Tokens) -> dict[str, Any]:
    """Tokens stand in for the text only if they spell it exactly."""
    logprobs = np.nan_to_num(tokens.logprobs).round(2).tolist() or None
    if logprobs and len(tokens.pieces) == len(logprobs) and "".join(tokens.pieces) == text:
        return {"tokens": tokens.pieces, "logprobs": logprobs}
    return {"text": text, "logprobs": logprobs}


def _chain(chain: Row) -> dict[str, Any]:
    return {
        **{name: chain[name] for name in ("answer", "correct", "tokens")},
        **{name: chain[name] for name in ("error", "forced", "abridged", "parent", "kept_tokens") if name in chain},
        "finish": chain["finish_reason"],
        "scores": {name: _rounded(score) for name, score in chain["scores"].items()},
        "steps": [_rounded(score) for score in chain.get("step_scores", ())],
    }


def _rounded(score: float) -> float | str:
    return round(score, 3) or float(f"{score:.2g}") if math.isfinite(score) else str(score)


def _encode(value: Any) -> str:
    """JSON that is safe inside a script element: without a `<`, nothing in it can end or nest the element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
