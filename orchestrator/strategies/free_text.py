"""Free text: where most replies have no short answer, the one that overlaps most with the others wins.

Other strategies see only chains with an answer, so one "Sure!" would beat five full replies. `OrFreeText` lets a
strategy decide only when such chains are at least half of the complete ones.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan, Strategy
from .ranking import best
from .usc import UniversalSelfConsistency

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han) are taken a character at a time.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


@dataclass(frozen=True)
class OrFreeText:
    strategy: Strategy

    @property
    def needs(self) -> Needs:
        return self.strategy.needs

    def plan(self, pool: Pool) -> Plan | Decision:
        step = self.strategy.plan(pool)
        if isinstance(self.strategy, UniversalSelfConsistency):  # it reads whole replies itself
            return step
        replies = [c for c in pool.candidates if c.is_complete and not c.tool_calls and c.visible_text]
        answered = sum(candidate.answer is not None for candidate in pool.candidates)
        unanswered = sum(reply.answer is None for reply in replies)
        k = 1 if self.needs.greedy else pool.k
        to_come = k - sum(not candidate.is_live for candidate in pool.candidates)
        if answered >= unanswered + to_come or (isinstance(step, Decision) and step.winner and not unanswered):
            return step
        if not to_come:
            return most_typical(replies)
        if isinstance(step, Decision) or unanswered > answered:
            return Plan(k, leader=next(iter(replies), None))
        return replace(step, floor=None)  # a short reply's score would cancel the long ones


def most_typical(replies: Sequence[Candidate]) -> Decision:
    for reply, overlap in zip(replies, overlaps([reply.visible_text for reply in replies]), strict=True):
        reply.scores["overlap"] = overlap
    rule = "highest word overlap with the other replies" if len(replies) > 1 else "the only reply"
    return Decision(best(replies, lambda reply: reply.scores["overlap"]), f"free text: {rule}")


def overlaps(texts: Sequence[str]) -> list[float]:
    """Each text's mean F1 against the others, over words and pairs of adjacent words."""
    bags = [_bag(text) for text in texts]
    totals = [0.0] * len(bags)
    for one, other in combinations(range(len(bags)), 2):
        f1 = 2 * len(bags[one] & bags[other]) / (len(bags[one]) + len(bags[other]) or 1)
        totals[one] += f1
        totals[other] += f1
    return [round(total / max(len(bags) - 1, 1), 9) for total in totals]  # rounded, so that equal texts tie


def _bag(text: str) -> set[tuple[object, int]]:
    """Repeats are numbered, so that a reply gains nothing by saying a common word more often than the others do."""
    words = _WORD.findall(text.casefold()) or text.split()
    return {(term, nth) for term, times in Counter([*words, *pairwise(words)]).items() for nth in range(times)}
