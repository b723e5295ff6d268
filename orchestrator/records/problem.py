"""A question, checked and turned into the prompt and the seeds of its chains."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, TypeAlias

from ..backends import InputError, Message, ToolCall

_ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True)
class Problem:
    messages: tuple[Message, ...]
    tools: tuple[Mapping[str, Any], ...] = ()
    tool_choice: str | Mapping[str, Any] | None = None
    response_format: Mapping[str, Any] | None = None
    parallel_tool_calls: bool = True  # false keeps only each chain's first call
    prefill: str = ""  # the start of the reply, which every chain continues and none repeats

    @classmethod
    def of(cls, question: "Question") -> "Problem":
        if isinstance(question, Problem):
            return question
        if isinstance(question, str):
            return cls((Message("user", question),))
        if not isinstance(question, Sequence):
            raise InputError(f"a question is a string or a list of chat messages, not {type(question).__name__}")
        return cls(tuple(read_message(message) for message in question))

    def __post_init__(self) -> None:
        if not any(message.role == "user" and message.content.strip() for message in self.messages):
            raise InputError("the question is empty")
        if self.messages[-1].role not in ("user", "tool"):
            raise InputError(f"the last message must be the user's or a tool's, not the {self.messages[-1].role}'s")
        try:
            self.text.encode()
        except UnicodeEncodeError as error:
            raise InputError("the question is not valid UTF-8 text") from error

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


Question: TypeAlias = str | Sequence[Message | Mapping[str, Any]] | Problem


def chain_seed(seed: int, prompt: Sequence[Message], index: int) -> int:
    """A chain's identity. Stored chains are found by it, so it must never change."""
    return derived_seed(seed, [message.to_dict() for message in prompt], index)


def derived_seed(*parts: object) -> int:
    identity = json.dumps(parts, sort_keys=True)
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest()) >> 1


def read_message(message: object) -> Message:
    """From OpenAI's chat format. Content that is not text is refused, never dropped."""
    if isinstance(message, Message):
        return message
    if not isinstance(message, Mapping) or message.get("role") not in _ROLES:
        raise InputError(
            f"each chat message needs a role, one of {', '.join(_ROLES)}; for many questions use solve_many"
        )
    try:
        content = message.get("content") or ""
        calls = tuple(
            ToolCall(call["function"]["name"], call["function"]["arguments"], call.get("id", ""))
            for call in message.get("tool_calls") or ()
        )
        text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    except (KeyError, TypeError) as error:
        raise InputError("a message's content must be text, and each tool call needs a name and arguments") from error
    role = "system" if message["role"] == "developer" else message["role"]
    return Message(role, text, calls, message.get("tool_call_id"), message.get("name"))
