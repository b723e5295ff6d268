"""A tool call as the answer. Calls with equal names and equal JSON arguments are equivalent, in any order."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

from ..backends import ToolCall, offered_tools
from .json_answer import JsonAnswer
from .kind import Answer, AnswerKind
from .sent_schema import sent_schema

_START = '[{"name": '
_JSON = JsonAnswer()
_CHECKED_AT_ONCE = 16  # a schema takes milliseconds to compile, so those of further tools wait until they are called


class ToolCallAnswer:
    """A reply that calls nothing is read as `otherwise`, unless a call is required."""

    def __init__(
        self, tools: Sequence[Mapping[str, Any]], choice: str | Mapping[str, Any] | None, otherwise: AnswerKind
    ) -> None:
        offered, self.required = offered_tools(tools, choice)
        self.otherwise = otherwise
        self._functions = {tool["function"]["name"]: tool["function"] for tool in offered}
        self._compiled: dict[str, JsonAnswer] = {}
        for name in islice(self._functions, _CHECKED_AT_ONCE):
            self._arguments_of(name)

    @property
    def names(self) -> Collection[str]:
        return self._functions.keys()

    @property
    def instruction(self) -> str:
        instruction = "" if self.required else self.otherwise.instruction
        return f"If you call no tool: {instruction}" if instruction and self._functions else instruction

    def extract(self, text: str) -> Answer | None:
        return None if self.required else self.otherwise.extract(text)

    def read(self, calls: Sequence[ToolCall]) -> Answer | None:
        """None unless every call names an offered tool, with arguments that its schema accepts."""
        written = []
        for call in calls:
            kind, text = self._arguments_of(call.name), call.arguments.strip() or "{}"
            arguments = kind and kind.extract(text)
            if not arguments or arguments.span != text or not text.startswith("{"):
                return None
            written.append(f'{{"name": {json.dumps(call.name)}, "arguments": {arguments.value}}}')
        return Answer(f"[{', '.join(written)}]", "\n".join(written))

    def matches(self, gold: str, answer: str) -> bool:
        first, second = _each_call(gold), _each_call(answer)
        if not (first and second):
            return not (first or second) and self.otherwise.matches(gold, answer)
        return all(_count(call, first) == _count(call, second) for call in first + second)

    def _arguments_of(self, name: str) -> JsonAnswer | None:
        if name in self._functions and name not in self._compiled:
            schema = self._functions[name].get("parameters") or {}
            self._compiled[name] = sent_schema(schema, f"the parameters of the tool {name}")
        return self._compiled.get(name)


def _each_call(value: str) -> list[str]:
    """The text of each call in a value that `read` made; nothing for any other answer."""
    calls, start = [], 1
    try:
        while value.startswith(_START) and start < len(value):
            call, end = json.JSONDecoder().raw_decode(value, start)
            if not isinstance(call, dict) or list(call) != ["name", "arguments"]:
                return []
            calls.append(value[start:end])
            start = end + len(", ")
    except ValueError:
        return []
    return calls


def _count(call: str, calls: list[str]) -> int:
    return sum(_JSON.matches(call, other) for other in calls)
