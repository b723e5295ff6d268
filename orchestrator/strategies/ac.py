"""Adaptive consistency (Aggarwal et al. 2023): vote, and stop once the leader is probably the true majority."""

from dataclasses import replace
from functools import cache
from math import comb

from ..backends import Share, options
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .sc import majority, top_two_counts


@options
class AdaptiveConsistency:
    threshold: Share = 0.95

    needs = Needs(votes=True, confidence=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        first, second = top_two_counts(pool)
        uncounted = pool.k - pool.num_counted
        is_sure = first > 0 and lead_probability(first, second) >= self.threshold
        if uncounted and not is_sure:
            # Starting only the chains that could end it by all agreeing gives what sampling one at a time would.
            enough = (more for more in range(1, uncounted) if lead_probability(first + more, second) >= self.threshold)
            return Plan(pool.num_counted + next(enough, uncounted))
        return replace(majority(pool), confidence=lead_probability(first, second))


@cache
def lead_probability(first: int, second: int) -> float:
    """P(Beta(first + 1, second + 1) > 0.5), as a binomial tail."""
    trials = first + second + 1
    return sum(comb(trials, wins) for wins in range(first + 1)) / (1 << trials)
