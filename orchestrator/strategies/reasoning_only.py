"""The chain with the highest log-prob wins: PiCSAR's first term alone."""

import math

from ..backends import Capability, options
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import highest


@options
class ReasoningOnly:
    needs = Needs(generator=[Capability.LOGPROBS])

    def plan(self, pool: Pool) -> Plan | Decision:
        decision = highest(pool.eligible, lambda candidate: candidate.logprob, "highest reasoning confidence")
        if pool.is_settled:
            return decision
        leader = decision.winner
        floor = leader.logprob if leader else -math.inf
        return Plan(pool.k, floor=floor if pool.prune else None, leader=leader)
