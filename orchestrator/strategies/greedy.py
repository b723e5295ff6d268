"""One chain at temperature 0."""

from ..backends import options
from ..records.pool import Pool
from .base import Decision, Needs, Plan


@options
class Greedy:
    needs = Needs(greedy=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        if not pool.candidates or pool.candidates[0].is_live:
            return Plan(chains=1)
        return Decision(next(iter(pool.eligible), None), "the only chain")
