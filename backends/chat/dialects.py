"""How a model writes a tool call. It is found by trial, since templates drop what they do not know without a word."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..cutting import shared_length
from ..types import ToolCall
from .response_templates import CALL_FIELDS, parse_calls
from .template import ChatTemplate, turn
from .tool_calls import CALL_OPEN, LIST_OPEN, split_calls, write_call, write_list

Tool = Mapping[str, Any]

_NAME, _KEY, _VALUE = "probe_name", "probe_key", "probe_value"
_CALL = ToolCall(_NAME, json.dumps({_KEY: _VALUE}))
_PARAMETERS = {"type": "object", "properties": {_KEY: {"type": "string", "description": ""}}}
_TOOLS = [{"type": "function", "function": {"name": _NAME, "description": "PURPOSE", "parameters": _PARAMETERS}}]


@dataclass(frozen=True)
class Dialect:
    sample: str  # one call, as the model writes it
    lists_tools: bool = True  # the template shows tools and their results; else they go into the prompt as plain text
    writes_calls: bool = True  # the template shows earlier calls; else `write` does
    call_field: Mapping[str, Any] | None = None  # of a response template, for calls that are not JSON

    def read(self, reply: str, tools: Sequence[Tool]) -> list[ToolCall]:
        calls, rest = parse_calls(reply, self.call_field, tools) if self.call_field else ([], reply)
        return calls + split_calls(rest, [tool["function"]["name"] for tool in tools])[1]

    def write(self, calls: Sequence[ToolCall]) -> str:
        return write_list(calls) if calls and LIST_OPEN in self.sample else "\n".join(map(write_call, calls))

    def opening(self, tools: Sequence[Tool]) -> str:
        """As much of a required call as is certain: with one tool, its name and the first argument that it requires."""
        start, _, rest = self.sample.partition(_NAME)
        if len(tools) != 1:
            return start
        function = tools[0]["function"]
        before_key, _, rest = rest.partition(_KEY)
        named = start + str(function["name"])
        match function.get("parameters"):
            case {"required": [str(first), *_], "properties": {**properties}} if first.isidentifier():
                before_value = rest.partition(_VALUE)[0]
                is_text = isinstance(schema := properties.get(first), Mapping) and schema.get("type") == "string"
                if is_text or before_value.endswith(' "'):
                    return named + before_key + first + (before_value if is_text else before_value[:-2])
        return named + (before_key.removesuffix('{"').rstrip() if before_key.endswith('{"') else "")


def dialect_of(template: ChatTemplate) -> Dialect:
    """The first of the model's possible dialects that reads its sample back. Failing all, JSON in tags."""
    fitting = (dialect for dialect in _candidates(template) if dialect.read(dialect.sample, _TOOLS) == [_CALL])
    return next(fitting, Dialect(write_call(_CALL), lists_tools=False, writes_calls=False))


def _candidates(template: ChatTemplate) -> Iterator[Dialect]:
    call = {"id": "123456789", "type": "function", "function": {"name": _NAME, "arguments": {_KEY: _VALUE}}}
    question, calling = turn("user", "QUESTION"), turn("assistant", "", tool_calls=[call])
    exchange = template.try_render([question, calling, turn("tool", "RESULT", tool_call_id=call["id"])], _TOOLS, True)
    if "PURPOSE" not in exchange or "RESULT" not in exchange:
        return
    if _VALUE in exchange:
        turns = (calling, turn("assistant", "PLAIN"))
        sample = _own_part(*(template.try_render([question, own], _TOOLS) for own in turns))
        shipped = (getattr(template.tokenizer, "response_template", None) or {}).get("fields", {}).get("tool_calls")
        yield from (Dialect(sample, call_field=field) for field in (None, *CALL_FIELDS, shipped))
    elif LIST_OPEN in exchange:  # the template names the form in its instructions, but writes no calls itself
        yield Dialect(write_list([_CALL]), writes_calls=False)
    elif CALL_OPEN in exchange:
        yield Dialect(write_call(_CALL), writes_calls=False)


def _own_part(text: str, other: str) -> str:
    """`text` without the start and the end that `other` shares."""
    text, other = (own.partition("QUESTION")[2] for own in (text, other))
    start, end = shared_length(text, other), shared_length(reversed(text), reversed(other))
    return text[start : len(text) - end].strip("\n")
