"""Self-certainty (arXiv 2502.18581): rank chains by how far their token distributions are from uniform, then vote."""

from statistics import fmean

from ..backends import Capability, Positive, options
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import pick_best, weighted_vote


@options
class SelfCertainty:
    vote: bool = True  # a Borda vote; otherwise the most certain chain wins
    power: Positive = 0.5

    @property
    def needs(self) -> Needs:
        return Needs(generator=[Capability.CERTAINTIES], votes=self.vote, confidence=self.vote)

    def plan(self, pool: Pool) -> Plan | Decision:
        step = pick_best(pool, "certainty", lambda candidate: fmean(candidate.token_certainties))
        if isinstance(step, Plan) or not self.vote:
            return step
        ranked = sorted(pool.eligible, key=lambda candidate: -candidate.scores["certainty"])
        weights = {candidate: (len(ranked) - place) ** self.power for place, candidate in enumerate(ranked)}
        return weighted_vote(pool, weights.__getitem__, "Borda vote by self-certainty")
