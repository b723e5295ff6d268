"""Chat messages in a cell, in OpenAI's format or ShareGPT's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..backends import InputError, Message
from ..records.messages import read_message
from ..records.problem import Problem
from .record import Cell, Record, as_structure

_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "model": "assistant"}


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Message, ...]  # what the model is given
    reply: Cell | None = None  # the assistant's closing turn, which it is not

    @classmethod
    def of(cls, question: str) -> "Conversation":
        return cls((Message("user", question),))

    @classmethod
    def read(cls, record: Record, name: str, value: Any) -> "Conversation":
        try:
            turns = [read_message(_as_openai(turn)) for turn in as_structure(value)]
        except InputError as error:
            raise record.fault(f"in the {name!r} cell, {str(error).partition(';')[0]}") from error
        reply = (name, turns.pop().content) if turns[-1].role == "assistant" else None
        if not any(turn.role == "user" for turn in turns):
            raise record.fault(f"the {name!r} cell has no message from the user")
        return cls(tuple(turns), reply)

    @property
    def question(self) -> str:
        """The user's last message."""
        return self.turns[self._last].content

    def asking(self, question: str, system: str | None = None) -> "Conversation":
        """With another last message from the user, and under a `system` prompt."""
        turns = list(self.turns)
        turns[self._last] = replace(turns[self._last], content=question)
        if system and turns[0] != Message("system", system):
            turns.insert(0, Message("system", system))
        return replace(self, turns=tuple(turns))

    def checked(self, record: Record) -> tuple[str, tuple[Message, ...]]:
        """Its text, and its messages unless the text says it all."""
        try:
            text = Problem(self.turns).text
        except InputError as error:
            raise record.fault(str(error)) from error
        return text, () if self.turns == (Message("user", text),) else self.turns

    @property
    def _last(self) -> int:
        return max(at for at, turn in enumerate(self.turns) if turn.role == "user")


def is_conversation(value: Any) -> bool:
    turns = as_structure(value)
    is_objects = isinstance(turns, list) and bool(turns) and all(isinstance(turn, dict) for turn in turns)
    return is_objects and bool(turns[0].keys() & {"role", "from"})


def first_conversation(record: Record, names: Sequence[str]) -> Conversation | None:
    for name, value in record.columns(names):
        if is_conversation(value):
            record.take([name], "question")
            return Conversation.read(record, name, value)
    return None


def _as_openai(turn: dict[str, Any]) -> dict[str, Any]:
    role, content = str(turn.get("role", turn.get("from"))).strip().lower(), turn.get("content", turn.get("value"))
    is_text = isinstance(content, str | int | float)
    return turn | {"role": _ROLES.get(role, role), "content": str(content) if is_text else content}
