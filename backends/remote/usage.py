"""What a reply used: the server's own count where that can be believed, and otherwise ours."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..types import Request, Spend
from .prices import Price

_CHARACTERS_PER_TOKEN = 4
_MOST_CHARACTERS_PER_TOKEN = 8  # over a whole reply
_TOKENS_PER_TURN = 4


@dataclass(frozen=True, slots=True)
class Usage:
    """A server's `usage` object. A count that is missing, negative or no number is 0."""

    prompt: int = 0
    generated: int = 0  # with reasoning
    reasoning: int = 0
    cached: int = 0
    cost: float | None = None

    @classmethod
    def read(cls, usage: Any) -> "Usage":
        """xAI and Gemini leave reasoning out of `completion_tokens`, which shows in the total or in its size."""
        prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        reasoning = _count(usage, "completion_tokens_details", "reasoning_tokens") or _count(usage, "reasoning_tokens")
        by_parts = completion + reasoning if reasoning > completion else completion
        by_total = _count(usage, "total_tokens") - prompt if prompt else 0
        cached = _count(usage, "prompt_tokens_details", "cached_tokens")
        return cls(prompt, max(by_parts, by_total), reasoning, min(cached, prompt), _number(usage, "cost"))


class Meter:
    """Counts one attempt's tokens as they arrive."""

    def __init__(self, price: Price | None, prompt_tokens: int) -> None:
        """`prompt_tokens` is an estimate."""
        self._price, self._prompt_tokens = price, prompt_tokens
        self.usage = Usage()
        self._pieces = self._exact = self._characters = self._words = 0
        self._last = " "

    def note_usage(self, usage: Any) -> None:
        """Some servers send zeros with every event."""
        read = Usage.read(usage)
        if read.prompt or read.generated:
            self.usage = read

    def note_text(self, text: str, pieces: int, logprobs: int = 0) -> None:
        """`text` came in so many pieces, with so many log-probs."""
        self._pieces += pieces
        self._exact += logprobs
        self._characters += len(text)
        self._words += len((self._last + text).split()) - (not self._last.isspace())
        self._last = text[-1:] or self._last

    @property
    def least(self) -> int:
        """No fewer tokens were generated, however the server cuts its stream into pieces."""
        return max(self._exact, self._words, self._characters // _MOST_CHARACTERS_PER_TOKEN)

    def spend(self, has_ended: bool) -> Spend:
        """The provider's own price, where it names one, beats the table's."""
        usage, price = self.usage, self._price
        is_counted = 2 * usage.generated >= self.least
        guess = max(self._exact, self._pieces, 0 if self._exact else self._characters // _CHARACTERS_PER_TOKEN)
        prompt = usage.prompt or self._prompt_tokens
        generated = usage.generated if is_counted else max(guess, self.least)
        cost = usage.cost
        if price and (price.is_users or not cost):
            cost = price.of(prompt, generated, usage.cached)
        is_exact = has_ended and usage.prompt and is_counted and (usage.generated or not self._pieces)
        return Spend(prompt, generated, cost, estimated=not is_exact)


def estimate_prompt(request: Request) -> int:
    texts = [message.content for message in request.messages]
    texts += [call.arguments for message in request.messages for call in message.tool_calls]
    characters = sum(map(len, texts)) + sum(len(str(tool)) for tool in request.tools)
    return characters // _CHARACTERS_PER_TOKEN + _TOKENS_PER_TURN * len(request.messages)


def _count(node: Any, *path: str) -> int:
    return int(_number(node, *path) or 0)


def _number(node: Any, *path: str) -> float | None:
    for name in path:
        node = node.get(name) if isinstance(node, Mapping) else None
    try:
        value = math.nan if node is None or isinstance(node, bool) else float(node)
    except (TypeError, ValueError, OverflowError):
        return None
    return value if 0 <= value < 2**53 else None
