"""Fills candidates: streams them from the generator, or takes the texts a user already has."""

import math
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from ..answers import read_answer
from ..answers.expected import expected_kind
from ..answers.tool_call import ToolCallAnswer
from ..backends import (
    BackendError,
    Capability,
    Chunk,
    ConfigError,
    FinishReason,
    Origin,
    Request,
    ScoreRequest,
    Steering,
    capabilities,
    name_of,
    stream_chain,
)
from ..records.candidate import Candidate
from ..records.fork import Fork
from ..records.problem import Problem
from .calls import CountedCalls
from .forks import continuation_of, lineage_of
from .playback import Playback
from .roles import Roles

_STATISTICS = {Capability.CONFIDENCES: "token_confidences", Capability.CERTAINTIES: "token_certainties"}
_PER_TOKEN = {Capability.LOGPROBS: "token_logprobs", **_STATISTICS}


class Chains:
    def __init__(
        self, problem: Problem, roles: Roles, calls: CountedCalls, playback: Playback, given: Sequence[str] | None
    ) -> None:
        self.problem, self.roles, self.calls, self.playback, self.given = problem, roles, calls, playback, given
        self.settings, self.needs = roles.settings, roles.settings.strategy.needs
        self.steering = Steering()
        self.can = capabilities(roles.generator) if given is None else ()
        self.forks = Capability.FORK in self.needs.generator
        # A grammar would begin afresh with each segment.
        self.enforces_format = Capability.RESPONSE_FORMAT in self.can and not self.forks
        self.kind = expected_kind(problem, self.settings.answer, self.enforces_format)
        self.prompt = problem.prompt(self.kind.instruction)
        self.statistics = not _STATISTICS.keys().isdisjoint(self.needs.generator)
        asked = {
            Capability.TOOLS: problem.tools,
            Capability.PREFIX: problem.prefill,
            Capability.IMAGES: any(message.images for message in problem.messages),
        }
        for capability, is_asked in asked.items():
            if is_asked and given is None:
                self._require(capability)

    def start(self, fork: Fork, index: int) -> Candidate:
        if fork.parent or fork.insert:
            self._require(Capability.FORK)
        return Candidate(index, lineage=lineage_of(fork, self.settings.seed, self.prompt))

    async def fill(self, candidate: Candidate, should_stop: Callable[[Candidate], bool]) -> None:
        """The candidate stays live until its answer and log-probs are in place. A failure ends only this chain."""
        try:
            finish_reason = await self._write(candidate, should_stop)
            if finish_reason == "paused":
                candidate.step_ends.append(len(candidate.text))
            elif finish_reason == "length" and self._has_used_its_segment(candidate):
                finish_reason = "paused"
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

    def _require(self, capability: Capability) -> None:
        if capability not in self.can:
            raise ConfigError(f"the generator, {name_of(self.roles.generator)}, cannot {capability}")

    async def _write(self, candidate: Candidate, should_stop: Callable[[Candidate], bool]) -> FinishReason:
        if self.given is not None:
            candidate.extend(Chunk(self.given[candidate.root]))
            return "stop"
        if candidate.tokens >= self.settings.sampling.max_tokens:
            return "length"
        if candidate.num_kept and should_stop(candidate):
            return "pruned"
        async with aclosing(stream_chain(self.roles.generator, self._request(candidate))) as stream:
            async for chunk in stream:
                if self.roles.rescorer:  # its log-probs are the ones that count
                    chunk = Chunk(
                        chunk.text,
                        finish_reason=chunk.finish_reason,
                        tokens=chunk.num_tokens,
                        tool_calls=chunk.tool_calls,
                        spend=chunk.spend,
                        restart=chunk.restart,
                        playhead=chunk.playhead,
                    )
                if chunk.playhead:
                    return await self.playback.play(candidate, chunk, chunk.playhead)
                self.playback.note_live(candidate)
                candidate.extend(chunk)
                if chunk.finish_reason:
                    return chunk.finish_reason
                if should_stop(candidate):
                    return "pruned"
        raise BackendError("the generator's stream ended without a finish reason")

    def _request(self, candidate: Candidate) -> Request:
        """`sampling.max_tokens` is for the whole chain, so a segment has what its parent left."""
        sampling = self.settings.sampling.greedy if self.needs.greedy else self.settings.sampling
        turn, streamed = candidate.lineage.path[-1], not self.roles.rescorer
        if turn.kept or turn.max_tokens:
            left = sampling.max_tokens - turn.kept
            sampling = replace(sampling, max_tokens=min(left, turn.max_tokens or left))
        continuation = continuation_of(candidate)
        return Request(
            self.prompt,
            sampling,
            candidate.lineage.seed,
            Origin(self.problem.text, candidate.root, self.settings.seed),
            logprobs=streamed and bool(self.needs.generator),
            logprobs_if_any=self.needs.logprobs_if_any,
            statistics=streamed and self.statistics,
            prefix=self.problem.prefill,
            tools=self.problem.tools,
            tool_choice=self.problem.tool_choice,
            response_format=self.problem.response_format if self.enforces_format else None,
            token_ids=self.forks or continuation is not None,
            continuation=continuation,
            pause_at=turn.stop,
            steering=self.steering,
        )

    def _has_used_its_segment(self, candidate: Candidate) -> bool:
        """It reached its fork's token limit, and not yet the chain's."""
        turn = candidate.lineage.path[-1]
        return (
            bool(turn.max_tokens)
            and turn.kept + turn.max_tokens <= candidate.tokens < self.settings.sampling.max_tokens
        )

    async def _rescore(self, candidate: Candidate, role: str) -> None:
        thinking = self.settings.sampling.thinking
        scored = await self.calls.score(
            ScoreRequest(self.prompt, candidate.text, thinking, None, self.statistics), role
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
            answer = read_answer(self.kind, candidate.text)
        if answer:
            candidate.answer, candidate.answer_span = answer.value, answer.span
