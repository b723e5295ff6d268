"""Strategies, one to a file. See `base.py` for what a strategy is."""

from ..records.fork import Fork
from ..records.pool import Pool
from .ac import AdaptiveConsistency
from .adaptive import Adaptive
from .answer_only import AnswerOnly
from .auto import Auto
from .base import Decision, Needs, Plan, Strategy
from .cisc import CISC
from .deepconf import DeepConf
from .greedy import Greedy
from .p_true import PTrue
from .picsar import PiCSAR
from .prm import PRMRerank
from .ranking import best, highest, pick_best, pick_best_measured, unmeasured, weighted_vote
from .reasoning_only import ReasoningOnly
from .sc import SelfConsistency
from .self_certainty import SelfCertainty
from .shortest import Shortest
from .usc import UniversalSelfConsistency

__all__ = [
    "CISC",
    "Adaptive",
    "AdaptiveConsistency",
    "AnswerOnly",
    "Auto",
    "Decision",
    "DeepConf",
    "Fork",
    "Greedy",
    "Needs",
    "PRMRerank",
    "PTrue",
    "PiCSAR",
    "Plan",
    "Pool",
    "ReasoningOnly",
    "SelfCertainty",
    "SelfConsistency",
    "Shortest",
    "Strategy",
    "UniversalSelfConsistency",
    "best",
    "highest",
    "pick_best",
    "pick_best_measured",
    "unmeasured",
    "weighted_vote",
]
