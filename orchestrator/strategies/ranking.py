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


def highest(candidates: Sequence[Candidate], score: Score, reason: str) -> Decision:
    """The best chain, with a word on any other answer that scored the same."""
    if (winner := best(candidates, score)) is None:
        return Decision(None)
    rivals = [other for other in candidates if score(other) == score(winner) and other.answer != winner.answer]
    return Decision(winner, reason + tie_note(rivals))


def tie_note(rivals: Sequence[Candidate]) -> str:
    """For a decision's reason. `rivals` lost only by coming later."""
    answers = list(dict.fromkeys(f"{rival.answer or f'chain {rival.index}':.40}" for rival in rivals))
    return f"; a tie with {', '.join(answers[:3])}{', ...' * (len(answers) > 3)}, so the first won" if rivals else ""


def pick_best(pool: Pool, name: str, score: Score) -> Plan | Decision:
    """Wait for all k chains and take the highest `score`, which is shown as `name`."""
    for candidate in pool.eligible:
        if name not in candidate.scores:
            candidate.scores[name] = score(candidate)
    decision = highest(pool.eligible, lambda candidate: candidate.scores[name], f"highest {name}")
    return decision if pool.is_settled else Plan(pool.k, leader=decision.winner)


def weighted_vote(pool: Pool, weight: Score, reason: str) -> Decision:
    """The heaviest chain of the heaviest class of answers. The confidence is that class's share of the weight."""
    totals = [math.fsum(map(weight, members)) for members in pool.classes]
    if not totals:
        return Decision(None)
    heaviest = max(totals)
    first, *tied = (members for members, total in zip(pool.classes, totals, strict=True) if total == heaviest)
    reason += tie_note([members[0] for members in tied])
    return Decision(best(first, weight), reason, heaviest / sum(totals) if min(totals) >= 0 < heaviest else 0.0)


def unmeasured(pool: Pool, measure: Callable[[Candidate], Measure]) -> Sequence[Measure]:
    """The measure of each eligible chain that has not had it yet."""
    return [wanted for candidate in pool.eligible if (wanted := measure(candidate)) not in pool.measured]


def pick_best_measured(pool: Pool, name: str, measure: Callable[[Candidate], Measure]) -> Plan | Decision:
    """Measure every eligible chain as it ends, and take the highest value."""
    values = {c: pool.measured[taken] for c in pool.eligible if (taken := measure(c)) in pool.measured}
    decision = highest(list(values), values.__getitem__, f"highest {name}")
    if (measures := unmeasured(pool, measure)) or not pool.is_settled:
        return Plan(pool.k, measures, leader=decision.winner)
    return decision
