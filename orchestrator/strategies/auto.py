"""The best strategy that the backends and the question allow: a vote, unless you name a scorer."""

from dataclasses import field

from ..backends import Capability, capabilities, options
from ..records.pool import Pool
from .base import Decision, Needs, Plan, Strategy
from .picsar import PiCSAR
from .prm import PRMRerank
from .sc import SelfConsistency

_CHOICES: dict[str, Strategy] = {
    "sc": SelfConsistency(),
    "picsar": PiCSAR(),
    "prm": PRMRerank(),
    "prm with a vote": PRMRerank(vote=True),
}


@options
class Auto:
    choice: str = field(default="sc", repr=False, init=False)  # it follows from the other settings

    @classmethod
    def given(cls, generator: object, evaluator: object, prm: object, escalates: bool) -> "Auto":
        """A reward model that the user named decides, and an evaluator is put to use. Escalation needs a vote."""
        auto = cls()
        if prm is not None and not getattr(prm, "is_default", False):
            choice = "prm with a vote" if escalates else "prm"
        elif evaluator is None or escalates:
            choice = "sc"
        elif Capability.LOGPROBS in capabilities(generator) and Capability.SCORE in capabilities(evaluator):
            choice = "picsar"
        else:
            choice = "sc"
        object.__setattr__(auto, "choice", choice)
        return auto

    @property
    def needs(self) -> Needs:
        return _CHOICES[self.choice].needs

    def plan(self, pool: Pool) -> Plan | Decision:
        return _CHOICES[self.choice].plan(pool)
