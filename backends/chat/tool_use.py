"""Tool use for local models. A chat template that would drop tools or calls gets them as plain text instead."""

import json
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import groupby
from typing import Any

from ..cutting import last_chunk, shared_length
from ..errors import InputError
from ..thinking import split_thinking
from ..types import Chunk, Message, Request
from .dialects import Dialect, Tool
from .format import ChatFormat
from .tool_calls import CALL_CLOSE, CALL_OPEN, UNREADABLE

_DESCRIPTION = (
    "You can call these functions:\n<tools>\n{tools}\n</tools>\n\n"
    "To call one, reply in exactly this form:\n"
    f'{CALL_OPEN}\n{{"name": "function_name", "arguments": {{"parameter": "value"}}}}\n{CALL_CLOSE}\n'
    "When you need no function, or have its result, reply in plain words."
)
_USE_RESULTS = "Now tell me the answer in plain words, unless you still need another call."


def offered_tools(tools: Sequence[Tool], choice: str | Mapping[str, Any] | None) -> tuple[list[Tool], bool]:
    """The tools that `choice` leaves, and whether one must be called."""
    try:
        by_name = {tool["function"]["name"]: tool for tool in tools}
        named = choice["function"]["name"] if isinstance(choice, Mapping) else None
        offered = [by_name[named]] if named in by_name else []
    except (KeyError, TypeError) as error:
        raise InputError(
            'each tool, and a tool_choice object, is {"type": "function", "function": {"name": ...}}'
        ) from error
    if len(by_name) < len(tools):
        raise InputError("two tools have the same name")
    if choice in (None, "auto", "none"):
        return [] if choice == "none" else list(tools), False
    if not (offered := list(tools) if choice == "required" else offered):
        raise InputError("tool_choice must be auto, none, or else required or a function's name with that tool given")
    return offered, True


async def stream_with_tools(
    chat: ChatFormat, request: Request, stream: Callable[[Request], AsyncGenerator[Chunk, None]]
) -> AsyncGenerator[Chunk, None]:
    """`stream`, with the tools in its prompt and the calls on its last chunk. Their markup stays in the text."""
    tools, required = offered_tools(request.tools, request.tool_choice)
    opening = chat.dialect.opening(tools) if required else ""
    if request.tools or any(message.tool_calls or message.role == "tool" for message in request.messages):
        request = _prepare(chat.dialect, replace(request, prefix=request.prefix + opening), tools)
    kept = request.continuation.text if request.continuation else ""
    text, is_opened = kept, bool(kept)
    async with aclosing(stream(request)) as chunks:
        async for chunk in chunks:
            if chunk.restart:
                text, is_opened = kept, bool(kept)
            if opening and not is_opened and (chunk.text or chunk.pieces):
                chunk.text = opening + chunk.text
                chunk.pieces = [opening + chunk.pieces[0], *chunk.pieces[1:]] if chunk.pieces else ()
                is_opened = True
            if tools:
                seen, text = len(text), text + chunk.text
                if not chat.dialect.lists_tools and (end := _overrun(text, chat.dialect, tools)):
                    chunk = last_chunk(chunk, end - seen)
                    text = text[:seen] + chunk.text
                if chunk.finish_reason == "stop":
                    chunk.tool_calls = chat.dialect.read(split_thinking(text)[1], tools)
            yield chunk
            if chunk.finish_reason:
                return


def _overrun(text: str, dialect: Dialect, tools: Sequence[Tool]) -> int | None:
    """Where text that is no further call follows a whole call. A model not trained on tools invents results there."""
    for close in re.finditer(rf"{CALL_CLOSE}\s*", text):
        following = text[close.end() : close.end() + len(CALL_OPEN)]
        if not CALL_OPEN.startswith(following):
            calls = dialect.read(split_thinking(text[: close.end()])[1], tools)
            if calls and UNREADABLE not in calls:
                return close.end() + 1 + shared_length(following, CALL_OPEN)
    return None


def _prepare(dialect: Dialect, request: Request, tools: list[Tool]) -> Request:
    """The request with its tools, calls and results in the form that the template shows."""
    messages = request.messages
    if not dialect.lists_tools:
        messages = _results_as_text(messages)
    messages = _numbered(messages) if dialect.writes_calls else _calls_as_text(messages, dialect)
    if dialect.lists_tools:  # some templates fail on a function that lacks either field
        bare = {"name": "", "description": "", "parameters": {"type": "object", "properties": {}}}
        return replace(request, messages=messages, tools=tuple({**t, "function": bare | t["function"]} for t in tools))
    if tools:
        listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
        messages = _instruct(messages, _DESCRIPTION.replace("{tools}", listing))
    return replace(request, messages=messages, tools=())


def _instruct(messages: tuple[Message, ...], instruction: str) -> tuple[Message, ...]:
    if messages[0].role == "system":
        return (replace(messages[0], content=f"{messages[0].content}\n\n{instruction}"), *messages[1:])
    return (Message("system", instruction), *messages)


def _numbered(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Calls get ids of nine characters, since Mistral's templates take no others."""
    calls = (call for message in messages for call in message.tool_calls)
    ids: dict[str | None, str] = {call.id: f"call{number:05}" for number, call in enumerate(calls)}
    return tuple(
        replace(
            m, tool_calls=tuple(replace(c, id=ids[c.id]) for c in m.tool_calls), tool_call_id=ids.get(m.tool_call_id)
        )
        for m in messages
    )


def _calls_as_text(messages: Sequence[Message], dialect: Dialect) -> tuple[Message, ...]:
    return tuple(
        replace(m, content="\n".join(filter(None, [m.content, dialect.write(m.tool_calls)])), tool_calls=())
        for m in messages
    )


def _results_as_text(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Each run of results becomes one turn of the user's, in words: small models copy tags instead of using them."""
    turns: list[Message] = []
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    for is_result, run in groupby(messages, lambda message: message.role == "tool"):
        if is_result:
            results = [f"{names.get(m.tool_call_id or '', 'The function')} returned:\n{m.content}" for m in run]
            turns.append(Message("user", "\n\n".join([*results, _USE_RESULTS])))
        else:
            turns += run
    return tuple(turns)
