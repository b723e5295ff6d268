"""Messages to token ids. Every local backend uses this, so they all give a model the same ids."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from operator import eq
from typing import Any

from ..errors import ConfigError, ContextError, InputError, one_line
from ..thinking import CHANNELS, TAGS, THINK_CLOSE, THINK_OPEN
from ..types import ChoiceRequest, Message, Request, ScoreRequest
from .response_format import json_schema_of

_SEAM = "\U0010fffe"  # a noncharacter; the texts on its two sides are tokenised apart


class ChatFormat:
    def __init__(self, model: str, tokenizer: Any, context: int | None, end_ids: Sequence[int] = ()) -> None:
        if not tokenizer.chat_template:
            raise ConfigError(f"{model} has no chat template; use an instruction-tuned model or set chat_template")
        self.model, self.tokenizer, self.context = model, tokenizer, context
        special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        markup = "".join(block.opener + block.closing for block in TAGS)
        markup += CHANNELS.closing if "<|channel|>" in special else ""
        special = {token for token in special if token not in markup}
        self._special = re.compile("|".join(re.escape(token) for token in special if len(token) > 1) or "(?!)")
        self.end_ids = {*end_ids, tokenizer.eos_token_id} - {None}
        self.terminator = self._find_terminator()
        self.end_ids.add(self.terminator)

    @classmethod
    def of(cls, backend: Any) -> "ChatFormat":
        return cls.load(backend.source, backend.revision, backend.trust_remote_code, backend.chat_template)

    @classmethod
    def load(
        cls, model: str, revision: str | None = None, trust_remote_code: bool = False, chat_template: str | None = None
    ) -> "ChatFormat":
        """Read a model's tokenizer and settings, but not its weights."""
        from transformers import AutoConfig, AutoTokenizer, GenerationConfig

        source = {"revision": revision, "trust_remote_code": trust_remote_code}
        try:
            config = AutoConfig.from_pretrained(model, **source)
            tokenizer = AutoTokenizer.from_pretrained(model, config=config, **source)
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot load the model {model!r}: {one_line(error)}") from error
        try:
            ends = GenerationConfig.from_pretrained(model, revision=revision).eos_token_id
        except OSError:  # the file is optional
            ends = GenerationConfig.from_model_config(config).eos_token_id
        tokenizer.chat_template = chat_template or tokenizer.chat_template
        context = getattr(config.get_text_config(), "max_position_embeddings", None)
        return cls(model, tokenizer, context, [ends] if isinstance(ends, int) else ends or ())

    def prompt(self, request: Request) -> tuple[list[int], str]:
        """The ids to continue, and the text the chain begins with: the tag, where the template opens thinking."""
        text = self._render(request.messages, request.sampling.thinking, request.tools)
        if request.prefix:
            text = self._with_reply(text, request.prefix)
        opening = THINK_OPEN if text.rstrip().endswith(THINK_OPEN) else ""
        if opening and json_schema_of(request.response_format) is not None:
            text, opening = self._with_reply(text, ""), ""  # an enforced format leaves no way to end thinking
        ids = self.encode(text)
        self.check_length(len(ids) + 1, "the prompt with one token of reply")
        return ids, opening

    def reply_ids(self, parts: Sequence[Sequence[int] | str]) -> list[int]:
        """Sampled ids stay as they are: tokenising their text again would give others."""
        ids: list[int] = []
        for part in filter(None, parts):
            ids += self._encode_within(part) if isinstance(part, str) else part
        return ids

    def reply_limit(self, prompt: Sequence[int], max_tokens: int) -> int:
        return min(max_tokens, self.context - len(prompt)) if self.context else max_tokens

    def continuation(self, request: ScoreRequest) -> tuple[list[int], int]:
        """The ids of prompt, text and terminator, and where the scored ones start.

        A token that spans the boundary is scored, since it holds part of the text.
        """
        prompt = self._render(request.messages, request.thinking)
        whole = self._with_reply(prompt, request.text)
        context = prompt if request.text.startswith(THINK_OPEN) else self._with_reply(prompt, "")
        ids = [*self.encode(whole), self.terminator]
        self.check_length(len(ids), "the text to score with its prompt")
        shared = takewhile(bool, map(eq, self.encode(context), ids[:-1]))
        return ids, sum(shared)

    def choices(self, request: ChoiceRequest) -> tuple[list[int], dict[int, tuple[int, int]]]:
        """The conversation's ids, and the position of each assistant turn's option with both options' ids."""
        swapped = [replace(m, content=request.options[1]) if m.role == "assistant" else m for m in request.messages]
        first, second = (self.encode(self._render(turns, False, reply=False)) for turns in (request.messages, swapped))
        self.check_length(len(first), "the chain to judge with its prompt")
        found = {at: (one, two) for at, one, two in zip(count(), first, second) if one != two}
        if len(first) != len(second) or len(found) != sum(m.role == "assistant" for m in request.messages):
            raise ConfigError(f"{self.model} does not write each of {request.options} as one token")
        return first, found

    def encode(self, text: str) -> list[int]:
        """The template has already written any BOS token, so none is added."""
        parts = self.tokenizer(text.split(_SEAM), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for part in parts for token in part]

    def literal(self, text: str) -> str:
        """`text`, marked so that `encode` reads any special token spelled in it as ordinary characters."""
        return self._special.sub(lambda found: found[0][0] + _SEAM + found[0][1:], text)

    def check_length(self, length: int, what: str) -> None:
        if self.context and length > self.context:
            raise ContextError(f"{what} has {length} tokens, but {self.model} reads at most {self.context}")

    def _encode_within(self, text: str) -> list[int]:
        """Behind a special token, since some tokenizers put a space before a text that stands first."""
        return self.encode(self.tokenizer.decode([self.terminator]) + self.literal(text))[1:]

    def _render(
        self,
        messages: Sequence[Message],
        thinking: bool | None,
        tools: Sequence[Mapping[str, Any]] = (),
        reply: bool = True,
    ) -> str:
        from jinja2 import TemplateError

        switches = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
        turns = [replace(message, content=self.literal(message.content)).to_dict() for message in messages]
        try:
            for call in (call["function"] for turn in turns for call in turn.get("tool_calls", ())):
                call["arguments"] = json.loads(self.literal(call["arguments"]))  # templates expect an object
            return str(
                self.tokenizer.apply_chat_template(
                    turns, tools=list(tools) or None, tokenize=False, add_generation_prompt=reply, **switches
                )
            )
        except (TemplateError, json.JSONDecodeError) as error:
            raise InputError(f"the chat template of {self.model} refuses these messages: {one_line(error)}") from error

    def _with_reply(self, prompt: str, reply: str) -> str:
        """Where the template opens thinking, a reply either goes on inside that block or follows its end."""
        if prompt.rstrip().endswith(THINK_OPEN):
            thinks = reply.startswith(THINK_OPEN)
            reply = reply.removeprefix(THINK_OPEN) if thinks else f"\n{THINK_CLOSE}\n\n{reply}"
        return prompt + self.literal(reply)

    def _find_terminator(self) -> int:
        """The token with which the template ends an assistant's turn."""
        text = self._render([Message("user", "?"), Message("assistant", _SEAM)], False, reply=False)
        ending = self.encode(text.rpartition(_SEAM)[2])
        added = self.tokenizer.added_tokens_decoder
        return int(next((token for token in ending if token in added), self.tokenizer.eos_token_id))
