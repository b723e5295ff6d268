"""The user's own function as the reward model."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import field
from typing import Any, TypeAlias

from ..errors import BackendError, ConfigError, one_line
from ..options import options
from ..types import Scores, StepRequest

CheckFunction: TypeAlias = Callable[[str, str], float | Awaitable[float]]


@options
class Check:
    """`function(question, reply)` scores a whole visible reply from 0 to 1. A plain one runs in a thread."""

    function: CheckFunction = field(repr=False)

    scores_whole_replies = True

    @property
    def identity(self) -> str:
        """Its source where that can be read, so that a run with an edited check is another run."""
        with suppress(OSError, TypeError):
            return inspect.getsource(self.function)
        return getattr(self.function, "__qualname__", type(self.function).__qualname__)

    async def score_steps(self, request: StepRequest) -> Scores:
        try:
            score: Any = await asyncio.to_thread(self.function, request.question, request.reply)
            if inspect.isawaitable(score):
                score = await score
        except Exception as error:
            raise BackendError(f"the prm function raised {type(error).__name__}: {one_line(error)}") from error
        with suppress(TypeError, ValueError):
            if not isinstance(score, str) and 0 <= float(score) <= 1:
                return Scores([float(score)])
        raise ConfigError(f"the prm function returned {score!r:.40}; it must return a number from 0 to 1, or a bool")
