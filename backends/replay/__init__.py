"""Chains sampled elsewhere."""

from .backend import Replay
from .formats import RecordedDataset, recorded_dataset
from .pools import CHAIN_COLUMNS

__all__ = ["CHAIN_COLUMNS", "RecordedDataset", "Replay", "recorded_dataset"]
