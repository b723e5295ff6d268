"""A chat model as a process reward model: each step is a user turn, which it answers with + or -."""

from dataclasses import replace
from typing import Any

from ..hf import HF
from ..options import Name, options
from ..protocols import Capability, capabilities, choose
from ..types import ChoiceRequest, Message, Scores, StepRequest


@options
class Judge:
    model: Name | None = None  # a local model; by default the evaluator judges
    backend: Any = None  # any backend that can score, instead of `model`
    instruction: str = (
        "I will show you a problem and a solution, one step at a time. "
        "Reply + if the step is correct and - if it is not."
    )

    def __post_init__(self) -> None:
        if self.model and self.backend is None:
            object.__setattr__(self, "backend", HF(self.model))
        if self.model and self.model != getattr(self.backend, "model", None):
            raise ValueError("give model or backend, not both")

    @property
    def is_default(self) -> bool:
        """The user has chosen nothing about it."""
        return self == Judge()

    def bind(self, generator: object, evaluator: object) -> "Judge":
        return self if self.backend else replace(self, backend=evaluator)

    @property
    def capabilities(self) -> set[Capability]:
        can = capabilities(self.backend)
        recorded = Capability.GENERATE in can and Capability.JUDGE not in can
        return {Capability.STEPS} if Capability.SCORE in can and not recorded else set()

    async def score_steps(self, request: StepRequest) -> Scores:
        return await choose(self.backend, self.conversation(request))

    def conversation(self, request: StepRequest) -> ChoiceRequest:
        opening = f"{self.instruction}\n\n{request.question}\n\n" if self.instruction else f"{request.question} "
        turns = [opening + request.steps[0], *request.steps[1:]]
        messages = tuple(message for turn in turns for message in (Message("user", turn), Message("assistant", "+")))
        return ChoiceRequest(messages, ("+", "-"))
