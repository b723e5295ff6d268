"""Finds a question's options among a row's cells."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from string import ascii_uppercase
from typing import Any

from . import names
from .choices import Choices
from .record import Record, as_structure, as_text, column_key, is_blank

_OPTION_COLUMN = re.compile(rf"({'|'.join(names.OPTION_STEMS)})_?\(?([a-z]|\d\d?)\)?")
_DISTRACTOR_COLUMN = re.compile(rf"(?:{'|'.join(names.DISTRACTORS)})_?\d*")
_LABEL = re.compile(r"\(?([A-Za-z]|\d\d?)[.):]?")
_LABEL_KEYS = ("label", "key", "letter", "id")
_TEXT_KEYS = ("text", "value", "content", "option", "choice", "answer")


def find_choices(record: Record, columns: Sequence[str]) -> Choices | None:
    """From the `columns` that the user named; else from one cell, or from a column each."""
    record.require_columns(columns, "options")
    if not columns and record.columns(("correct", *names.OPTION_KEYS)):  # a quiz's answers are its options
        columns = [name for name, value in record.columns(["answers"]) if isinstance(value, list)]
    if len(columns) < 2 and (cell := as_structure(record.value(*(columns or names.OPTIONS), role="options"))):
        choices = _in_cell(cell)
        if choices is None or (len(choices.texts) < 2 and not isinstance(record.value(*names.OPTIONS), list)):
            name = record.columns(columns or names.OPTIONS)[0][0]
            fix = f'write them as ["one", "two"], or set dataset.ignore=[{name}]'
            raise record.fault(f"cannot tell the options apart in the {name!r} cell; {fix}")
    else:
        series = columns if len(columns) > 1 else _option_columns(record.keys)
        texts = [record.text(name, role="options") or "" for name in series]
        choices = Choices(texts, is_from_zero=bool(series) and series[0].endswith("0"))
    return _checked(record, choices)


def with_distractors(record: Record, right: str, question: str, seed: int) -> Choices | None:
    """The right answer among the row's wrong ones, in an order that depends only on `seed` and the question."""
    texts, columns = [right], sorted(filter(_DISTRACTOR_COLUMN.fullmatch, record.keys))
    if len(columns) == 1 and not columns[0].endswith("s"):  # one wrong answer is a model's, not an option
        return None
    for name, value in record.take(columns, "options"):
        items = as_structure(value) if column_key(name).endswith("s") else value
        texts += map(as_text, items) if isinstance(items, list) else [record.text_of(name, value)]
    order = sorted(
        range(len(texts)), key=lambda at: blake2b(f"{seed} {at} {question}".encode(errors="replace")).digest()
    )
    return _checked(record, Choices([texts[at] for at in order], right=order.index(0))) if texts[1:] else None


def _checked(record: Record, choices: Choices) -> Choices | None:
    """Without the blanks that pad a row with fewer options."""
    count = max((at for at, text in enumerate(choices.texts, 1) if text), default=0)
    if count > len(ascii_uppercase):
        raise record.fault(f"{count} options are more than there are letters")
    if "" in choices.texts[:count]:
        raise record.fault(f"option {ascii_uppercase[choices.texts.index('')]} is empty")
    return replace(choices, texts=choices.texts[:count], labels=choices.labels[:count]) if count else None


def _in_cell(cell: Any) -> Choices | None:
    if isinstance(cell, str):
        return _in_text(cell.strip())
    if isinstance(cell, dict):
        return _in_object(cell)
    if not isinstance(cell, list):
        return None
    if all(isinstance(item, dict) and item.keys() & _TEXT_KEYS for item in cell):
        texts, labels = ([_first(item, keys) for item in cell] for keys in (_TEXT_KEYS, _LABEL_KEYS))
        return _labelled(texts, labels) or Choices(_texts(texts))
    return Choices(_texts(cell))


def _in_object(cell: dict[str, Any]) -> Choices | None:
    """{"text": [...], "label": [...]}, {"A": "frog"} or {"frog": 0, "whale": 1}."""
    texts, labels = _first(cell, ("choices", *_TEXT_KEYS)), _first(cell, ("labels", *_LABEL_KEYS))
    if not isinstance(texts, list):
        keys, values = sorted(cell, key=lambda key: (len(str(key)), str(key))), list(cell.values())
        return _labelled(map(cell.get, keys), keys) or (_marked(list(cell), values) if _is_marks(values) else None)
    if not isinstance(labels, list) or len(labels) != len(texts):
        return Choices(_texts(texts))
    return _marked(texts, labels) if "labels" in cell and _is_marks(labels) else _labelled(texts, labels)


def _in_text(text: str) -> Choices | None:
    """`a) frog, b) whale`; or one to a line, or between bars or semicolons."""
    if text.startswith(("[", "{")):
        return None
    texts, rest = [], text
    for letter in ascii_uppercase:
        parts = re.split(rf"(?:\A|\s*[,;|]\s*|\s+)\(?{letter}(?: ?\)|[.:](?= ))\s*", rest, maxsplit=1, flags=re.I)
        if len(parts) == 1:
            break
        texts.append(parts[0])
        rest = parts[1]
    if len(texts) > 1 and not texts[0]:
        return Choices([*texts[1:], rest])
    separator = next((mark for mark in "\n|;" if mark in text), None)
    return Choices(_texts(text.split(separator))) if separator else None


def _labelled(texts: Iterable[Any], labels: Sequence[Any]) -> Choices | None:
    found = [match[1].upper() for label in labels if (match := _LABEL.fullmatch(as_text(label)))]
    return Choices(_texts(texts), found) if len(set(found)) == len(labels) else None


def _is_marks(marks: Sequence[Any]) -> bool:
    return {as_text(mark).removesuffix(".0") for mark in marks} == {"0", "1"}


def _marked(texts: Sequence[Any], marks: Sequence[Any]) -> Choices | None:
    right = [at for at, mark in enumerate(marks) if float(mark)]
    return Choices(_texts(texts), right=right[0]) if len(right) == 1 else None


@lru_cache(maxsize=64)
def _option_columns(keys: tuple[str, ...]) -> Sequence[str]:
    """The longest series such as A, B, C or choice0, choice1."""
    found = {(match[1], match[2]): key for key in keys if (match := _OPTION_COLUMN.fullmatch(key))}
    runs: list[list[str]] = [[]]
    for stem in dict.fromkeys(stem for stem, _ in found):
        for suffixes in (ascii_uppercase.lower(), map(str, range(27)), map(str, range(1, 28))):
            runs.append([])
            for suffix in suffixes:
                if (stem, suffix) not in found:
                    break
                runs[-1].append(found[stem, suffix])
    return longest if len(longest := max(runs, key=len)) > 1 else ()


def _first(item: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((item[key] for key in keys if key in item), None)


def _texts(items: Iterable[Any]) -> list[str]:
    return ["" if is_blank(item) else as_text(item) for item in items]
