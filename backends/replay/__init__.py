"""Chains sampled elsewhere."""

from .backend import Replay

__all__ = ["Replay"]
