"""A run's folder as recorded chains."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..errors import ConfigError, InputError
from ..types import Chunk, Spend, ToolCall
from .folder import RESULTS, Row, RunFolder, Tokens
from .recorded import Prompt, RecordedChain, RecordedProblem


def read_run(folder: RunFolder) -> Iterator[RecordedProblem]:
    offsets = folder.offsets()
    for offset, row in zip(offsets.values(), folder.rows(offsets.values()), strict=True):
        prompt = Prompt(row["question"], row["question"])
        chains = partial(_chains, folder, row["id"], offset)
        yield RecordedProblem(_place(folder, row), prompt, chains, error=row.get("error"))


def dataset_rows(folder: RunFolder) -> Iterator[tuple[str, Row]]:
    for row in folder.rows():
        cells = {name: row[name] for name in ("id", "question", "messages", "num_options", "columns") if row.get(name)}
        yield _place(folder, row), cells | {"answer": row.get("gold")}


def require_same_rule(folder: RunFolder, strategy: Mapping[str, Any], k: int, seed: int) -> None:
    """Refuse to choose in another way among chains that were pruned. A search's own leaves are a selection anyway."""
    config = folder.manifest["config"]
    then, now = _rule(config["strategy"]), _rule(strategy)
    is_same = all(then[key] == now[key] for key in then.keys() & now.keys()) and (k, seed) == (config["k"], 0)
    if not is_same and "FORK" not in folder.manifest["needs"]["generator"]:
        raise ConfigError(
            f"{folder.path} stopped some chains early, so the rest are a biased sample; replay it with its own "
            f"strategy ({then['_target_']}), k={config['k']} and seed=0, or record whole chains with prune=false"
        )


def _rule(strategy: Mapping[str, Any]) -> dict[str, Any]:
    return {**strategy, "_target_": strategy["_target_"].rpartition(".")[2]}


def _place(folder: RunFolder, row: Row) -> str:
    return f"{folder.path}, problem {row['id']}"


def _chains(folder: RunFolder, id: str, offset: int) -> list[RecordedChain]:
    """A fork holds its parent's tokens too. It takes its place after the root that it descends from."""
    try:
        [row] = folder.rows([offset])
        is_there = row["id"] == id
    except (ValueError, LookupError, TypeError):
        is_there = False
    if not is_there:
        raise ConfigError(f"{folder.path / RESULTS} changed while it was in use")
    try:
        chains = list(map(_chain, row["candidates"], folder.tokens(row)))
        roots: list[int] = []
        for index, candidate in enumerate(row["candidates"]):
            roots.append(index if candidate.get("parent") is None else roots[candidate["parent"]])
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{_place(folder, row)}: its candidates are damaged") from error
    return [chains[index] for index in sorted(range(len(chains)), key=roots.__getitem__)]


def _chain(candidate: Row, tokens: Tokens) -> RecordedChain:
    count = len(tokens.logprobs) or candidate["tokens"]  # an evaluator that stood in has another tokenizer
    chunk = Chunk(
        candidate["text"],
        tokens.logprobs,
        candidate["finish_reason"],
        count,
        tokens.pieces if len(tokens.pieces) == count else (),
        tokens.confidences,
        tokens.certainties,
        candidate.get("censored", 0),
        [ToolCall(call["name"], call["arguments"], call["id"]) for call in candidate.get("tool_calls", ())],
    )
    if count != candidate["tokens"]:
        chunk = replace(chunk, spend=Spend(generated_tokens=candidate["tokens"]))
    answer_logprob = candidate["scores"].get("answer_logprob")
    return RecordedChain(chunk, answer_logprob, candidate.get("step_scores", ()), candidate.get("error"))
