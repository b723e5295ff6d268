"""Reward models: each scores the steps of a chain."""

from .base import RewardModel
from .check import Check, CheckFunction
from .judge import Judge
from .outcome import OutcomeRM
from .quantile import QuantilePRM
from .qwen import QwenPRM
from .replayed import ReplayedSteps
from .shepherd import ShepherdPRM
from .skywork import SkyworkPRM

__all__ = [
    "Check",
    "CheckFunction",
    "Judge",
    "OutcomeRM",
    "QuantilePRM",
    "QwenPRM",
    "ReplayedSteps",
    "RewardModel",
    "ShepherdPRM",
    "SkyworkPRM",
]
