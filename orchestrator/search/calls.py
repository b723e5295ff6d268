"""One question's calls to the evaluator and the reward model: checked, and counted."""

import math
from dataclasses import replace
from typing import cast

from ..backends import (
    BackendError,
    Capability,
    ChoiceRequest,
    Chunk,
    Message,
    Request,
    Scorer,
    ScoreRequest,
    Spend,
    StepRequest,
    capabilities,
    choose,
)
from ..records.candidate import Candidate
from ..records.problem import chain_seed
from ..records.result import Usage
from .roles import Roles

_TOKENS_AFTER_PREFIX = 6


class CountedCalls:
    def __init__(self, roles: Roles, question: str = "") -> None:
        self.roles, self.question, self.seed = roles, question, roles.settings.seed
        self.usage = Usage()

    async def score(self, request: ScoreRequest, role: str = "evaluator") -> Chunk:
        scorer = self.roles.evaluator if role == "evaluator" else cast(Scorer, self.roles.generator)
        scored = await scorer.score(request)
        self._count(role, scored.spend)
        if not scored.logprobs or math.isnan(sum(scored.logprobs)):
            raise BackendError(f"the {role} gave no log-probs for the text it was to score")
        return scored

    async def choose(self, prompt: str, options: tuple[str, str]) -> float:
        request = ChoiceRequest((Message("user", prompt), Message("assistant", options[0])), options)
        scores = await choose(self.roles.evaluator, request)
        self._count("evaluator", scores.spend)
        return scores.values[0]

    async def score_steps(self, request: StepRequest) -> list[float]:
        scores = await self.roles.prm.score_steps(request)
        self._count("prm", scores.spend)
        if not scores.values or not all(0 <= value <= 1 for value in scores.values):
            raise BackendError("the reward model's scores are missing, or not between 0 and 1")
        return list(scores.values)

    async def ask(self, prompt: str, opening: str) -> str:
        judge, settings, messages = self.roles.evaluator, self.roles.settings, (Message("user", prompt),)
        sampling = replace(settings.sampling.greedy, stop=(), thinking_budget=None)
        if judge is not self.roles.generator:
            sampling = replace(sampling, thinking=None, extra={})  # these were meant for another model
        prefix = opening if Capability.PREFIX in capabilities(judge) else ""
        if prefix:
            sampling = replace(sampling, max_tokens=_TOKENS_AFTER_PREFIX, thinking=False)
        request = Request(messages, sampling, chain_seed(settings.seed, messages, 0), prefix=prefix)
        reply = await Candidate.drawn(judge, request)
        self._count("evaluator", reply.spend)
        return prefix + reply.text

    def _count(self, role: str, spend: Spend | None) -> None:
        self.usage += Usage({role: spend or Spend()}, evaluator_calls=1)
