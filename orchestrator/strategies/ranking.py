"""The two ways to turn scores into a choice. Ties go to the first chain, by its `order`."""

import math
from collections.abc import Callable, Iterable, Sequence

from ..measures import Measure
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Plan

Score = Callable[[Candidate], float]


def best(candidates: Iterable[Candidate], score: Score) -> Candidate | None:
    return min(candidates, key=lambda candidate: (-score(candidate), candidate.order), default=None)


def pick_best(pool: Pool, name: str, score: Score) -> Plan | Decision:
    """Wait for all k chains and take the highest `score`, which is shown as `name`."""
    for candidate in pool.eligible:
        if name not in candidate.scores:
            candidate.scores[name] = score(candidate)
    leader = best(pool.eligible, lambda candidate: candidate.scores[name])
    return Decision(leader, f"highest {name}") if pool.is_settled else Plan(pool.k, leader=leader)


def weighted_vote(pool: Pool, weight: Score, reason: str) -> Decision:
    """The heaviest chain of the heaviest class of answers. The confidence is that class's share of the weight."""
    totals = [math.fsum(map(weight, members)) for members in pool.classes]
    if not totals:
        return Decision(None)
    heaviest = max(totals)
    winner = best(pool.classes[totals.index(heaviest)], weight)
    return Decision(winner, reason, heaviest / sum(totals) if min(totals) >= 0 < heaviest else 0.0)


def unmeasured(pool: Pool, measure: Callable[[Candidate], Measure]) -> Sequence[Measure]:
    """The measure of each eligible chain that has not had it yet."""
    return [wanted for candidate in pool.eligible if (wanted := measure(candidate)) not in pool.measured]


def pick_best_measured(pool: Pool, name: str, measure: Callable[[Candidate], Measure]) -> Plan | Decision:
    """Measure every eligible chain as it ends, and take the highest value."""
    values = {c: pool.measured[taken] for c in pool.eligible if (taken := measure(c)) in pool.measured}
    leader = best(values, values.__getitem__)
    if (measures := unmeasured(pool, measure)) or not pool.is_settled:
        return Plan(pool.k, measures, leader=leader)
    return Decision(leader, f"highest {name}")
