"""The cells that no part of a problem was taken from: metadata, or a part of the question that would be lost."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from ..backends import InputError
from . import names
from .conversation import Conversation, is_conversation
from .example import Example
from .record import Cell, Record, Unusable, as_structure, as_text, column_key, is_blank

_LONGEST_SHORT_CELL = 80  # characters
_MOST_WORDS = 4  # of a category's name
_UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TOKEN = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W_]+")
_CONTENT = re.compile(r" \S+[.?!:]\Z|[。？]|\d, -?\d|\w ?[+*=^<>] ?[\w(]|\d [-/x×÷] \d|\$.+\$|\\[a-z]+\{|\n")


def short_cells(record: Record) -> dict[str, str]:
    """Those by which results can be grouped, such as a subject or a level."""
    cells = ((name, value) for name, value in record.cells if name not in record.used and not is_blank(value))
    texts = (
        (name.removeprefix("columns."), _plain(value))
        for name, value in cells
        if not isinstance(value, list | dict | bytes | Unusable)
    )
    return {name: text for name, text in texts if len(text) <= _LONGEST_SHORT_CELL and not _UNPRINTABLE.search(text)}


def pictures(record: Record) -> list[str]:
    """The columns that hold one."""
    return [name for name, value in _left(record, names.PICTURES) if value and value not in ("NONE", "None", "none")]


def check_unused(record: Record, example: Example, chains: Sequence[str]) -> None:
    """Refuse a row that has more to say than the model would be told."""
    cells = list(_left(record))
    lost = [name for name, value in cells if name not in chains and _may_be_asked(name, value, example.question)]
    if lost := lost or (_lost_options(cells) if _lacks_options(example) else []):
        raise unused_fault(record, lost)


class Twins:
    """Finds rows that ask the same and have other golds: a cell in which they differ is part of the question."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, dict[str, str]]] = {}

    def check(self, record: Record, example: Example) -> None:
        cells = {name: _plain(value) for name, value in _left(record) if _subject(name) != "metadata"}
        if cells and example.gold:
            gold, others = self._first.setdefault(example.question, (example.gold, cells))
            if gold != example.gold and (lost := [name for name in cells if cells[name] != others.get(name)]):
                raise unused_fault(record, lost)


def unused_fault(record: Record, lost: list[str]) -> InputError:
    listed, named = ",".join(lost), " and ".join(map(repr, lost))
    return record.fault(
        f"{named} may be part of the question, and the model would not see it; add it with dataset.context=[{listed}], "
        f"dataset.options or dataset.template, or leave it out with dataset.ignore=[{listed}]"
    )


def _left(record: Record, among: tuple[str, ...] | None = None) -> Iterator[Cell]:
    cells = record.columns(among or filter(None, record.keys))
    return ((name, value) for name, value in cells if name not in record.used and not is_blank(value))


def _lacks_options(example: Example) -> bool:
    """Whether the gold is an option's letter, and the question shows none."""
    return bool(re.fullmatch(r"\(?[A-J]\)?", example.gold or "")) and not re.search(r"\b[Bb]\b", example.question)


def _lost_options(cells: Sequence[Cell]) -> list[str]:
    """A list of short texts, or several cells that are numbered or unexplained."""
    for name, value in cells:
        is_list = isinstance(value, list) and len(value) > 1 and _words(name)[-1] not in names.ABOUT_THE_ROW
        if is_list and all(isinstance(item, str) and len(item) <= _LONGEST_SHORT_CELL for item in value):
            return [name]
    several = [name for name, _ in cells if _subject(name) is None or re.search(r"(?:\d|[\W_][a-jA-J])\Z", name)]
    return several if len(several) > 1 else []


def _may_be_asked(name: str, value: Any, question: str) -> bool:
    if (subject := _subject(name)) == "metadata" or is_blank(value) or isinstance(value, bool | Unusable):
        return False
    if subject == "working":  # a word problem's solution, unless the question is only "Solve for x."
        return len(question.split()) < 10 and not re.search(r"\d", question)
    if is_conversation(value):
        return not _is_same_question(name, value, question)
    value = as_structure(value)
    if isinstance(value, dict) and not subject:
        is_lettered = len(value) > 1 and all(len(str(key)) == 1 for key in value)
        return is_lettered or any(_may_be_asked(str(key), item, question) for key, item in value.items())
    if isinstance(value, list) and not subject and (len(value) < 2 or isinstance(value[0], dict | bool | None)):
        return any(_may_be_asked(name, item, question) for item in value)
    words = _TOKEN.findall(text := _plain(value))
    if not words or f" {' '.join(words)} ".casefold() in f" {' '.join(_TOKEN.findall(question))} ".casefold():
        return False
    is_long = len(text.split() if text.isascii() else words) > _MOST_WORDS
    return bool(subject or isinstance(value, list) or is_long or _CONTENT.search(text))


def _is_same_question(name: str, value: Any, question: str) -> bool:
    """Whether a conversation only restates the question, as a training set's often does."""
    try:
        conversation = Conversation.read(Record("", ()), name, value)
    except InputError:
        return False
    return len(conversation.turns) == 1 and (conversation.question in question or question in conversation.question)


@lru_cache(maxsize=1024)
def _subject(name: str) -> str | None:
    """What a column holds, going by its name: `question_type` is metadata, and `source_text` is not."""
    words = _words(name)
    if column_key(name) in (*names.SYSTEM_PROMPTS, *names.PICTURES):  # each has a rule of its own
        return "metadata"
    if words[-1] in names.ALWAYS_THE_QUESTION or words in (["reference", "text"], ["original", "text"]):
        return "question"
    if words[-1] in names.ABOUT_THE_ROW or names.ABOUT_THE_ANSWER.intersection(words):
        return "metadata"
    if words[-1] in ("equation", "equations", "formula"):
        return "working"
    return "question" if words[-1] in names.ABOUT_THE_QUESTION else None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(name)] or [""]


def _plain(value: Any) -> str:
    return as_text(value) if isinstance(value, str | bool | list | dict) else str(value)
