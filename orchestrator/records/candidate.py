"""One chain, as it grows and once it has ended."""

from contextlib import aclosing
from dataclasses import asdict, dataclass, field
from typing import Any

from ..backends import Chunk, FinishReason, Generator, Request, Spend, ToolCall, split_thinking


@dataclass(eq=False)
class Candidate:
    index: int
    answer: str | None = None
    tokens: int = 0
    finish_reason: FinishReason | None = None  # None while live
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    censored: int = 0  # log-probs that the provider withheld
    logprob: float = field(default=0.0, repr=False)  # the running sum
    answer_span: str = field(default="", repr=False)  # the answer as the chain wrote it
    step_scores: list[float] = field(default_factory=list, repr=False)
    tool_calls: list[ToolCall] = field(default_factory=list, repr=False)
    # Per token, where the backend gives them; see `Chunk`.
    token_logprobs: list[float] = field(default_factory=list, repr=False)
    token_texts: list[str] = field(default_factory=list, repr=False)
    token_confidences: list[float] = field(default_factory=list, repr=False)
    token_certainties: list[float] = field(default_factory=list, repr=False)
    _parts: list[str] = field(default_factory=list, repr=False)
    _spend: Spend | None = field(default=None, repr=False)

    @classmethod
    async def drawn(cls, generator: Generator, request: Request) -> "Candidate":
        """A whole chain, outside the loop: nothing stops it early, and no answer is read."""
        chain = cls(0)
        async with aclosing(generator.stream(request)) as chunks:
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
        return self._spend or Spend(generated_tokens=self.tokens)

    def extend(self, chunk: Chunk) -> None:
        if chunk.restart:
            self.__dict__.update(vars(Candidate(self.index, _spend=self._spend)))
        self._parts.append(chunk.text)
        self.tokens += chunk.num_tokens
        self.censored += chunk.censored
        self.tool_calls += chunk.tool_calls
        self.token_texts += chunk.pieces
        self.token_confidences += chunk.confidences
        self.token_certainties += chunk.certainties
        self.token_logprobs += chunk.logprobs
        self._spend = chunk.spend or self._spend
        # Pruning needs a sum that never rises and is the same however tokens were chunked, which `sum` is not.
        total = self.logprob
        for logprob in chunk.logprobs:
            if logprob < 0:
                total += logprob
        self.logprob = total

    def to_dict(self) -> dict[str, Any]:
        always = {name: getattr(self, name) for name in ("text", "answer", "tokens", "finish_reason", "scores")}
        if self.tool_calls:
            always["tool_calls"] = [asdict(call) for call in self.tool_calls]
        return always | {name: value for name in ("step_scores", "censored", "error") if (value := getattr(self, name))}
