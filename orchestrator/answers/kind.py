"""What an answer is, and what a kind of answer must provide."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True)
class Answer:
    value: str
    """Cleaned: what users see and what is compared."""
    span: str
    """Exactly as the chain wrote it."""


@runtime_checkable
class AnswerKind(Protocol):
    """A prompt, an extractor and an equivalence."""

    @property
    def instruction(self) -> str:
        """Follows the question, and tells the model how to state its answer. May be empty."""

    def extract(self, text: str) -> Answer | None:
        """The answer in a reply whose thinking has been removed."""

    def matches(self, gold: str, answer: str) -> bool:
        """Whether two values are the same answer. May block; called from any thread."""
