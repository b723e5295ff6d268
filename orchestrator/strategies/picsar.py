"""PiCSAR: the highest log p(reasoning | question) + log p(answer | reasoning, question) wins.

Both terms are at most 0, so a chain's running sum bounds its final score from above. Once one chain is fully
scored, any chain whose sum is below that score cannot win: it is cancelled, or never sent to the evaluator.
"""

import math

from .. import prompts
from ..backends import Capability, options
from ..measures import AnswerConfidence
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import highest


@options
class PiCSAR:
    normalize: bool = False  # divide the first term by its token count
    proxy: bool = False  # for a generator without log-probs: the evaluator supplies the first term too, as a mean
    show_thinking: bool = False  # to the evaluator
    template: str = prompts.ANSWER_CONFIDENCE

    def __post_init__(self) -> None:
        prompts.check_template(self.template, "question", "reasoning")

    @property
    def needs(self) -> Needs:
        return Needs(generator=[Capability.LOGPROBS], evaluator=[Capability.SCORE], proxy=self.proxy)

    def plan(self, pool: Pool) -> Plan | Decision:
        scored = [c for c in pool.eligible if "answer_logprob" in c.scores]
        waiting = [c for c in pool.eligible if "answer_logprob" not in c.scores]
        for candidate in scored:
            candidate.scores["total"] = self._reasoning(candidate) + candidate.scores["answer_logprob"]
        decision = highest(scored, lambda c: c.scores["total"], "highest sum of reasoning and answer confidence")
        leader = decision.winner

        floor = leader.scores["total"] if leader else -math.inf
        if pool.prune:
            waiting = [c for c in waiting if self._reasoning(c) >= floor]
        if pool.is_settled and not waiting:
            return decision
        if pool.prune:  # one call at a time, likeliest first: its score may spare the others theirs
            waiting = [] if pool.pending else sorted(waiting, key=self._reasoning, reverse=True)[:1]
        measures = [AnswerConfidence(c, self.template, self.show_thinking) for c in waiting]
        # A mean can rise as a chain grows, so it bounds only a finished one.
        return Plan(pool.k, measures, floor if pool.prune and not self._is_mean else None, leader=leader)

    @property
    def _is_mean(self) -> bool:
        """Another model finds each token so unlikely that its sum would always choose the shortest reply."""
        return self.normalize or self.proxy

    def _reasoning(self, candidate: Candidate) -> float:
        return candidate.mean_logprob if self._is_mean else candidate.logprob
