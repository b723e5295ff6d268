"""What the loop did with one question, and when."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Event:
    """`tokens` events report progress to a callback; a result's trace leaves them out."""

    kind: str  # start, fork, force, tokens, finish, score, floor, escalate or decide
    index: int | None  # of the chain
    detail: str
    seconds: float  # since work on the question began
    question: str = field(default="", repr=False)  # its text, since one callback may hear of many

    def to_dict(self) -> dict[str, object]:
        return {"kind": self.kind, "index": self.index, "detail": self.detail, "seconds": round(self.seconds, 3)}


Callback = Callable[[Event], None]


class Trace:
    """One question's clock and events, across every generator that works on it."""

    def __init__(self, question: str, callback: Callback | None = None) -> None:
        self.question, self.callback, self.began = question, callback, time.monotonic()
        self.events: list[Event] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def add(self, kind: str, index: int | None = None, detail: str = "") -> None:
        event = Event(kind, index, detail, self.seconds, self.question)
        if kind != "tokens":
            self.events.append(event)
        if self.callback:
            self.callback(event)
