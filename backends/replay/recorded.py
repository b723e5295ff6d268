"""A recorded problem and its chains, whatever the format they were read from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..protocols import Capability
from ..types import Chunk


@dataclass(frozen=True)
class RecordedChain:
    chunk: Chunk
    answer_logprob: float | None = None
    step_scores: Sequence[float] = ()
    error: str | None = None

    @classmethod
    def failed(cls, error: str) -> "RecordedChain":
        return cls(Chunk(finish_reason="error"), error=error)

    @property
    def capabilities(self) -> set[Capability]:
        recorded = {
            Capability.LOGPROBS: self.chunk.logprobs,
            Capability.CONFIDENCES: self.chunk.confidences,
            Capability.CERTAINTIES: self.chunk.certainties,
            Capability.SCORE: self.answer_logprob is not None,
            Capability.STEPS: self.step_scores,
        }
        return {capability for capability, values in recorded.items() if values}


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str  # the question; a conversation reads as a transcript, as in `Problem.text`
    last_turn: str  # of the user
    messages: Sequence[Mapping[str, Any]] = ()  # where there are several

    @classmethod
    def of(cls, asked: object) -> "Prompt | None":
        """From a text or OpenAI's chat messages, less any reply at their end. None for anything else."""
        if isinstance(asked, str):
            return cls(asked, asked) if asked.strip() else None
        if not isinstance(asked, list) or not all(isinstance(turn, dict) and "role" in turn for turn in asked):
            return None
        last = max((at for at, turn in enumerate(asked) if turn["role"] == "user"), default=None)
        if last is None:
            return None
        turns = [{"role": _role(turn), "content": text_of(turn.get("content"))} for turn in asked[: last + 1]]
        if len(turns) == 1:
            return cls.of(turns[0]["content"])
        transcript = "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in turns)
        return cls(transcript, turns[-1]["content"], turns)


@dataclass(frozen=True, slots=True)
class RecordedProblem:
    """One line's, or one request's. Its chains stay on disk until they are needed."""

    place: str  # such as "pool.jsonl, line 7"
    prompt: Prompt
    read_chains: Callable[[], list[RecordedChain]]
    context: str = ""  # what else the model may have been shown, such as options or a passage
    error: str | None = None  # why it has no chains


def text_of(content: object) -> str:
    """A message's content, which may come in parts."""
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return str(content or "")


def _role(turn: Mapping[str, Any]) -> str:
    return "system" if turn["role"] == "developer" else str(turn["role"])
