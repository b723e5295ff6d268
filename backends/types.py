"""What passes between the loop and a backend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from .options import Count, Name, Share, options

FinishReason = Literal["stop", "length", "paused", "pruned", "error"]

TOP_LOGPROBS = 20

Strings = Annotated[
    tuple[Name, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value or ())
]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str  # JSON text
    id: str = ""
    provider_state: Mapping[str, Any] | None = None  # fields that the provider wants back with the call


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None
    images: tuple[Mapping[str, Any], ...] = ()  # OpenAI's `image_url` objects; they follow the text
    provider_state: Mapping[str, Any] | None = None  # fields that the provider wants back, such as reasoning_details

    def to_dict(self) -> dict[str, Any]:
        """The message in OpenAI's chat format."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | dict(call.provider_state or {})
            for call in self.tool_calls
        ]
        optional = {"tool_calls": calls, "tool_call_id": self.tool_call_id, "name": self.name}
        pictures = [{"type": "image_url", "image_url": image} for image in self.images]
        content = [{"type": "text", "text": self.content}, *pictures] if pictures else self.content
        filled = {key: value for key, value in optional.items() if value}
        return {"role": self.role, "content": content, **filled, **(self.provider_state or {})}


@options
class Sampling:
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.7  # 0 takes the likeliest token
    top_p: Share = 1.0  # 1 keeps every token
    top_k: Annotated[int, Field(ge=0)] = 0  # 0 keeps every token
    max_tokens: Count = 4096  # for one chain, thinking included
    thinking: bool | None = None  # on or off; by default as the model has it
    extra: dict[str, Any] = field(default_factory=dict)  # provider fields, passed through
    thinking_budget: Count | None = None  # tokens, after which the loop closes the thinking and gets the answer
    stop: Strings = ()  # each ends a chain where it appears in the reply, and is left out of it

    @property
    def greedy(self) -> "Sampling":
        return replace(self, temperature=0.0, top_p=1.0, top_k=0)


@dataclass(eq=False, slots=True, weakref_slot=True)
class Steering:
    """Hints shared by one problem's chains, which the loop updates while they run. Any backend may ignore them."""

    floor: float = -math.inf  # a chain whose running log-prob sum is below this cannot win
    best_first: bool = False  # the highest running sum goes first, instead of the lowest index
    is_over: bool = False  # no more forks will come, so the chains' caches may go


@dataclass(frozen=True, slots=True)
class Origin:
    """Which chain of which question a request is about."""

    question: str
    index: int  # for a fork, that of the root which it descends from
    seed: int = field(default=0, compare=False)  # the run's, by which a replay orders its chains


@dataclass(frozen=True, slots=True)
class Continuation:
    """The reply so far, from which a fork goes on."""

    parts: tuple[tuple[int, ...] | str, ...]  # runs of sampled token ids, and the texts that were inserted between them
    text: str  # what they spell
    insert: str = ""  # follows them. It is not sampled, and is delivered as part of the first new token's text
    logprob: float = field(default=0.0, compare=False)  # of `parts`
    resumes: tuple[int, int] | None = None  # a seed and how many tokens it has drawn, for an engine that can go on so


@dataclass(frozen=True, slots=True)
class Request:
    """Generate one chain, or with a `continuation` one more segment of it."""

    messages: tuple[Message, ...]
    sampling: Sampling = field(default_factory=Sampling)
    seed: int = 0  # of this chain alone; below 2**63
    origin: Origin | None = None  # None for a judge's prompt
    logprobs: bool = False  # the caller ranks by them: deliver a sound one for every token, or raise
    logprobs_if_any: bool = False  # deliver sound log-probs where they cost nothing; never fail for want of them
    statistics: bool = False  # deliver the per-token distribution statistics that the backend has
    prefix: str = ""  # the start of the reply, to continue; not part of the output
    tools: tuple[Mapping[str, Any], ...] = ()  # in OpenAI's format
    tool_choice: str | Mapping[str, Any] | None = None
    response_format: Mapping[str, Any] | None = None
    token_ids: bool = False  # the chain may be continued: deliver its tokens' ids and texts
    continuation: Continuation | None = None
    pause_at: tuple[str, ...] = ()  # the segment ends with the token that completes one of these
    steering: Steering = field(default_factory=Steering, compare=False)


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    """Teacher-force `text`, and the token that ends the turn, as the reply to `messages`."""

    messages: tuple[Message, ...]
    text: str
    thinking: bool | None = False
    origin: Origin | None = None  # set when `text` is that chain's answer
    statistics: bool = False


