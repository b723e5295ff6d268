"""A model's chat template, and what rendering a few trial conversations shows of it."""

import datetime
import inspect
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ..checkpoint import PINNED_DATE
from ..errors import InputError, one_line

Turn = dict[str, Any]

NEXT_QUESTION = "\nQuestion:"
"""Ends a base model's reply."""

_PLAIN_TEXT = (
    "{% for message in messages %}"
    "{{ {'user': 'Question: ', 'assistant': 'Answer: '}.get(message.role, '') ~ message.content | trim }}"
    "{{ '\n' if message.role == 'user' else '\n\n' }}"
    "{% endfor %}"
    "{{ 'Answer:' if add_generation_prompt }}"
)
_NOT_VARIABLES = {"messages", "conversations", "raise_exception"}


def turn(role: str, content: str, **fields: Any) -> Turn:
    return {"role": role, "content": content, **fields}


def thinking_switch(thinking: bool | None) -> dict[str, Any]:
    """Under both of the names that templates give it."""
    return {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}


def _stopped_clock(date: datetime.date) -> str:
    """A macro to stand in for transformers' `strftime_now`, since a template can be given no function."""
    fields = {f"%{code}": date.strftime(f"%{code}") for code in "aAbBdHIjmMpSyY"}
    fields |= {"%-d": str(date.day), "%-m": str(date.month), "%e": f"{date.day:2}", "%F": str(date)}
    filters = "".join(f" | replace({code!r}, {value!r})" for code, value in fields.items())
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n"


class ChatTemplate:
    _takes_parts = False  # some multimodal templates drop a content that is a string, and not a list of parts

    def __init__(self, model: str, tokenizer: Any, date: str | None = None) -> None:
        """A base model's tokenizer is given a template that writes questions and answers as plain text."""
        self.model, self.tokenizer = model, tokenizer
        self._clock = _stopped_clock(datetime.date.fromisoformat(date or PINNED_DATE))
        if not tokenizer.chat_template:
            adds_bos = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
            tokenizer.chat_template = "{{ bos_token }}" * adds_bos + _PLAIN_TEXT
        self.is_plain_text = str(tokenizer.chat_template).endswith(_PLAIN_TEXT)
        self._takes_parts = "QUESTION" not in self.try_render([turn("user", "QUESTION")], reply=True)

    def render(
        self, turns: Sequence[Turn], variables: Mapping[str, Any], tools: Sequence[Any] = (), reply: bool = True
    ) -> str:
        """With `reply`, the text ends where the assistant's next turn begins."""
        if taken := variables.keys() & self._reserved_names:
            raise InputError(f"chat_template_kwargs.{min(taken)} is not a variable of the template; leave it out")
        for first in (1, 0):
            if self._shows_system(turns, tools, reply):
                break
            turns = _folded(turns, first)
        return self._apply(turns, variables, tools, reply)

    def try_render(self, turns: Sequence[Turn], tools: Sequence[Any] = (), reply: bool = False) -> str:
        """Empty where the template refuses."""
        try:
            return self._apply(turns, {}, tools, reply)
        except InputError:
            return ""

    def lead_in(self, variables: Mapping[str, Any]) -> str:
        """What the template writes between the prompt and the words of a reply, such as gpt-oss's channel."""
        question = turn("user", "QUESTION")
        prompt = self.render([question], variables)
        head = self.render([question, turn("assistant", "REPLY")], variables, reply=False).rpartition("REPLY")[0]
        return head.removeprefix(prompt) if head.startswith(prompt) else ""

    def _apply(self, turns: Sequence[Turn], variables: Mapping[str, Any], tools: Sequence[Any], reply: bool) -> str:
        from jinja2 import TemplateError

        if self._takes_parts:
            turns = [own | {"content": [{"type": "text", "text": own["content"]}]} for own in turns]
        own = {"tools": list(tools) or None, "add_generation_prompt": reply, "tokenize": False}
        try:
            source = self._clock + self.tokenizer.get_chat_template(tools=own["tools"])
            return str(self.tokenizer.apply_chat_template(list(turns), chat_template=source, **own, **variables))
        except (TemplateError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the chat template of {self.model} refuses these messages: {one_line(error)}") from error

    def _shows_system(self, turns: Sequence[Turn], tools: Sequence[Any], reply: bool) -> bool:
        """Whether it takes every system message of this conversation. Mistral's, for one, depends on the last turn."""
        trial = [own | {"content": "INSTRUCTION?"} if own["role"] == "system" else own for own in turns]
        count = sum(own["role"] == "system" for own in turns)
        return not count or self.try_render(trial, tools, reply).count("INSTRUCTION?") >= count

    @cached_property
    def _reserved_names(self) -> set[str]:
        return {*inspect.signature(self.tokenizer.apply_chat_template).parameters, *_NOT_VARIABLES} - {"documents"}


def _folded(turns: Sequence[Turn], first: int) -> list[Turn]:
    """System messages from position `first` on become the user's words, joined to the user's turns beside them."""
    folded: list[Turn] = []
    was_folded = False
    for at, own in enumerate(turns):
        is_folded = own["role"] == "system" and at >= first
        if is_folded:
            own = turn("user", own["content"])
        if (is_folded or was_folded) and folded and folded[-1]["role"] == own["role"] == "user":
            own = turn("user", f"{folded.pop()['content']}\n\n{own['content']}")
        folded.append(own)
        was_folded = is_folded
    return folded
