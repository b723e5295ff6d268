"""One problem of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..backends import Message


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    question: str
    gold: str | None
    num_options: int = 0  # of a multiple-choice question
    messages: tuple[Message, ...] = ()  # where it is a conversation, of which `question` is the transcript
    columns: Mapping[str, str] = field(default_factory=dict)  # the row's other short cells, such as its subject
    place: str = field(default="", compare=False)  # such as "problems.csv, line 7"

    @property
    def asked(self) -> str | tuple[Message, ...]:
        """What the model is asked, as `solve` takes it."""
        return self.messages or self.question
