"""Tool calls written as JSON: in `<tool_call>` tags (Hermes, Qwen, SmolLM), and as Llama 3, Mistral and Granite do."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from ..types import ToolCall

CALL_OPEN, CALL_CLOSE = "<tool_call>", "</tool_call>"
LIST_OPEN = "<|tool_call|>"  # Granite
_MARKERS = (
    r"<[|｜]?(?:\w+:)?(?:tool[_▁]calls?|function_calls)(?:[_▁](?:start|begin|section_begin))?[|｜]?>",
    r"\[TOOL_CALLS\]",
    r"<\|python_tag\|>",
    r"(?:<\|start\|>assistant|^)(?: ?to=[\w.-]+<\|channel\|>|<\|channel\|>\w+ to=)",
)
CALL_MARKER = re.compile(rf"(?<!`)(?:{'|'.join(_MARKERS)})(?!`| [a-z]+[ .,])")
"""Where a call begins, in any dialect. A marker in backticks, or inside a sentence, is only spoken of."""
UNREADABLE = ToolCall("", "")
"""Stands for an attempt at a call, so that the attempt is taken neither for a call nor for an ordinary reply."""

_NAME_FIRST = re.compile(r"\s*([\w.-]+)(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?(?=\s*\{)")  # newer Mistral models
_BETWEEN = re.compile(r"[\s;,]*")
_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)


def split_calls(text: str, names: Collection[str]) -> tuple[str, list[ToolCall]]:
    """What a reply says before its calls, and the calls. JSON without a marker must name one of `names` to count."""
    bare = fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text
    values, end = _values(bare, 0)
    if any(call.name in names for call in _calls(values)):
        return "", _calls(values) if end == len(bare) else [UNREADABLE]
    if not (marker := CALL_MARKER.search(text, 0 if fenced else end)):
        return text, []
    said, calls = text[: marker.start()].rstrip(), []
    while marker:
        named = _NAME_FIRST.match(text, marker.end())
        values, end = _values(text, (named or marker).end())
        calls += _calls([{"name": named[1], "arguments": value} for value in values] if named else values)
        if not values or (text.startswith(("{", "["), end) and not CALL_MARKER.match(text, end)):
            calls.append(UNREADABLE)
        marker = CALL_MARKER.search(text, end)
    return said, calls


def write_call(call: ToolCall) -> str:
    return f"{CALL_OPEN}\n{_as_json(call)}\n{CALL_CLOSE}"


def write_list(calls: Sequence[ToolCall]) -> str:
    return f"{LIST_OPEN}[{', '.join(map(_as_json, calls))}]"


def _as_json(call: ToolCall) -> str:
    return f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments or "{}"}}}'


def _values(text: str, position: int) -> tuple[list[Any], int]:
    """The run of JSON values at `position`, and where it ends. A marker inside a JSON string is only text."""
    values: list[Any] = []
    while True:
        position = _BETWEEN.match(text, position).end()  # type: ignore[union-attr]
        try:
            value, position = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError):
            return values, position
        values += value if isinstance(value, list) else [value]


def _calls(values: list[Any]) -> list[ToolCall]:
    return [call_from(value) if isinstance(value, dict) else UNREADABLE for value in values]


def call_from(value: dict[str, Any]) -> ToolCall:
    name, arguments = value.get("name"), value.get("arguments", value.get("parameters", {}))
    is_misplaced = "arguments" not in value and value.keys() - {"name", "parameters", "id", "type"}
    if not isinstance(name, str) or is_misplaced:
        return UNREADABLE
    return ToolCall(name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False))
