"""OpenAI, and any server that speaks its chat format."""

from .backend import OpenAI

__all__ = ["OpenAI"]
