"""Scores a text on a server whose completions route echoes the prompt's log-probs.

The prompt goes as token ids, made by the model's tokenizer here, so they are those a local backend would use.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...chat.detokenizer import Detokenizer
from ...chat.format import ChatFormat
from ...errors import ConfigError
from ...types import TOP_LOGPROBS, Chunk, ScoreRequest
from ..logprobs import confidence, uncensored
from ..prices import Price
from ..reply import Event
from ..usage import Meter

_LOCAL = "name an evaluator that can, such as evaluator=hf:HuggingFaceTB/SmolLM2-360M-Instruct"


class Echo:
    def __init__(self, chat: ChatFormat, name: str, price: Price | None) -> None:
        self._chat, self._name, self._price = chat, name, price

    def prepare(self, request: ScoreRequest) -> tuple[dict[str, Any], Callable[[Event], Chunk]]:
        """The request's body, and the reader of its reply."""
        chat = self._chat
        ids, start = chat.continuation(request)
        detokenizer = Detokenizer(chat, ids[:start])
        pieces = [detokenizer.piece(token) for token in ids[start:]]
        top = TOP_LOGPROBS if request.statistics else 1
        body = {"prompt": ids, "echo": True, "logprobs": top, "max_tokens": 1, "temperature": 1.0}
        return body, partial(self._read, request, len(ids), pieces)

    def _read(self, request: ScoreRequest, length: int, pieces: Sequence[str], reply: Event) -> Chunk:
        choice = (reply.get("choices") or [{}])[0]
        logprobs, start = choice.get("logprobs") or {}, length - len(pieces)
        values = logprobs.get("token_logprobs") or []
        if len(values) not in (length, length + 1) or not any(values[1:length]):
            raise ConfigError(f"{self._name} cannot score a given text: it echoes no log-probs for a prompt; {_LOCAL}")
        if (echoed := choice.get("text")) and _letters("".join(pieces)) not in _letters(echoed):
            raise ConfigError(
                f"{self._name} does not use the tokenizer of {self._chat.model}; set tokenizer to its own"
            )
        tops = [(top or {}).values() for top in logprobs.get("top_logprobs") or [None] * length][start:length]
        # One other token, the likeliest, says nothing of how unlikely a withheld one is.
        read = [
            uncensored(value, top if request.statistics else (), self._name)
            for value, top in zip(values[start:length], tops, strict=True)
        ]
        meter = Meter(self._price, length)
        meter.note_usage(reply.get("usage") or {"prompt_tokens": length})
        return Chunk(
            "".join(pieces),
            [value for value, _ in read],
            "stop",
            pieces=pieces,
            confidences=[confidence(top, self._name) for top in tops] if request.statistics else (),
            censored=sum(is_censored for _, is_censored in read),
            spend=meter.spend(has_ended=True),
        )


def _letters(text: str) -> str:
    """What survives every server's way of printing tokens."""
    return re.sub(r"<[^<>]*>|[^A-Za-z0-9]", "", text)
