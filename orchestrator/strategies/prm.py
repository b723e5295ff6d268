"""PRM reranking: a reward model scores each step; the best chain wins, or the answer with the most score."""

from collections.abc import Sequence

from ..backends import Capability, options
from ..measures import StepScores
from ..records.candidate import Candidate
from ..records.pool import Pool
from ..steps import AGGREGATES, Aggregate
from .base import Decision, Needs, Plan
from .ranking import highest, weighted_vote

_FIRST_ROUND = 2


@options
class PRMRerank:
    aggregate: Aggregate = "min"
    vote: bool = False

    @property
    def needs(self) -> Needs:
        return Needs(prm=[Capability.STEPS], votes=self.vote, confidence=self.vote, whole_replies=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        scored = [candidate for candidate in pool.replies if candidate.step_scores]
        for candidate in scored:
            if "prm" not in candidate.scores:
                candidate.scores["prm"] = AGGREGATES[self.aggregate](candidate.step_scores)
        measures = [StepScores(candidate) for candidate in pool.replies if not candidate.step_scores]
        rule = "score by the prm function" if pool.has_check else f"{self.aggregate} of step scores"
        decision = highest(scored, _reward, f"highest {rule}")
        if self.vote and 2 * sum(map(len, pool.classes)) >= len(pool.replies):  # else most have no answer to vote for
            decision = weighted_vote(pool, _reward, f"vote weighted by the {rule}")
        is_perfect = pool.has_check and not self.vote and any(_reward(candidate) == 1 for candidate in scored)
        if is_perfect and decision.winner and (step := _unbeatable(pool, decision.winner, measures)):
            return step
        if measures or not pool.is_settled:
            return Plan(self._num_chains(pool, measures), measures, leader=decision.winner if scored else None)
        return decision

    def _num_chains(self, pool: Pool, measures: Sequence[StepScores]) -> int:
        """A reply may pass a check outright, so then chains are drawn in rounds, each as large as all before."""
        if not (pool.has_check and pool.prune) or self.vote:
            return pool.k
        is_busy = measures or any(candidate.is_live for candidate in pool.candidates)
        return len(pool.candidates) if is_busy else max(_FIRST_ROUND, 2 * len(pool.candidates))


def _unbeatable(pool: Pool, perfect: Candidate, measures: Sequence[StepScores]) -> Plan | Decision | None:
    """Only an earlier chain can still take the win from one with the best possible score."""
    earlier = [measure for measure in measures if measure.candidate.index < perfect.index]
    if earlier or any(candidate.is_live for candidate in pool.candidates[: perfect.index]):
        return Plan(0, earlier, stop=lambda chain: chain.index > perfect.index, leader=perfect) if pool.prune else None
    if pool.prune or (pool.is_settled and not measures):
        return Decision(perfect, "the first reply with the best possible score")
    return None


def _reward(candidate: Candidate) -> float:
    return candidate.scores.get("prm", 0.0)
