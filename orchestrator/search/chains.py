"""Fills candidates: streams them from the generator, or takes the texts a user already has."""

import math
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from .. import prompts
from ..answers import ChoiceAnswer, LabelAnswer, MathAnswer, read_answer
from ..answers.tool_call import ToolCallAnswer
from ..backends import BackendError, Capability, Chunk, FinishReason, ScoreRequest, closing_for, stream_chain
from ..records.candidate import Candidate
from ..records.fork import Fork
from .calls import CountedCalls
from .forks import lineage_of
from .playback import Playback
from .requests import Requests

ShouldStop = Callable[[Candidate], bool]

_PER_TOKEN = {
    Capability.LOGPROBS: "token_logprobs",
    Capability.CONFIDENCES: "token_confidences",
    Capability.CERTAINTIES: "token_certainties",
}
_NO_TOKENS: dict[str, Any] = dict.fromkeys(("logprobs", "pieces", "confidences", "certainties", "token_ids"), ())
_RESERVE, _RESERVE_SHARE = 512, 0.25  # of a chain that ran out while thinking, for its answer: the fewer tokens


class Chains:
    def __init__(
        self, requests: Requests, calls: CountedCalls, playback: Playback, given: Sequence[str] | None
    ) -> None:
        self.requests, self.calls, self.playback, self.given = requests, calls, playback, given
        self.problem, self.roles, self.kind = requests.problem, requests.roles, requests.kind
        self.settings, self.needs = requests.settings, requests.needs

    def start(self, fork: Fork, index: int) -> Candidate:
        if fork.parent or fork.insert:
            self.requests.require(Capability.FORK)
        lineage = lineage_of(fork, self.settings.seed, self.requests.prompt)
        return Candidate(index, lineage=lineage, is_forced=bool(fork.parent and fork.parent.is_forced))

    async def fill(self, candidate: Candidate, should_stop: ShouldStop) -> None:
        """The candidate stays live until its answer and log-probs are in place. A failure ends only this chain."""
        try:
            finish_reason = await self._write(candidate, should_stop)
            if finish_reason == "stop":
                if self.roles.rescorer:
                    await self._rescore(candidate, self.roles.rescorer)
                self._check_complete(candidate)
                self._read_answer(candidate)
        except BackendError as error:
            finish_reason, candidate.error, candidate.exception = "error", str(error), error
        finally:
            self.playback.note_ended(candidate)
        self.end(candidate, finish_reason)

    def end(self, candidate: Candidate, finish_reason: FinishReason) -> None:
        candidate.finish_reason = finish_reason
        if candidate.token_logprobs:
            candidate.scores["reasoning_logprob"] = candidate.logprob

    def can_force(self, candidate: Candidate) -> bool:
        """It ran out of tokens while thinking, on a generator that can go on from it."""
        if candidate.finish_reason != "length" or candidate.is_forced or Capability.FORK not in self.requests.can:
            return False
        return not self.roles.rescorer and closing_for(candidate.text) is not None

    def force(self, candidate: Candidate) -> None:
        """Make it live again without its last tokens, whose room is now for an answer."""
        reserve = min(_RESERVE, math.ceil(_RESERVE_SHARE * candidate.tokens))
        self._go_on(candidate, Fork(candidate, keep=candidate.tokens - reserve))

    def _go_on(self, candidate: Candidate, fork: Fork) -> None:
        """Continue `candidate` in place by `fork`, with any thinking closed."""
        candidate.finish_reason = "paused"
        if (closing := closing_for(candidate.text)) is not None:
            is_short = isinstance(self.kind, MathAnswer | ChoiceAnswer | LabelAnswer)
            fork, candidate.is_forced = replace(fork, insert=closing + prompts.FORCED_ANSWER * is_short), True
        candidate.go_on(lineage_of(fork, self.settings.seed, self.requests.prompt))

    async def _write(self, candidate: Candidate, should_stop: ShouldStop) -> FinishReason:
        """`sampling.max_tokens` is for the whole chain, so a fork has what its parent left."""
        if self.given is not None:
            candidate.extend(Chunk(self.given[candidate.root]))
            return "stop"
        turn, sampling = candidate.lineage.path[-1], self.settings.sampling
        limit = min(sampling.max_tokens, turn.kept + (turn.max_tokens or sampling.max_tokens))
        budget = sampling.thinking_budget
        if budget and candidate.tokens <= budget < limit and not candidate.is_forced:
            finish_reason = await self._sample(candidate, budget, should_stop)
            if finish_reason != "length" or candidate.tokens < budget:
                return finish_reason
            self._go_on(candidate, Fork(candidate, stop=turn.stop))
        finish_reason = await self._sample(candidate, limit, should_stop)
        has_used_its_segment = finish_reason == "length" and limit <= candidate.tokens < sampling.max_tokens
        return "paused" if has_used_its_segment else finish_reason

    async def _sample(self, candidate: Candidate, limit: int, should_stop: ShouldStop) -> FinishReason:
        """One request, which takes the chain to at most `limit` tokens."""
        if candidate.tokens >= limit:
            return "length"
        if candidate.tokens and should_stop(candidate):
            return "pruned"
        request = self.requests.for_segment(candidate, limit - candidate.tokens)
        finish_reason: FinishReason | None
        async with aclosing(stream_chain(self.roles.generator, request)) as stream:
            async for chunk in stream:
                if self.roles.rescorer:  # its log-probs are the ones that count
                    chunk = replace(chunk, tokens=chunk.num_tokens, **_NO_TOKENS)
                if chunk.playhead:
                    finish_reason = await self.playback.play(candidate, chunk, chunk.playhead)
                else:
                    self.playback.note_live(candidate)
                    candidate.extend(chunk)
                    finish_reason = chunk.finish_reason or ("pruned" if should_stop(candidate) else None)
                if finish_reason == "paused":
                    candidate.step_ends.append(len(candidate.text))
                if finish_reason:
                    return finish_reason
        raise BackendError("the generator's stream ended without a finish reason")

    async def _rescore(self, candidate: Candidate, role: str) -> None:
        thinking = self.settings.sampling.thinking
        scored = await self.calls.score(
            ScoreRequest(self.requests.prompt, candidate.text, thinking, None, self.requests.statistics), role
        )
        tokens = candidate.tokens or scored.num_tokens
        candidate.extend(replace(scored, text="", spend=candidate.spend))
        candidate.tokens = tokens

    def _check_complete(self, candidate: Candidate) -> None:
        """A chain without log-probs would have the best possible sum, so it must never be ranked."""
        for capability in self.needs.generator:
            values = getattr(candidate, _PER_TOKEN[capability]) if capability in _PER_TOKEN else [0.0]
            if not values or math.isnan(sum(values)):
                raise BackendError(f"the generator did not {capability} for this chain")

    def _read_answer(self, candidate: Candidate) -> None:
        if not self.problem.parallel_tool_calls:
            del candidate.tool_calls[1:]
        if candidate.tool_calls and isinstance(self.kind, ToolCallAnswer):
            answer = self.kind.read(candidate.tool_calls)
        else:
            answer = read_answer(self.kind, self.problem.prefill + candidate.text)
        if answer:
            candidate.answer, candidate.answer_span = answer.value, answer.span
