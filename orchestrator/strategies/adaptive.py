"""A vote that stops once more chains are unlikely to change the winner, or no longer worth their tokens.

Chains are drawn in rounds. The lead that ends the vote shrinks as `k` is used up, since a question that is still close
after many chains is one whose two best answers are about equally often right. `benchmarks/adaptive.py` has the
pools that the constants were fitted on.
"""

import math
from dataclasses import replace
from statistics import fmean
from typing import Annotated

from pydantic import Field

from ..backends import Count, options
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import weighted_vote

_FIRST_LEAD = 2.9  # votes
_SHRINKING = 0.42  # how fast the lead shrinks, for each doubling of k
_GROWTH = 0.25  # a round adds this share of the chains so far, which keeps the rounds few
_THINKING_TOKENS, _THINKING_SHARPNESS = 1024, 1.5
_CALIBRATION = (0.32, 1.26)  # the log-odds of being right, from those of the leader's share: intercept and slope


@options
class Adaptive:
    threshold: Annotated[float, Field(gt=0.5, lt=1)] | None = None  # stop at this confidence, and not by the lead
    sharpness: Annotated[float, Field(ge=0, le=16)] | None = None  # a chain half as long weighs 2**sharpness more
    patience: Count | None = None  # give up once no answer has more than one vote in this many chains

    needs = Needs(votes=True, confidence=True)
    version = 2

    def plan(self, pool: Pool) -> Plan | Decision:
        counted = pool.num_counted
        if counted < len(pool.candidates):  # whole rounds only, or the quick chains would decide
            return Plan(len(pool.candidates))
        self._weigh(pool.eligible)
        first, second, *_ = sorted([0.0, 0.0, *(sum(map(_weight, members)) for members in pool.classes)], reverse=True)
        lacking = _needed_lead(counted, pool.k) - (first - second)
        confidence = _confidence(first, counted)
        if first and (confidence >= self.threshold if self.threshold else lacking <= 0 and counted < pool.k):
            why = "more chains are unlikely to change the winner"
        elif counted >= pool.k:
            why = "the leader at the limit"
        elif self.patience and 0 < max(map(len, pool.classes), default=0) * self.patience <= counted:
            why = "still in doubt, with too little agreement to go on"
        else:
            return Plan(counted + max(1, math.ceil(lacking + _GROWTH * counted)))
        decision = weighted_vote(pool, _weight, f"{why} after {counted} chains")
        return replace(decision, confidence=confidence if decision.winner else None)

    def _weigh(self, candidates: list[Candidate]) -> None:
        """Weights average 1."""
        if candidates:
            sharpness = _sharpness(candidates) if self.sharpness is None else self.sharpness
            weights = [(1 + (candidate.tokens or len(candidate.text))) ** -sharpness for candidate in candidates]
            mean = fmean(weights)
            for candidate, weight in zip(candidates, weights, strict=True):
                candidate.scores["weight"] = weight / mean


def _needed_lead(counted: int, k: int) -> float:
    return float(_FIRST_LEAD * (1 - counted / k) ** (_SHRINKING * math.log2(k)))


def _sharpness(candidates: list[Candidate]) -> float:
    """Short chains are more often right only where the model thinks at length, and not on multiple choice."""
    thinks = fmean(candidate.tokens for candidate in candidates) >= _THINKING_TOKENS
    are_letters = all(len(answer := candidate.answer or "") == 1 and answer.isupper() for candidate in candidates)
    return _THINKING_SHARPNESS if thinks and not are_letters else 0.0


def _confidence(votes: float, counted: int) -> float:
    """An estimate of the chance that the leader is right. Chains without an answer count against it."""
    intercept, slope = _CALIBRATION
    return 1 / (1 + math.exp(-intercept - slope * math.log((votes + 1) / (counted - votes + 1))))


def _weight(candidate: Candidate) -> float:
    return candidate.scores["weight"]
