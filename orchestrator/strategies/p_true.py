"""p(True): the chain whose answer the evaluator is surest is right."""

from .. import prompts
from ..backends import Capability, options
from ..measures import Verdict
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import pick_best_measured


@options
class PTrue:
    template: str = prompts.VERDICT

    needs = Needs(evaluator=[Capability.SCORE])

    def __post_init__(self) -> None:
        prompts.check_template(self.template, "question", "answer")

    def plan(self, pool: Pool) -> Plan | Decision:
        return pick_best_measured(pool, "p(True)", lambda candidate: Verdict(candidate, self.template))
