"""A baseline: PiCSAR's first term alone."""

import math

from ..backends import Capability, options
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import best


@options
class ReasoningOnly:
    needs = Needs(generator=[Capability.LOGPROBS])

    def plan(self, pool: Pool) -> Plan | Decision:
        leader = best(pool.eligible, lambda candidate: candidate.logprob)
        if pool.is_settled:
            return Decision(leader, "highest reasoning confidence")
        floor = leader.logprob if leader else -math.inf
        return Plan(pool.k, floor=floor if pool.prune else None, leader=leader)
