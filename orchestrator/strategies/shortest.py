"""A baseline: the shortest chain, which a sum of log-probs tends to favour."""

import math

from ..backends import options
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import best


@options
class Shortest:
    needs = Needs()

    def plan(self, pool: Pool) -> Plan | Decision:
        is_counted = all(candidate.tokens for candidate in pool.eligible)  # given chains may have no token counts

        def length(candidate: Candidate) -> int:
            return candidate.tokens if is_counted else len(candidate.text)

        leader = best(pool.eligible, lambda candidate: -length(candidate))
        if pool.is_settled:
            return Decision(leader, "fewest tokens" if is_counted else "fewest characters")
        limit = leader.tokens if leader and pool.prune and is_counted else math.inf
        return Plan(pool.k, stop=lambda candidate: candidate.tokens > limit, leader=leader)
