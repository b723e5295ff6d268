"""CISC (arXiv 2502.06233): a vote weighted by softmax(confidence / temperature)."""

import math
from typing import Literal

from .. import prompts
from ..backends import Capability, Positive, options
from ..measures import Verdict
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import unmeasured, weighted_vote


@options
class CISC:
    confidence: Literal["p_true", "probability"] = "p_true"  # the latter: the geometric mean of token probabilities
    temperature: Positive = 0.2

    @property
    def needs(self) -> Needs:
        if self.confidence == "p_true":
            return Needs(evaluator=[Capability.SCORE], votes=True, confidence=True)
        return Needs(generator=[Capability.LOGPROBS], votes=True, confidence=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        measures = unmeasured(pool, lambda c: Verdict(c, prompts.VERDICT)) if self.confidence == "p_true" else ()
        judged = [c for c in pool.eligible if self.confidence == "probability" or "p_true" in c.scores]
        surest = max(map(self._confidence, judged), default=0.0)
        for candidate in judged:
            candidate.scores["weight"] = math.exp((self._confidence(candidate) - surest) / self.temperature)
        vote = weighted_vote(pool, lambda candidate: candidate.scores.get("weight", 0.0), "vote weighted by confidence")
        if measures or not pool.is_settled:
            return Plan(pool.k, measures, leader=vote.winner if judged else None)
        return vote

    def _confidence(self, candidate: Candidate) -> float:
        return candidate.scores["p_true"] if self.confidence == "p_true" else math.exp(candidate.mean_logprob)
