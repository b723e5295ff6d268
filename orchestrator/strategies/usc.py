"""Universal self-consistency: the evaluator reads the responses and names the one most consistent with the rest."""

from .. import prompts
from ..backends import Capability, options
from ..measures import Consensus, TooLong
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan


@options
class UniversalSelfConsistency:
    template: str = prompts.CONSENSUS

    needs = Needs(evaluator=[Capability.JUDGE], whole_replies=True)

    def __post_init__(self) -> None:
        prompts.check_template(self.template, "question", "responses")

    def plan(self, pool: Pool) -> Plan | Decision:
        responses = [c for c in pool.candidates if c.is_complete and c.reply]
        if not pool.is_settled:
            return Plan(pool.k, leader=next(iter(responses), None))
        if len(responses) < 2:
            return Decision(next(iter(responses), None), "the only complete response")
        outcome = self._tournament(pool, tuple(responses))
        if isinstance(outcome, list):
            return Plan(pool.k, outcome, leader=responses[0])
        if silent := list(pool.measured.values()).count(None):
            return Decision(outcome, f"the judge named no response in {silent} of its rounds, so the first was kept")
        return Decision(outcome, "the judge found it the most consistent")

    def _tournament(self, pool: Pool, responses: tuple[Candidate, ...]) -> Candidate | list[Consensus]:
        """The winner, or the rounds to hold next. Too many responses for one prompt are split, never cut."""
        if len(responses) == 1:
            return responses[0]
        if (contest := Consensus(responses, self.template)) not in pool.measured:
            return [contest]
        if not isinstance(verdict := pool.measured[contest], TooLong):
            return verdict or responses[0]
        middle = (len(responses) + 1) // 2
        halves = [self._tournament(pool, half) for half in (responses[:middle], responses[middle:])]
        rounds = [contest for half in halves if isinstance(half, list) for contest in half]
        return rounds or self._tournament(pool, tuple(half for half in halves if isinstance(half, Candidate)))
