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
    Generator,
    Origin,
    Request,
    ScoreRequest,
    Steering,
    capabilities,
)
from ..records.candidate import Candidate
from ..records.problem import Problem, chain_seed
from .calls import CountedCalls
from .roles import Roles

_STATISTICS = {Capability.CONFIDENCES: "token_confidences", Capability.CERTAINTIES: "token_certainties"}
_PER_TOKEN = {Capability.LOGPROBS: "token_logprobs", **_STATISTICS}


class Chains:
    def __init__(self, problem: Problem, roles: Roles, calls: CountedCalls, given: Sequence[str] | None = None) -> None:
        self.problem, self.roles, self.calls, self.given = problem, roles, calls, given
        self.settings, self.needs = roles.settings, roles.settings.strategy.needs
        self.steering = Steering()
        self.enforces_format = given is None and Capability.RESPONSE_FORMAT in capabilities(roles.generator)
        self.kind = expected_kind(problem, self.settings.answer, self.enforces_format)
        self.prompt = problem.prompt(self.kind.instruction)
        self.statistics = not _STATISTICS.keys().isdisjoint(self.needs.generator)
        if problem.tools and given is None and Capability.TOOLS not in capabilities(roles.generator):
            raise ConfigError(f"this {type(roles.generator).__name__} generator cannot {Capability.TOOLS}")

    async def fill(self, candidate: Candidate, should_stop: Callable[[Candidate], bool]) -> None:
        """The candidate stays live until its answer and log-probs are in place. A failure ends only this chain."""
        try:
            finish_reason = await self._write(candidate, should_stop)
            if finish_reason == "stop":
                if self.roles.rescorer:
                    await self._rescore(candidate, self.roles.rescorer)
                self._check_complete(candidate)
                self._read_answer(candidate)
        except BackendError as error:
            finish_reason, candidate.error = "error", str(error)
        self.end(candidate, finish_reason)

    def end(self, candidate: Candidate, finish_reason: FinishReason) -> None:
        candidate.finish_reason = finish_reason
        if candidate.token_logprobs:
            candidate.scores["reasoning_logprob"] = candidate.logprob

    async def _write(self, candidate: Candidate, should_stop: Callable[[Candidate], bool]) -> FinishReason:
        if self.given is not None:
            candidate.extend(Chunk(self.given[candidate.index]))
            return "stop"
        generator: Generator = self.roles.generator
        async with aclosing(generator.stream(self._request(candidate.index))) as stream:
            async for chunk in stream:
                if self.roles.rescorer:  # its log-probs are the ones that count
                    chunk = replace(
                        chunk, tokens=chunk.num_tokens, logprobs=(), pieces=(), confidences=(), certainties=()
                    )
                candidate.extend(chunk)
                if chunk.finish_reason:
                    return chunk.finish_reason
                if should_stop(candidate):
                    return "pruned"
        raise BackendError("the generator's stream ended without a finish reason")

    def _request(self, index: int) -> Request:
        sampling, streamed = self.settings.sampling, not self.roles.rescorer
        return Request(
            self.prompt,
            sampling.greedy if self.needs.greedy else sampling,
            chain_seed(self.settings.seed, self.prompt, index),
            Origin(self.problem.text, index),
            logprobs=streamed and bool(self.needs.generator),
            logprobs_if_any=self.needs.logprobs_if_any,
            statistics=streamed and self.statistics,
            tools=self.problem.tools,
            tool_choice=self.problem.tool_choice,
            response_format=self.problem.response_format if self.enforces_format else None,
            steering=self.steering,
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
