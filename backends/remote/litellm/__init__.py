"""Every other provider, through LiteLLM."""

from .backend import LiteLLM

__all__ = ["LiteLLM"]
