"""Tool use for local models. A chat template that would drop tools or calls gets them as plain text instead."""

import json
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from enum import Enum, auto
from itertools import groupby, takewhile
from operator import eq
from typing import Any
from weakref import WeakKeyDictionary

from ..cutting import last_chunk
from ..errors import InputError
from ..thinking import split_thinking
from ..types import Chunk, Message, Request, ToolCall
from .format import ChatFormat
from .tool_calls import CALL_CLOSE, CALL_OPEN, UNREADABLE, split_calls, write_call

Tool = Mapping[str, Any]

_DESCRIPTION = (
    "You can call these functions:\n<tools>\n{tools}\n</tools>\n\n"
    "To call one, reply in exactly this form:\n"
    f'{CALL_OPEN}\n{{"name": "function_name", "arguments": {{"parameter": "value"}}}}\n{CALL_CLOSE}\n'
    "When you need no function, or have its result, reply in plain words."
)
_USE_RESULTS = "Now tell me the answer in plain words, unless you still need another call."
_MUST_CALL = "You must reply with a function call."
_OPENING = f'{CALL_OPEN}\n{{"name": "'


class Dialect(Enum):
    """How a chat template writes a tool call."""

    TAGS = auto()  # JSON in <tool_call> tags
    OTHER = auto()  # Llama 3's or Mistral's way
    NONE = auto()  # not at all, or in no way that `split_calls` reads


_dialects: WeakKeyDictionary[ChatFormat, Dialect] = WeakKeyDictionary()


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
    names, opening = [tool["function"]["name"] for tool in tools], ""
    if request.tools or any(message.tool_calls or message.role == "tool" for message in request.messages):
        request, opening = _prepare(chat, request, tools, required)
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
                if dialect_of(chat) is Dialect.NONE and (end := _overrun(text, names)):
                    chunk = last_chunk(chunk, end - seen)
                    text = text[:seen] + chunk.text
                if chunk.finish_reason == "stop":
                    chunk.tool_calls = split_calls(split_thinking(text)[1], names)[1]
            yield chunk
            if chunk.finish_reason:
                return


def dialect_of(chat: ChatFormat) -> Dialect:
    """Found by rendering an exchange, since templates drop what they do not know without a word."""
    if chat not in _dialects:
        call = ToolCall("probe", '{"x": 1}', "123456789")
        turns = (Message("user", "QUESTION"), Message("assistant", "", (call,)), Message("tool", "RESULT", (), call.id))
        function = {"name": "probe", "description": "PURPOSE", "parameters": {"type": "object", "properties": {}}}
        try:
            ids, _ = chat.prompt(Request(turns, tools=({"type": "function", "function": function},)))
        except (InputError, TypeError):
            ids = []
        text = chat.tokenizer.decode(ids)
        written = text.partition("QUESTION")[2] if "PURPOSE" in text and "RESULT" in text else ""
        if re.search(rf'{CALL_OPEN}\s*{{"name": "probe"', written):
            _dialects[chat] = Dialect.TAGS
        elif re.search(r'\[TOOL_CALLS\]|{"name": "probe", "parameters"', written):
            _dialects[chat] = Dialect.OTHER
        else:
            _dialects[chat] = Dialect.NONE
    return _dialects[chat]


def _overrun(text: str, names: Sequence[str]) -> int | None:
    """Where text that is no further call follows a whole call. A model not trained on tools invents results there."""
    for close in re.finditer(rf"{CALL_CLOSE}\s*", text):
        following = text[close.end() : close.end() + len(CALL_OPEN)]
        if not CALL_OPEN.startswith(following):
            calls = split_calls(split_thinking(text[: close.end()])[1], names)[1]
            if calls and UNREADABLE not in calls:
                return close.end() + 1 + sum(takewhile(bool, map(eq, following, CALL_OPEN)))
    return None


def _opening(tools: Sequence[Tool]) -> str:
    """As much of a required call as is certain: with one tool, its name and the first argument that it requires."""
    if len(tools) > 1:
        return _OPENING
    function = tools[0]["function"]
    opening = f'{_OPENING}{function["name"]}", "arguments":'
    match function.get("parameters"):
        case {"required": [str(first), *_], "properties": {**properties}}:
            is_text = isinstance(schema := properties.get(first), Mapping) and schema.get("type") == "string"
            return f"{opening} {{{json.dumps(first, ensure_ascii=False)}:" + ' "' * is_text
    return opening


def _prepare(chat: ChatFormat, request: Request, tools: list[Tool], required: bool) -> tuple[Request, str]:
    """The request to run, and the start of a call where one is required and the model's way to begin it is known."""
    dialect, messages, opening = dialect_of(chat), request.messages, ""
    if dialect is Dialect.NONE:
        listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
        messages = _instruct(_as_text(messages), _DESCRIPTION.replace("{tools}", listing) if tools else "")
    if required and dialect is Dialect.OTHER:
        messages = _instruct(messages, _MUST_CALL)
    elif required:
        opening = _opening(tools)
    native = [] if dialect is Dialect.NONE else json.loads(chat.literal(json.dumps(tools, ensure_ascii=False)))
    return replace(request, messages=messages, tools=tuple(native), prefix=request.prefix + opening), opening


def _instruct(messages: tuple[Message, ...], instruction: str) -> tuple[Message, ...]:
    if not instruction:
        return messages
    if messages[0].role == "system":
        return (replace(messages[0], content=f"{messages[0].content}\n\n{instruction}"), *messages[1:])
    return (Message("system", instruction), *messages)


def _as_text(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Calls become the assistant's text, and each run of results one turn of the user's."""
    turns: list[Message] = []
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    for is_result, run in groupby(messages, lambda message: message.role == "tool"):
        if is_result:  # in words: small models copy tags around a result instead of using it
            results = [f"{names.get(m.tool_call_id or '', 'The function')} returned:\n{m.content}" for m in run]
            turns.append(Message("user", "\n\n".join([*results, _USE_RESULTS])))
        else:
            turns += [
                Message(m.role, "\n".join(filter(None, [m.content, *map(write_call, m.tool_calls)]))) for m in run
            ]
    return tuple(turns)
