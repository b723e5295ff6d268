"""Rows that come with recorded chains, and the problems of an earlier run exactly as it asked and graded them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from ..answers import AnswerKind, ChoiceAnswer, JsonAnswer, LabelAnswer, MathAnswer, TextAnswer
from ..backends import InputError, one_line
from ..backends.replay import CHAIN_COLUMNS
from .conversation import first_conversation
from .example import Example
from .record import Record

_KINDS: dict[str, Any] = {k.__name__: k for k in (ChoiceAnswer, JsonAnswer, LabelAnswer, MathAnswer, TextAnswer)}


def chain_columns(record: Record) -> list[str]:
    """The columns that hold a list of chains or a value for each, or else the row's one chain."""
    counts = {len(value) for _, value in record.columns(CHAIN_COLUMNS) if isinstance(value, list)}
    listed = [name for name, value in record.cells if isinstance(value, list) and len(value) in counts]
    return listed or [name for name, _ in record.columns(["text"]) if record.columns(["finish_reason"])]


def is_exported(record: Record) -> bool:
    """Whether `orchestrator export` wrote the row. Its `answer` is then its chain's, and no gold."""
    return len(record.columns(("chain", "text", "finish_reason"))) == 3


def is_one_chain(record: Record) -> bool:
    """Whether the file has a row for each chain, so that a problem takes several."""
    cells = record.columns(("completion", "response", "generation", "finish_reason"))
    return any(isinstance(value, str) for _, value in cells)


def recorded_example(record: Record, id: str, gold: str) -> Example:
    """With its question to the letter, since replay and the store find chains by it."""
    conversation = first_conversation(record, ["messages"])
    record.required("question")
    num_options = int(record.value("num_options", role="options") or 0)
    turns = conversation.turns if conversation else ()
    return Example(id, str(record.value("question")), record.text(gold, role="answer"), num_options, turns)


def recorded_kind(node: Mapping[str, Any] | None) -> AnswerKind | None:
    """The run's kind of answer, if it is one of ours. A folder is only data: nothing that it names is imported."""
    if not node or not (kind := _KINDS.get(str(node.get("_target_")).rpartition(".")[2])):
        return None
    try:
        built: AnswerKind = kind(**{field.name: node[field.name] for field in fields(kind) if field.name in node})
    except ValueError as error:
        raise InputError(f"the run's answer settings are damaged: {one_line(error)}") from error
    return built
