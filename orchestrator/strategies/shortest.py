"""The shortest chain wins: a baseline, since a sum of log-probs tends to favour it."""

import math

from ..backends import options
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import highest


@options
class Shortest:
    needs = Needs()

    def plan(self, pool: Pool) -> Plan | Decision:
        is_counted = all(candidate.tokens for candidate in pool.eligible)  # given chains may have no token counts

        def length(candidate: Candidate) -> int:
            return candidate.tokens if is_counted else len(candidate.text)

        decision = highest(pool.eligible, lambda c: -length(c), "fewest tokens" if is_counted else "fewest characters")
        if pool.is_settled:
            return decision
        leader = decision.winner
        limit = leader.tokens if leader and pool.prune and is_counted else math.inf
        return Plan(pool.k, stop=lambda candidate: candidate.tokens > limit, leader=leader)
