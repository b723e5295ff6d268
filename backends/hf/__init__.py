"""Local transformers models, on CPU, CUDA or MPS."""

from .backend import HF

__all__ = ["HF"]
