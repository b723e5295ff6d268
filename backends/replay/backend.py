"""Chains sampled elsewhere, streamed through the same loop as live ones."""

from collections.abc import AsyncGenerator, Callable
from functools import cached_property, lru_cache
from hashlib import blake2b

from ..errors import ConfigError, InputError
from ..options import Name, options
from ..protocols import Capability
from ..types import Chunk, Origin, Playhead, Request, ScoreRequest, Scores, StepRequest
from .recordings import RecordedChain, RecordedProblem, Recordings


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
        chain = self._chain(request.origin).to_chunk()
        chain.playhead = Playhead()
        yield chain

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
        return chains[_order(len(chains), origin)[origin.index]]

    def _missing(self, name: str, origin: Origin | None) -> InputError:
        return InputError(f"{self.path} has no {name} for chain {origin and origin.index} of this question")


def _order(count: int, origin: Origin) -> list[int]:
    """The file's order for seed 0; for any other seed, a shuffle that is this question's own."""
    if origin.seed == 0:
        return list(range(count))
    salt = f"{origin.seed} {origin.question}".encode()
    return sorted(range(count), key=lambda index: blake2b(b"%d %b" % (index, salt), digest_size=8).digest())
