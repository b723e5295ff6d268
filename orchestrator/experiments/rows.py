"""The lines of `results.jsonl`: strict JSON of one shape, which Arrow and other languages read too."""

import json
import math
from contextlib import suppress
from typing import Any

from ..datasets import Example
from .folder import Row

_EVENT_FIELDS = ("kind", "index", "detail", "seconds")


def to_line(row: Row) -> bytes:
    with suppress(ValueError):
        if "\\ud" not in (line := json.dumps(row, allow_nan=False)):
            return line.encode() + b"\n"
    joined = json.loads(json.dumps(row))  # the halves of a surrogate pair may have come in two chunks
    return json.dumps(_strict(joined)).encode() + b"\n"


def dataset_fields(example: Example) -> Row:
    """What a row says of its problem, so that the folder needs no dataset."""
    optional = {"messages": [message.to_dict() for message in example.messages], "num_options": example.num_options}
    filled = {name: value for name, value in optional.items() if value}
    return {"question": example.question, "columns": dict(example.columns), **filled}


def is_outdated(row: Row) -> bool:
    """Written by the first release, whose trace is made of lists."""
    return "columns" not in row


def updated(row: Row, example: Example) -> Row:
    trace = [dict(zip(_EVENT_FIELDS, e, strict=True)) if isinstance(e, list) else e for e in row["trace"]]
    return row | {"trace": trace} | dataset_fields(example)


def _strict(value: Any) -> Any:
    """A number that is not finite becomes None, and a lone surrogate its escape."""
    if isinstance(value, dict):
        return {_strict(name): _strict(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
