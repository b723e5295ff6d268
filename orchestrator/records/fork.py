"""The one way to make a chain: some of a parent's tokens, some inserted text, and one more sampled segment."""

from dataclasses import dataclass

from .candidate import Candidate


@dataclass(frozen=True)
class Fork:
    """Equal forks are started once. With no parent it is the root chain number `branch`."""

    parent: Candidate | None
    branch: int = 0  # tells siblings apart: each samples with a seed of its own
    keep: int | None = None  # of the parent's tokens; None is all but an end token
    insert: str = ""  # never counted in a log-prob
    stop: tuple[str, ...] = ()  # the segment pauses after the token that completes one
    max_tokens: int | None = None  # the segment pauses after so many

    def __post_init__(self) -> None:
        object.__setattr__(self, "stop", (self.stop,) if isinstance(self.stop, str) else tuple(self.stop))
        if self.branch < 0 or (self.keep or 0) < 0:
            raise ValueError("a fork's branch and keep cannot be negative")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ValueError("a fork's max_tokens must be at least 1")
        if not all(self.stop):
            raise ValueError("a fork's stop strings cannot be empty")
