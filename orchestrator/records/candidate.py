"""One chain, as it grows and once it has ended."""

from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ..backends import (
    BackendError,
    Chunk,
    FinishReason,
    Generator,
    Request,
    Spend,
    ToolCall,
    split_thinking,
    stream_chain,
)
from ..steps import split_steps, trimmed
from .lineage import Lineage, Turn

_OUTLASTS_A_REQUEST = {"lineage", "born", "is_forced", "_spend", "_spent_before"}


@dataclass(eq=False)
class Candidate:
    index: int
    answer: str | None = None
    tokens: int = 0  # like the text and the log-probs, with those that a fork keeps of its parent
    finish_reason: FinishReason | None = None  # None while live
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    censored: int = 0  # log-probs that the provider withheld
    is_forced: bool = field(default=False, repr=False)  # its thinking was closed for it, to get an answer
    is_abridged: bool = field(default=False, repr=False)  # the evaluator could read only its end
    logprob: float = field(default=0.0, repr=False)  # the running sum
    answer_span: str = field(default="", repr=False)  # the answer as the chain wrote it
    step_scores: list[float] = field(default_factory=list, repr=False)
    tool_calls: list[ToolCall] = field(default_factory=list, repr=False)
    # Per token, where the backend gives them; see `Chunk`.
    token_logprobs: list[float] = field(default_factory=list, repr=False)
    token_texts: list[str] = field(default_factory=list, repr=False)
    token_confidences: list[float] = field(default_factory=list, repr=False)
    token_certainties: list[float] = field(default_factory=list, repr=False)
    token_ids: list[int] = field(default_factory=list, repr=False)
    step_ends: list[int] = field(default_factory=list, repr=False)  # in `text`, of segments that ended at a stop string
    provider_state: Mapping[str, Any] | None = field(default=None, repr=False)
    is_refusal: bool = field(default=False, repr=False)
    exception: BackendError | None = field(default=None, repr=False)  # behind `error`
    lineage: Lineage = field(default=Lineage(()), repr=False)
    _parts: list[str] = field(default_factory=list, repr=False)
    _spend: Spend | None = field(default=None, repr=False)  # of the latest request
    _spent_before: Spend | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.born = self.lineage  # `go_on` changes the other
        self._inherit()

    @classmethod
    async def drawn(cls, generator: Generator, request: Request) -> "Candidate":
        """A whole chain, outside the loop: nothing stops it early, and no answer is read."""
        chain = cls(0)
        async with aclosing(stream_chain(generator, request)) as chunks:
            async for chunk in chunks:
                chain.extend(chunk)
                chain.finish_reason = chunk.finish_reason
        return chain

    @property
    def text(self) -> str:
        """Everything the chain wrote, thinking included."""
        if len(self._parts) != 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    @property
    def visible_text(self) -> str:
        return split_thinking(self.text)[1]

    @property
    def reply(self) -> str:
        """What a reader would be given: the visible text, or the tool calls."""
        return self.answer_span if self.tool_calls else self.visible_text.strip()

    @property
    def steps(self) -> list[str]:
        """Its segments, if stop strings ended them, since these stay the same as it grows. Else its paragraphs."""
        if not self.step_ends:
            return split_steps(self.visible_text)
        return trimmed(self.text[start:end] for start, end in pairwise([0, *self.step_ends, None]))

    @property
    def root(self) -> int:
        """The number of the root chain that it is, or descends from."""
        return self.lineage.path[0].branch if self.lineage.path else self.index

    @property
    def order(self) -> tuple[int, tuple[Turn, ...]]:
        """Sorts roots by number, then their forks, a generation at a time. Unlike `index`, never by arrival."""
        path = self.born.path or (Turn(self.index),)
        return len(path), path

    @property
    def num_kept(self) -> int:
        """The tokens that it has from its parent."""
        return self.born.num_kept

    @property
    def is_paused(self) -> bool:
        """Its segment has ended, and a fork may go on from it."""
        return self.finish_reason == "paused"

    @property
    def is_live(self) -> bool:
        return self.finish_reason is None

    @property
    def is_complete(self) -> bool:
        """It ended by itself."""
        return self.finish_reason == "stop"

    @property
    def is_eligible(self) -> bool:
        return self.finish_reason == "stop" and self.answer is not None

    @property
    def mean_logprob(self) -> float:
        return self.logprob / len(self.token_logprobs)

    @property
    def spend(self) -> Spend:
        """Of what it sampled itself."""
        latest = self._spend or Spend(generated_tokens=self.tokens - self.lineage.num_kept)
        return self._spent_before + latest if self._spent_before else latest

    def go_on(self, lineage: Lineage) -> None:
        """Become a fork of itself, live again, as when its thinking is closed for it."""
        self._spent_before, self._spend, self.lineage = self.spend, None, lineage
        self._start_afresh()

    def extend(self, chunk: Chunk) -> None:
        if chunk.restart:
            self._start_afresh()
        self._parts.append(chunk.text)
        self.tokens += chunk.num_tokens
        self.censored += chunk.censored
        self.tool_calls += chunk.tool_calls
        self.token_texts += chunk.pieces
        self.token_confidences += chunk.confidences
        self.token_certainties += chunk.certainties
        self.token_logprobs += chunk.logprobs
        self.token_ids += chunk.token_ids
        self.provider_state = chunk.provider_state or self.provider_state
        self.is_refusal |= chunk.is_refusal
        self._spend = chunk.spend or self._spend
        # Pruning needs a sum that never rises and is the same however tokens were chunked, which `sum` is not.
        total = self.logprob
        for logprob in chunk.logprobs:
            if logprob < 0:
                total += logprob
        self.logprob = total

    def to_chunk(self) -> Chunk:
        """The whole chain, as one chunk."""
        return Chunk(
            self.text,
            self.token_logprobs,
            self.finish_reason,
            self.tokens,
            self.token_texts,
            self.token_confidences,
            self.token_certainties,
            self.censored,
            self.tool_calls,
            self.spend,
            token_ids=self.token_ids,
            provider_state=self.provider_state,
            is_refusal=self.is_refusal,
        )

    def to_dict(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "text": self.text,
            "answer": self.answer,
            "tokens": self.tokens,
            "finish_reason": self.finish_reason,
            "scores": self.scores,
        }
        if self.born.parent is not None:
            shown |= {"parent": self.born.parent, "kept_tokens": self.num_kept}
        optional = {
            "tool_calls": [{"name": c.name, "arguments": c.arguments, "id": c.id} for c in self.tool_calls],
            "step_scores": self.step_scores,
            "censored": self.censored,
            "error": self.error,
            "forced": self.is_forced,
            "abridged": self.is_abridged,
        }
        return shown | {name: value for name, value in optional.items() if value}

    def _inherit(self) -> None:
        if self.lineage.inherited:
            self.extend(self.lineage.inherited)
            self.step_ends += self.lineage.step_ends

    def _start_afresh(self) -> None:
        """Forget what the latest request wrote, but not what it cost."""
        blank = vars(Candidate(self.index))
        vars(self).update({name: value for name, value in blank.items() if name not in _OUTLASTS_A_REQUEST})
        self._inherit()
