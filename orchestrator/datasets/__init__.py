"""Problems with their gold answers: from a preset, the hub or the user's own file."""

from .dataset import Dataset, Demo, Example, Hub
from .presets import GPQA, SVAMP, MinervaMath, OlympiadBench, TheoremQA

__all__ = ["GPQA", "SVAMP", "Dataset", "Demo", "Example", "Hub", "MinervaMath", "OlympiadBench", "TheoremQA"]
