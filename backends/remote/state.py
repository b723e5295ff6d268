"""Gathers a reply's tool calls, and the state that its provider wants back in the next turn."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..types import Message, Request, ToolCall
from .text import well_formed

REASONING_ITEMS = "reasoning_items"  # the Responses API's
_BLOCKS = {"reasoning_details", "thinking_blocks", REASONING_ITEMS}  # lists, which a stream sends in fragments
_BLOCK_TEXTS = ("text", "summary", "thinking")
_SEALS = ("signature", "data", "encrypted_content")  # a block that has one is whole
_GEMINI, _LITELLM = "extra_content", "provider_specific_fields"
_WANTED = re.compile(r"missing|must be passed|is required", re.IGNORECASE)
FIELDS = frozenset({"tool_calls", _GEMINI, _LITELLM, *_BLOCKS})


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    state: dict[str, Any] = field(default_factory=dict)


class Gathered:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[object, _Call] = {}
        self._state: dict[str, Any] = {}

    @property
    def calls(self) -> list[ToolCall]:
        fields = well_formed([[call.name, call.arguments or "{}", call.id] for call in self._calls])
        states = [well_formed(call.state) or None for call in self._calls]
        return [
            ToolCall(name, arguments, id, state) for (name, arguments, id), state in zip(fields, states, strict=True)
        ]

    @property
    def state(self) -> dict[str, Any] | None:
        return well_formed(self._state) if self._state else None

    def note(self, delta: Mapping[str, Any]) -> str:
        """Takes the `FIELDS` of one delta. Returns what it adds to tool calls, as text."""
        own = delta.get(_LITELLM) or {}
        for name in _BLOCKS:
            for fragment in delta.get(name) or own.get(name) or ():
                _add_fragment(self._state.setdefault(name, []), fragment)
        if delta.get(_GEMINI):
            self._state[_GEMINI] = delta[_GEMINI]
        if signatures := own.get("thought_signatures"):
            self._state.setdefault(_LITELLM, {"thought_signatures": []})["thought_signatures"] += signatures
        return "".join(map(self._note_call, delta.get("tool_calls") or ()))

    def note_thinking(self, name: str, text: str) -> None:
        self._state[name] = self._state.get(name, "") + text

    def _note_call(self, part: Mapping[str, Any]) -> str:
        """Gemini gives every call one index, or none, so a name under another id begins a call too."""
        function, index = part.get("function") or {}, part.get("index")
        name, arguments, id = function.get("name") or "", function.get("arguments") or "", part.get("id") or ""
        call = self._by_index.get(index)
        if not call or (name and call.name and (id != call.id if id else index is None)):
            self._calls.append(call := _Call())
            self._by_index[index] = call
        added = arguments if isinstance(arguments, str) else json.dumps(arguments)
        is_new = not call.name
        call.id, call.name, call.arguments = call.id or id, call.name or name, call.arguments + added
        call.state |= {key: part[key] for key in (_GEMINI, _LITELLM) if part.get(key)}
        return name * is_new + added


def keep_state(request: Request, keeps: Callable[[str], bool]) -> Request:
    """`request`, with only those fields of provider state that `keeps` accepts."""

    def kept(state: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        return state and {name: value for name, value in state.items() if keeps(name)}

    def pruned(message: Message) -> Message:
        calls = tuple(replace(call, provider_state=kept(call.provider_state)) for call in message.tool_calls)
        return replace(message, tool_calls=calls, provider_state=kept(message.provider_state))

    has_state = any(message.provider_state or message.tool_calls for message in request.messages)
    return replace(request, messages=tuple(map(pruned, request.messages))) if has_state else request


def without_state(request: Request, refusal: str) -> Request:
    """`request`, without the provider state that a server's `refusal` names, unless it asks for more of it."""
    return (
        request
        if _WANTED.search(refusal)
        else keep_state(request, lambda name: not re.search(rf"\b{re.escape(name)}\b", refusal))
    )


def _add_fragment(blocks: list[dict[str, Any]], fragment: Mapping[str, Any]) -> None:
    last = blocks[-1] if blocks else {}
    is_same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
    if not is_same or last.get("type") == "reasoning" or not last or any(map(last.get, _SEALS)):
        blocks.append(dict(fragment))
        return
    is_repeated = any(map(fragment.get, _SEALS))  # LiteLLM sends the whole text again with its signature
    for name, value in fragment.items():
        if value and name in _BLOCK_TEXTS and not (is_repeated and value == last.get(name)):
            last[name] = (last.get(name) or "") + value
        elif value:
            last[name] = value
