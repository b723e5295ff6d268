"""A question, checked and turned into the prompt and the seeds of its chains."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import takewhile
from typing import Any, TypeAlias

from ..backends import InputError, Message
from .messages import read_message

Messages: TypeAlias = str | Sequence[Message | Mapping[str, Any]]


@dataclass(frozen=True, init=False)
class Problem:
    """A question with the tools and the response format that go with it, all in OpenAI's chat format."""

    messages: tuple[Message, ...]
    tools: tuple[Mapping[str, Any], ...]
    tool_choice: str | Mapping[str, Any] | None
    response_format: Mapping[str, Any] | None
    parallel_tool_calls: bool  # false keeps only each chain's first call
    prefill: str  # the start of the reply, which every chain continues and none repeats

    def __init__(
        self,
        messages: Messages,
        tools: Sequence[Mapping[str, Any]] | None = (),
        tool_choice: str | Mapping[str, Any] | None = None,
        response_format: Mapping[str, Any] | None = None,
        parallel_tool_calls: bool = True,
        prefill: str = "",
    ) -> None:
        """A last message of the assistant's is the prefill."""
        turns = _read_turns(messages)
        if turns and turns[-1].role == "assistant" and not turns[-1].tool_calls and not prefill:
            prefill = turns.pop().content
        vars(self).update(
            messages=tuple(turns),
            tools=tuple(tools or ()),
            tool_choice=tool_choice,
            response_format=response_format,
            parallel_tool_calls=parallel_tool_calls,
            prefill=prefill,
        )
        self._check()

    @classmethod
    def of(cls, question: "Question") -> "Problem":
        return question if isinstance(question, Problem) else cls(question)

    @cached_property
    def text(self) -> str:
        """The question as received; a conversation reads as a transcript."""
        if len(self.messages) == 1:
            return self.messages[0].content
        return "\n\n".join(
            f"{message.role}: {message.content}" + "".join(f"{c.name}({c.arguments})" for c in message.tool_calls)
            for message in self.messages
        )

    def prompt(self, instruction: str) -> tuple[Message, ...]:
        """The instruction joins the last user message, since not every model takes a system one."""
        if not instruction:
            return self.messages
        last = max(at for at, message in enumerate(self.messages) if message.role == "user")
        asked = replace(self.messages[last], content=f"{self.messages[last].content}\n\n{instruction}")
        return (*self.messages[:last], asked, *self.messages[last + 1 :])

    def _check(self) -> None:
        if not any(message.role == "user" and (message.content.strip() or message.images) for message in self.messages):
            raise InputError("the question is empty")
        if self.messages[-1].role == "assistant":
            raise InputError("the last message is the assistant's, so its tool calls' results or a user's must follow")
        if not all(isinstance(tool, Mapping) for tool in self.tools):
            raise InputError('tools is a list of {"type": "function", "function": {"name": ..., "parameters": ...}}')
        _check_text("the question", [message.to_dict() for message in self.messages])
        for name in ("tools", "tool_choice", "response_format", "prefill"):
            _check_text(name, getattr(self, name))
        for call in (call for message in self.messages for call in message.tool_calls):
            with suppress(json.JSONDecodeError, RecursionError):  # a broken call may come back, to be repaired
                _check_text("an earlier tool call", json.loads(call.arguments))


Question: TypeAlias = Messages | Problem


def chain_seed(seed: int, prompt: Sequence[Message], index: int) -> int:
    """A chain's identity. Stored chains are found by it, so it must never change."""
    return derived_seed(seed, [message.to_dict() for message in prompt], index)


def derived_seed(*parts: object) -> int:
    identity = json.dumps(parts, sort_keys=True)
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest()) >> 1


def _read_turns(messages: Messages) -> list[Message]:
    """Chat templates take one system message and need a user's, so opening ones are joined, or stand in for that."""
    if isinstance(messages, str):
        return [Message("user", messages)]
    if not isinstance(messages, Sequence):
        raise InputError(f"a question is a string or a list of chat messages, not {type(messages).__name__}")
    turns = [read_message(message) for message in messages]
    if opening := list(takewhile(lambda turn: turn.role == "system", turns)):
        turns[: len(opening)] = [
            replace(
                opening[0],
                role="system" if any(turn.role == "user" for turn in turns) else "user",
                content="\n\n".join(turn.content for turn in opening),
                images=tuple(image for turn in opening for image in turn.images),
            )
        ]
    return turns


def _check_text(name: str, value: object) -> None:
    try:
        json.dumps(value, ensure_ascii=False, default=dict).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{name} is not valid UTF-8 text: it holds a lone surrogate") from error
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be plain JSON data") from error
