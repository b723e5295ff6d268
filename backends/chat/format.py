"""Messages to token ids. Every local backend uses this, so they all give a model the same ids."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

from ..cutting import shared_length
from ..errors import ConfigError, ContextError, InputError
from ..thinking import CHANNELS, HEADER, TAGS, Block, block_opened_by, split_thinking
from ..types import ChoiceRequest, Message, Request, ScoreRequest
from .dialects import Dialect, dialect_of
from .loading import load_tokenizer
from .response_format import json_schema_of
from .special_tokens import SEAM, Escaper
from .template import NEXT_QUESTION, ChatTemplate, Turn, thinking_switch, turn

TEMPLATE_KWARGS = "chat_template_kwargs"
"""The key of `sampling.extra` that holds variables for the template."""


class ChatFormat:
    def __init__(
        self, model: str, tokenizer: Any, context: int | None, end_ids: Sequence[int] = (), date: str | None = None
    ) -> None:
        self.model, self.tokenizer, self.context = model, tokenizer, context
        self.template = ChatTemplate(model, tokenizer, date)
        self._special = {token.content: at for at, token in tokenizer.added_tokens_decoder.items() if token.special}
        self._escaper = Escaper(self._special)
        self.end_ids = {*end_ids, tokenizer.eos_token_id} - {None}
        if self.template.is_plain_text:
            self.terminator = self._encode_within(f"\n{NEXT_QUESTION}")[0]
        else:
            self.terminator = self._find_terminator()
            self.end_ids.add(self.terminator)

    @classmethod
    def of(cls, backend: Any) -> "ChatFormat":
        return cls.load(
            backend.source, backend.revision, backend.trust_remote_code, backend.chat_template, backend.date
        )

    @classmethod
    def load(
        cls,
        model: str,
        revision: str | None = None,
        trust_remote_code: bool = False,
        chat_template: str | None = None,
        date: str | None = None,
    ) -> "ChatFormat":
        tokenizer, context, end_ids = load_tokenizer(model, revision, trust_remote_code)
        tokenizer.chat_template = chat_template or tokenizer.chat_template
        return cls(model, tokenizer, context, end_ids, date)

    @cached_property
    def dialect(self) -> Dialect:
        return dialect_of(self.template)

    @cached_property
    def has_channels(self) -> bool:
        return bool(HEADER.match(self.template.lead_in({})))

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The kinds of markup for thinking that count in this model's replies."""
        return (*TAGS, CHANNELS) if self.has_channels else TAGS

    def prompt(self, request: Request) -> tuple[list[int], str]:
        """The ids to continue, and the text the chain begins with: the marker, where the template opens thinking.

        With a response format the prompt leads straight into the reply, for engines that enforce it from the start.
        """
        is_begun = bool(request.prefix) or json_schema_of(request.response_format) is not None
        thinking = request.sampling.thinking
        if thinking is None and is_begun and not self._begins_thinking(request.prefix):
            thinking = False
        variables = thinking_switch(thinking) | self._variables(request)
        text = self._render(request.messages, variables, request.tools)
        if is_begun:
            text = "".join(self._with_reply(text, request.prefix, variables))
        ids = self.encode(text)
        self.check_length(len(ids) + 1, "the prompt with one token of reply")
        return ids, block.opener if (block := block_opened_by(text)) else ""

    def reply_ids(self, parts: Sequence[Sequence[int] | str]) -> list[int]:
        """Sampled ids stay as they are: tokenising their text again would give others."""
        ids: list[int] = []
        for part in filter(None, parts):
            ids += self._encode_within(self._reply_escaper.text(part)) if isinstance(part, str) else part
        return ids

    def reply_limit(self, prompt: Sequence[int], max_tokens: int) -> int:
        return min(max_tokens, self.context - len(prompt)) if self.context else max_tokens

    def continuation(self, request: ScoreRequest) -> tuple[list[int], int]:
        """The ids of prompt, text and terminator, and where the scored ones start.

        A token that spans the boundary is scored, since it holds part of the text.
        """
        variables = thinking_switch(request.thinking)
        context, text = self._with_reply(self._render(request.messages, variables), request.text, variables)
        ids = [*self.encode(context + text), self.terminator]
        self.check_length(len(ids), "the text to score with its prompt")
        return ids, shared_length(self.encode(context), ids[:-1])

    def choices(self, request: ChoiceRequest) -> tuple[list[int], dict[int, tuple[int, int]]]:
        """The conversation's ids, and the position of each assistant turn's option with both options' ids."""
        swapped = [replace(m, content=request.options[1]) if m.role == "assistant" else m for m in request.messages]
        texts = (self._render(turns, thinking_switch(False), reply=False) for turns in (request.messages, swapped))
        first, second = map(self.encode, texts)
        self.check_length(len(first), "the chain to judge with its prompt")
        found = {at: (one, two) for at, one, two in zip(count(), first, second) if one != two}
        if len(first) != len(second) or len(found) != sum(m.role == "assistant" for m in request.messages):
            raise ConfigError(f"{self.model} does not write each of {request.options} as one token")
        return first, found

    def encode(self, text: str) -> list[int]:
        """The template has already written any BOS token, so none is added. A lone surrogate is read as U+FFFD."""
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        parts = self.tokenizer(text.split(SEAM), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for part in parts for token in part]

    def literal(self, text: str) -> str:
        """`text`, marked so that `encode` reads any special token spelled in it as ordinary characters."""
        return self._escaper.text(text)

    def check_length(self, length: int, what: str) -> None:
        if self.context and length > self.context:
            raise ContextError(f"{what} has {length} tokens, but {self.model} reads at most {self.context}")

    @cached_property
    def _reply_escaper(self) -> Escaper:
        """In the assistant's own text, the tokens that mark thinking and tool calls are real."""
        markup = "".join(block.opener + block.closing for block in self.blocks) + self.dialect.sample
        markup += "<|constrain|>" * self.has_channels
        return Escaper(text for text, token in self._special.items() if text not in markup or token in self.end_ids)

    def _encode_within(self, text: str) -> list[int]:
        """Behind a special token, since some tokenizers put a space before a text that stands first."""
        special = self.tokenizer.eos_token or ""
        return self.encode(special + text)[len(self.encode(special)) :]

    def _variables(self, request: Request) -> dict[str, Any]:
        if not isinstance(variables := request.sampling.extra.get(TEMPLATE_KWARGS) or {}, Mapping):
            raise InputError(f"{TEMPLATE_KWARGS} must map the template's variables to their values")
        return dict(self._escaper.nested(variables))

    def _render(
        self, messages: Sequence[Message], variables: Mapping[str, Any], tools: Sequence[Any] = (), reply: bool = True
    ) -> str:
        return self.template.render(list(map(self._turn, messages)), variables, self._escaper.nested(tools), reply)

    def _turn(self, message: Message) -> Turn:
        fields = message.to_dict()
        for call in fields.get("tool_calls", ()):
            call["function"]["arguments"] = _as_object(call["function"]["arguments"])
        escaped: Turn = self._escaper.nested(fields)
        if message.role == "assistant":
            escaped["content"] = self._reply_escaper.text(message.content)
        return escaped

    def _begins_thinking(self, reply: str) -> bool:
        return reply.lstrip().startswith(tuple(block.opener for block in self.blocks))

    def _with_reply(self, prompt: str, reply: str, variables: Mapping[str, Any]) -> tuple[str, str]:
        """The prompt, led up to where the model would write `reply`; and the text that follows it there."""
        block, lead_in = block_opened_by(prompt), self.template.lead_in(variables)
        if block and (reply.startswith(block.opener) or (block.closer in reply and split_thinking(reply)[0])):
            lead_in, reply = "", reply.removeprefix(block.opener)
        elif block:
            lead_in = lead_in if block.closer in lead_in else block.closing
        elif self.has_channels:
            lead_in = "" if HEADER.match(reply) or reply.startswith(" to=") else lead_in
        elif self._begins_thinking(lead_in) or (lead_in.isspace() and not reply[:1].strip()):
            lead_in = ""
        return prompt + lead_in, self._reply_escaper.text(reply)

    def _find_terminator(self) -> int:
        """The token with which the template ends an assistant's turn. In GLM's, it is the one that begins the next."""
        turns, added = [turn("user", "?"), turn("assistant", SEAM)], self.tokenizer.added_tokens_decoder
        ending = self.encode(self.template.render(turns, thinking_switch(False), reply=False).rpartition(SEAM)[2])
        following = self.encode(self.template.try_render([*turns, turn("user", "?")]).rpartition(SEAM)[2])
        found = [token for token in ending if token in added] + [token for token in following if token in self.end_ids]
        return int(found[0] if found else self.tokenizer.eos_token_id)


def _as_object(arguments: str) -> Mapping[str, Any]:
    """Templates expect an object. An earlier call that was invalid is shown with its text under one key."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(arguments or "{}"), dict):
            return value
    return {"invalid_json": arguments}