@dataclass(frozen=True, slots=True)
class ChoiceRequest:
    """Weigh one-token `options` at each assistant turn of `messages`; all those turns hold `options[0]`."""

    messages: tuple[Message, ...]
    options: tuple[str, str]


@dataclass(frozen=True, slots=True)
class StepRequest:
    question: str
    steps: tuple[str, ...]
    origin: Origin | None = None
    reply: str = field(default="", compare=False)  # the whole visible reply that the steps are of


@dataclass(frozen=True, slots=True)
class Spend:
    """What one or more calls used."""

    prompt_tokens: int = 0
    generated_tokens: int = 0
    cost: float | None = None  # US dollars; None without a price
    estimated: bool = False  # the provider's own count was lost, as when a stream is cancelled

    def __add__(self, other: "Spend") -> "Spend":
        unpriced = self.cost is None and other.cost is None
        return Spend(
            self.prompt_tokens + other.prompt_tokens,
            self.generated_tokens + other.generated_tokens,
            None if unpriced else (self.cost or 0.0) + (other.cost or 0.0),
            self.estimated or other.estimated,
        )


@dataclass(eq=False, slots=True)
class Playhead:
    """Marks a chunk as a whole recorded chain, which the loop plays on its simulated clock."""

    at_once: bool = False  # it takes no time
    position: int | None = None  # how many tokens the loop has taken; None where no loop plays it


@dataclass(slots=True)
class Chunk:
    """Consecutive tokens of one chain. Each per-token sequence is empty or has one entry per token."""

    text: str = ""
    logprobs: Sequence[float] = ()  # raw: before temperature, top-p and penalties
    finish_reason: FinishReason | None = None  # on the last chunk only
    tokens: int = 0  # needed only where there are no log-probs to count
    pieces: Sequence[str] = ()  # each token's text
    confidences: Sequence[float] = ()  # minus the mean of the TOP_LOGPROBS highest log-probs
    certainties: Sequence[float] = ()  # KL divergence from the uniform to the next-token distribution
    censored: int = 0  # how many log-probs stand in for values the provider withheld
    tool_calls: Sequence[ToolCall] = ()  # whole calls only
    spend: Spend | None = None  # of the whole request so far, failed attempts included
    restart: bool = False  # a retry begins here: forget the earlier chunks
    token_ids: Sequence[int] = ()
    provider_state: Mapping[str, Any] | None = None  # of the whole reply, to go back in its `Message`
    is_refusal: bool = False  # the provider marked the text as a refusal
    playhead: Playhead | None = field(default=None, compare=False)

    @property
    def num_tokens(self) -> int:
        return self.tokens or len(self.logprobs)

    def part(self, start: int, end: int) -> "Chunk":
        """Tokens `start` to `end` of a whole chain. Where their own texts are not known, each has an even share."""
        length, spend = self.num_tokens, self.spend
        part = Chunk(
            self.text[self._offset(start) : self._offset(end) if end < length else None],
            self.logprobs[start:end],
            tokens=end - start,
            pieces=self.pieces[start:end],
            confidences=self.confidences[start:end],
            certainties=self.certainties[start:end],
            token_ids=self.token_ids[start:end],
        )
        if end == length:
            part.finish_reason, part.censored, part.tool_calls = self.finish_reason, self.censored, self.tool_calls
            part.spend, part.provider_state, part.is_refusal = spend, self.provider_state, self.is_refusal
        elif spend:
            cost = spend.cost and spend.cost * end / length
            part.spend = Spend(spend.prompt_tokens, spend.generated_tokens * end // length, cost)
        return part

    def _offset(self, token: int) -> int:
        """Where in the text a token begins."""
        if self.pieces:
            return len("".join(self.pieces[:token]))
        return token and len(self.text) * token // self.num_tokens


@dataclass(frozen=True, slots=True)
class Scores:
    """Values in [0, 1]: one per step, or for a choice the first option's share at each turn."""

    values: Sequence[float]
    spend: Spend = Spend()
