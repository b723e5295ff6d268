"""The chain whose answer the evaluator finds likeliest wins: PiCSAR's second term alone."""

from .. import prompts
from ..backends import Capability, options
from ..measures import AnswerConfidence
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import pick_best_measured


@options
class AnswerOnly:
    show_thinking: bool = False
    template: str = prompts.ANSWER_CONFIDENCE

    needs = Needs(evaluator=[Capability.SCORE])

    def __post_init__(self) -> None:
        prompts.check_template(self.template, "question", "reasoning")

    def plan(self, pool: Pool) -> Plan | Decision:
        return pick_best_measured(
            pool, "answer confidence", lambda candidate: AnswerConfidence(candidate, self.template, self.show_thinking)
        )
