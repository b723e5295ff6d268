"""Chains sampled elsewhere, streamed through the same loop as live ones."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

from ..errors import ConfigError, InputError
from ..options import Name, options
from ..protocols import Capability
from ..types import Chunk, Origin, Request, ScoreRequest, Scores, StepRequest
from .recordings import RecordedChain, RecordedProblem, Recordings

_STRIDE = 0.5  # nats by which every chain advances in one turn of the event loop


@options
class Replay:
    path: Name

    @cached_property
    def _recordings(self) -> Recordings:
        return Recordings(self.path)

    @cached_property
    def _find(self) -> Callable[[str], RecordedProblem]:
        return lru_cache(maxsize=64)(self._recordings.find)

    @property
    def capabilities(self) -> set[Capability]:
        recorded = {
            "token_logprobs": Capability.LOGPROBS,
            "token_confidences": Capability.CONFIDENCES,
            "token_certainties": Capability.CERTAINTIES,
            "answer_logprob": Capability.SCORE,
            "step_scores": Capability.STEPS,
        }
        present = {capability for name, capability in recorded.items() if name in self._recordings.fields}
        return {Capability.GENERATE, Capability.REPRODUCE, *present}

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Where pruning is on, all chains advance in step of their running sums, as on an engine that can pause."""
        chain = self._chain(request.origin).to_chunk()
        logprobs = chain.logprobs
        if not (logprobs and request.steering.best_first):
            yield chain
            return
        start = 0
        for end, total in _strides(logprobs):
            await asyncio.sleep(0)
            while request.steering.scoring:  # or a recording would outrun any live evaluator
                await asyncio.shield(request.steering.scoring)
            if end > start:
                yield chain.part(start, end)
                start = end
            if total < request.steering.floor and end < len(logprobs):
                yield Chunk(finish_reason="pruned")
                return

    async def score(self, request: ScoreRequest) -> Chunk:
        recorded = self._chain(request.origin).answer_logprob
        if recorded is None:
            raise self._missing("answer_logprob", request.origin)
        return Chunk(request.text, [recorded])

    async def score_steps(self, request: StepRequest) -> Scores:
        recorded = self._chain(request.origin).step_scores
        if not recorded:
            raise self._missing("step_scores", request.origin)
        return Scores(recorded)

    def _chain(self, origin: Origin | None) -> RecordedChain:
        if origin is None:
            raise ConfigError("replay knows only what was recorded; name a live evaluator, such as evaluator=hf")
        chains = self._find(origin.question).candidates
        if origin.index >= len(chains):
            raise InputError(f"{self.path} has only {len(chains)} chains for this question; set k={len(chains)}")
        return chains[origin.index]

    def _missing(self, name: str, origin: Origin | None) -> InputError:
        return InputError(f"{self.path} has no {name} for chain {origin and origin.index} of this question")


def _strides(logprobs: Sequence[float]) -> Iterator[tuple[int, float]]:
    """For each turn, how many tokens are out and their sum. One unlikely token waits only a bounded number."""
    level = 0
    for end, total in enumerate(accumulate(logprobs), 1):
        reached = math.floor(-total / _STRIDE)
        yield from [(end, total)] * min(reached - level, 32)
        level = reached
    yield end, total
