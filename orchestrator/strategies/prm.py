"""PRM reranking: a reward model scores each step; the best chain wins, or the answer with the most score."""

from ..backends import Capability, options
from ..measures import StepScores
from ..records.candidate import Candidate
from ..records.pool import Pool
from ..steps import AGGREGATES, Aggregate
from .base import Decision, Needs, Plan
from .ranking import best, unmeasured, weighted_vote


@options
class PRMRerank:
    aggregate: Aggregate = "min"
    vote: bool = False

    @property
    def needs(self) -> Needs:
        return Needs(prm=[Capability.STEPS], votes=self.vote, confidence=self.vote)

    def plan(self, pool: Pool) -> Plan | Decision:
        scored = [candidate for candidate in pool.eligible if candidate.step_scores]
        for candidate in scored:
            if "prm" not in candidate.scores:
                candidate.scores["prm"] = AGGREGATES[self.aggregate](candidate.step_scores)
        if (measures := unmeasured(pool, StepScores)) or not pool.is_settled:
            return Plan(pool.k, measures, leader=best(scored, _reward))
        if self.vote:
            return weighted_vote(pool, _reward, f"vote weighted by the {self.aggregate} of step scores")
        return Decision(best(scored, _reward), f"highest {self.aggregate} of step scores")


def _reward(candidate: Candidate) -> float:
    return candidate.scores["prm"]
