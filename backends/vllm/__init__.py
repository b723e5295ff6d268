"""vLLM in this process."""

from .backend import VLLM

__all__ = ["VLLM"]
