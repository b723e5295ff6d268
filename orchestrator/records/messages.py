"""Reads a message in OpenAI's chat format. Content that cannot be passed on is refused, never dropped."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from ..backends import InputError, Message, ToolCall

_ROLES = ("system", "developer", "user", "assistant", "tool")
# What providers add to a reply or a call and want back. Clients' own additions, such as `parsed`, must not reach them.
_PROVIDER_STATE = (
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "reasoning_items",
    "thinking_blocks",
    "extra_content",
    "provider_specific_fields",
)


def read_message(message: object) -> Message:
    if isinstance(message, Message):
        return message
    if isinstance(message, BaseModel):  # a client library's reply, appended as it came
        message = message.model_dump()
    if not isinstance(message, Mapping) or message.get("role") not in _ROLES:
        raise InputError(
            f"each chat message needs a role, one of {', '.join(_ROLES)}; for many questions use solve_many"
        )
    role = "system" if message["role"] == "developer" else message["role"]
    text, images = _read_content(message.get("content") or message.get("refusal") or "")
    calls = message.get("tool_calls") or []
    return Message(
        role,
        text,
        tuple(map(_read_call, calls if isinstance(calls, list | tuple) else [calls])),
        message.get("tool_call_id"),
        message.get("name"),
        images,
        provider_state(message) if role == "assistant" else None,
    )


def provider_state(fields: Mapping[str, Any]) -> dict[str, Any] | None:
    return {name: fields[name] for name in _PROVIDER_STATE if fields.get(name)} or None


def _read_content(content: object) -> tuple[str, tuple[Mapping[str, Any], ...]]:
    texts: list[str] = []
    images: list[Mapping[str, Any]] = []
    for part in content if isinstance(content, list | tuple) else [content]:
        match part:
            case str(text) | {"text": str(text)} | {"refusal": str(text)}:
                texts.append(text)
            case {"image_url": {"url": str()} as image}:
                images.append(image)
            case {"image_url": str(url)}:
                images.append({"url": url})
            case {"type": str(kind)}:
                raise InputError(f"a message's content must be text or an image with a url, not this {kind[:40]} part")
            case _:
                raise InputError("a message's content must be text, or a list of text and image_url parts")
    return "\n".join(texts), tuple(images)


def _read_call(call: object) -> ToolCall:
    match call:
        case {"function": {"name": str(name), "arguments": str() | dict() as arguments}, **rest}:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, default=str)
            return ToolCall(name, text, str(rest.get("id") or ""), provider_state(rest))  # type: ignore[arg-type]
    raise InputError('each tool call is {"id": ..., "function": {"name": ..., "arguments": ...}}')
