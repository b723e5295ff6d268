"""Reads tool calls that are not plain JSON, by transformers' response parsing.

A tokenizer may ship a response template. Most do not, so the `tool_calls` fields of common families are here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ..types import ToolCall
from .tool_calls import UNREADABLE, call_from

_NAME = r"(?P<name>[\w.-]+)"
_NAMED = {"repeats": True, "transform": {"function": {"name": "{name}", "arguments": "{content}"}}}
CALL_FIELDS = (
    {  # Qwen3.5, Qwen3-Coder, Nemotron 3. A value keeps its own white space.
        "open_pattern": rf"<tool_call>\s*<function={_NAME}>(?=.*?</function>)",
        "close_pattern": r"</function>\s*(?:</tool_call>|\Z)",
        "content": "xml-inline",
        "content_args": {
            "tag_pattern": r"<parameter=(?P<key>[^>\n]+)>\n?(?P<value>.*?)\n?</parameter>(?=\s*(?:<parameter=|\Z))"
        },
        **_NAMED,
    },
    {  # GLM
        "open_pattern": rf"<tool_call>\s*{_NAME}\s*(?=</tool_call>|<arg_key>.*?</arg_value>\s*</tool_call>)",
        "close_pattern": r"(?<=(?:</arg_value>|<tool_call>\s*[\w.-]+)\s*)</tool_call>",
        "content": "xml-inline",
        "content_args": {"tag_pattern": r"<arg_key>(?P<key>[^<]+)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>"},
        **_NAMED,
    },
    {  # gpt-oss, which names the recipient before or after the channel
        "open_pattern": rf"(?:<\|start\|>assistant|^)(?:<\|channel\|>\w+)? ?to=(?:functions\.)?{_NAME}.*?<\|message\|>",
        "close_pattern": r"<\|(?:call|end)\b(?:\|>)?",
        **_NAMED,
    },
    {  # LFM2
        "open": "<|tool_call_start|>",
        "close": "<|tool_call_end|>",
        "content": "python-call-list",
        "transform_each": True,
        "transform": {"function": {"name": "{name}", "arguments": "{arguments}"}},
    },
)


def parse_calls(reply: str, field: Mapping[str, Any], tools: Sequence[Mapping[str, Any]]) -> tuple[list[ToolCall], str]:
    """The calls in `reply`, and the rest of it. An argument written as bare text gets the type that its tool asks."""
    from transformers.utils.chat_parsing import parse_response

    template = {"start_anchor": "unused", "fields": {"tool_calls": field, "rest": {"repeats": True, "join": ""}}}
    try:
        message = parse_response(reply, template, prefix="", tools=list(map(_with_plain_types, tools)))
        found = message.get("tool_calls", [])
        calls = [call for item in _listed(found) for call in _listed(item)]
        return [call_from(call.get("function", call)) for call in calls], message.get("rest", "")
    except (ValueError, KeyError, AttributeError, RecursionError):
        return [UNREADABLE], ""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_plain_types(tool: Mapping[str, Any]) -> dict[str, Any]:
    """The parser reads only a parameter's `type`, so that is spelled out, through references and alternatives."""
    match tool["function"]:
        case {"name": name, "parameters": {"properties": {**properties}} as root}:
            typed = {key: {"type": _types(schema, root)} for key, schema in properties.items()}
            return {"name": name, "parameters": {"properties": typed}}
    return {}


def _types(schema: Any, root: Any, depth: int = 4) -> list[str]:
    """The JSON types that `schema` allows; every one where it does not say."""
    match schema:
        case {"type": declared}:
            return _listed(declared)
        case {"$ref": str(pointer)} if depth:
            target = root
            for key in pointer.split("/")[1:]:
                target = target.get(key, {})
            return _types(target, root, depth - 1)
        case {"anyOf": [*parts]} | {"oneOf": [*parts]} | {"allOf": [*parts]} if depth:
            return [name for part in parts for name in _types(part, root, depth - 1)]
        case {"enum": [str(), *_]} | {"const": str()}:
            return ["string"]
    return ["object", "array", "number", "boolean", "null"]
