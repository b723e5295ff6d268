"""Problems with their gold answers: from a preset, the hub or the user's own file."""

from .dataset import Dataset, Demo, Hub
from .example import Example
from .presets import GPQA, SVAMP, MinervaMath, OlympiadBench, TheoremQA
from .solved import read_solved

__all__ = [
    "GPQA",
    "SVAMP",
    "Dataset",
    "Demo",
    "Example",
    "Hub",
    "MinervaMath",
    "OlympiadBench",
    "TheoremQA",
    "read_solved",
]
