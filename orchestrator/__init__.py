"""Sample several reasoning chains from a language model and pick the best."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)  # finds `backends` and `conf` when Python starts in a checkout

from .answers import answers_match, extract_answer
from .backends import (
    BackendError,
    ConfigError,
    ContextError,
    InputError,
    Message,
    MissingExtraError,
    OrchestratorError,
    Sampling,
)
from .core import Orchestrator
from .records.candidate import Candidate
from .records.problem import Problem
from .records.result import Result, Usage
from .records.trace import Event

__all__ = [
    "BackendError",
    "Candidate",
    "ConfigError",
    "ContextError",
    "Event",
    "InputError",
    "Message",
    "MissingExtraError",
    "Orchestrator",
    "OrchestratorError",
    "Problem",
    "Result",
    "Sampling",
    "Usage",
    "answers_match",
    "extract_answer",
]
