"""Self-consistency: the most common answer wins."""

from ..backends import options
from ..records.pool import Pool
from .base import Decision, Needs, Plan


@options
class SelfConsistency:
    needs = Needs(votes=True, confidence=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        first, second = top_two_counts(pool)
        uncounted = pool.k - pool.num_counted
        if uncounted and not pool.prune:
            return Plan(pool.k)
        if uncounted and first <= second + uncounted:
            # The leader can still be caught. Start only as many chains as would settle it by all agreeing.
            return Plan(pool.num_counted + (second + uncounted - first) // 2 + 1)
        return majority(pool)


def top_two_counts(pool: Pool) -> tuple[int, int]:
    first, second, *_ = sorted([0, 0, *map(len, pool.classes)], reverse=True)
    return first, second


def majority(pool: Pool) -> Decision:
    """The first chain of the largest class. The confidence is its share of the chains counted."""
    for members in pool.classes:
        for candidate in members:
            candidate.scores["votes"] = len(members)
    if not (largest := max(pool.classes, key=len, default=None)):
        return Decision(None)
    return Decision(largest[0], f"{len(largest)} of {pool.num_counted} chains agree", len(largest) / pool.num_counted)
