"""Chains sampled elsewhere, streamed through the same loop as live ones."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from ..errors import BackendError, ConfigError
from ..options import Name, options
from ..protocols import Capability
from ..types import Chunk, Origin, Playhead, Request, ScoreRequest, Scores, StepRequest
from .recorded import RecordedChain
from .recording import Recording


@options
class Replay:
    """Recorded chains: a run's folder, batch output, lm-evaluation-harness samples or lists of completions."""

    path: Name  # the file or folder
    requests: Name | None = None  # a batch's request file; by default the one beside its output

    hints: ClassVar[dict[Capability, str]] = {
        Capability.LOGPROBS: "the recording has none",
        Capability.CONFIDENCES: "the recording has none",
        Capability.CERTAINTIES: "the recording has none",
        Capability.SCORE: "the recording has no answer_logprob",
        Capability.STEPS: "the recording has no step_scores",
    }

    @cached_property
    def _recording(self) -> Recording:
        return Recording(self.path, self.requests)

    @property
    def capabilities(self) -> set[Capability]:
        return {Capability.GENERATE, Capability.REPRODUCE, *self._recording.capabilities}

    def admit(self, strategy: Mapping[str, Any], k: int, seed: int) -> None:
        """Refuse settings under which the recorded chains would be a biased sample."""
        self._recording.admit(strategy, k, seed)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        chain = self._chain(request.origin)
        if chain.error:
            raise BackendError(f"the recorded chain failed: {chain.error}")
        assert request.origin
        yield replace(chain.chunk, playhead=Playhead(at_once=self._recording.was_cut(request.origin.question)))

    async def score(self, request: ScoreRequest) -> Chunk:
        if (recorded := self._chain(request.origin).answer_logprob) is None:
            raise self._missing("answer_logprob")
        return Chunk(request.text, [recorded])

    async def score_steps(self, request: StepRequest) -> Scores:
        if not (recorded := self._chain(request.origin).step_scores):
            raise self._missing("step_scores")
        return Scores(recorded)

    def _chain(self, origin: Origin | None) -> RecordedChain:
        if origin is None:
            raise ConfigError("replay knows only what was recorded; name a live evaluator, such as evaluator=hf")
        return self._recording.chain(origin)

    def _missing(self, name: str) -> BackendError:
        """As when a live call fails, that chain is out of the contest and the rest go on."""
        return BackendError(f"{self.path} has no {name} for this chain; name a live model to score it")
