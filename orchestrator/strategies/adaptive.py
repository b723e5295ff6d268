"""Our own: a few chains, a vote weighted by confidence, and more chains only while the leader is in doubt."""

import math
from statistics import fmean
from typing import Annotated

from pydantic import Field

from ..backends import Count, options
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import weighted_vote

_ODDS_PER_VOTE = 4  # a lead of one average vote makes the leader this many times likelier than the runner-up


@options
class Adaptive:
    threshold: Annotated[float, Field(gt=0.5, lt=1)] = 0.85  # the confidence at which to stop
    sharpness: Annotated[float, Field(ge=0, le=16)] = 2.0  # a chain with half the surprisal weighs 2**sharpness more
    patience: Count | None = None  # give up once no answer has more than one vote in this many chains

    needs = Needs(votes=True, confidence=True, logprobs_if_any=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        if pool.num_counted < len(pool.candidates):  # whole rounds only, or the quick chains would decide
            return Plan(len(pool.candidates))
        self._weigh(pool.eligible)
        first, second, *_ = sorted([0.0, 0.0, *(sum(map(_weight, members)) for members in pool.classes)], reverse=True)
        confidence = 1 / (1 + _ODDS_PER_VOTE ** (second - first))
        counted, most_votes = pool.num_counted, max(map(len, pool.classes), default=0)
        if confidence >= self.threshold:
            why = "the leader is clear"
        elif counted >= pool.k:
            why = "still in doubt at the limit"
        elif self.patience and 0 < most_votes * self.patience <= counted:
            why = "still in doubt, with too little agreement to go on"
        else:
            needed_lead = math.log(self.threshold / (1 - self.threshold), _ODDS_PER_VOTE)
            return Plan(counted + max(1, round(needed_lead - (first - second))))
        winner = weighted_vote(pool, _weight, why).winner
        return Decision(winner, f"{why} after {counted} chains", confidence if winner else None)

    def _weigh(self, candidates: list[Candidate]) -> None:
        """Weights average 1. Without log-probs, a chain's length stands in for its surprisal."""
        if not candidates:
            return
        if all(candidate.token_logprobs for candidate in candidates):
            surprisals = [-candidate.logprob for candidate in candidates]
        else:
            surprisals = [candidate.tokens or len(candidate.text) for candidate in candidates]
        weights = [(1 + surprisal) ** -self.sharpness for surprisal in surprisals]
        mean = fmean(weights)
        for candidate, weight in zip(candidates, weights, strict=True):
            candidate.scores["weight"] = weight / mean


def _weight(candidate: Candidate) -> float:
    return candidate.scores["weight"]
