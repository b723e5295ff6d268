"""Self-consistency: the most common answer wins."""

from collections import Counter
from dataclasses import replace

from ..backends import options
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import tie_note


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
        return replace(majority(pool), confidence=_share_once_settled(pool))


def top_two_counts(pool: Pool) -> tuple[int, int]:
    first, second, *_ = sorted([0, 0, *map(len, pool.classes)], reverse=True)
    return first, second


def majority(pool: Pool) -> Decision:
    """The first chain of the largest class."""
    for members in pool.classes:
        for candidate in members:
            candidate.scores["votes"] = len(members)
    if not pool.classes:
        return Decision(None)
    most = max(map(len, pool.classes))
    winner, *tied = (members[0] for members in pool.classes if len(members) == most)
    return Decision(winner, f"{most} of {pool.num_counted} chains agree{tie_note(tied)}")


def _share_once_settled(pool: Pool) -> float | None:
    """The leader's share of the first chains that settle the vote. Pruning draws the same ones."""
    founders = {candidate: members[0] for members in pool.classes for candidate in members}
    votes = Counter[Candidate]()
    first = second = counted = 0
    for counted, candidate in enumerate(pool.counted, 1):
        if candidate in founders:
            votes[founders[candidate]] += 1
            first, second, *_ = [count for _, count in votes.most_common(2)] + [0]
        if first > second + pool.k - counted:
            break
    return first / counted if first else None
