"""What solving a question returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ..backends import OrchestratorError, Spend
from .candidate import Candidate
from .trace import Event


@dataclass(frozen=True)
class Usage:
    """What the strategy needed. A prompt counts once per call, as providers bill it."""

    roles: Mapping[str, Spend] = field(default_factory=dict)  # generator, evaluator, prm
    evaluator_calls: int = 0  # every call that is not a chain

    @cached_property
    def total(self) -> Spend:
        return sum(self.roles.values(), Spend())

    @property
    def prompt_tokens(self) -> int:
        return self.total.prompt_tokens

    @property
    def generated_tokens(self) -> int:
        return self.total.generated_tokens

    @property
    def cost(self) -> float | None:
        return self.total.cost

    def __add__(self, other: "Usage") -> "Usage":
        added = {role: self.roles.get(role, Spend()) + spend for role, spend in other.roles.items()}
        return Usage({**self.roles, **added}, self.evaluator_calls + other.evaluator_calls)

    def to_dict(self) -> dict[str, Any]:
        roles = {role: asdict(spend) for role, spend in self.roles.items()}
        return asdict(self.total) | {"evaluator_calls": self.evaluator_calls, "roles": roles}


@dataclass(frozen=True)
class Result:
    question: str
    candidates: list[Candidate] = field(default_factory=list)
    selected: int | None = None
    reason: str = ""  # why this chain won, or why none did
    confidence: float | None = None  # in the answer, from 0 to 1, where the strategy measures it
    usage: Usage = field(default_factory=Usage)
    trace: list[Event] = field(default_factory=list, repr=False)
    limit: str | None = None  # the deadline or budget that ended the work early
    proxy: bool = False  # the reasoning log-probs are the evaluator's, not the generator's
    tier: int = 0  # which generator of an escalation wrote the candidates
    error: str | None = None
    classes: list[list[int]] = field(default_factory=list, repr=False)  # of a vote: the chains that agreed, by index
    parsed: Any = None  # with `answer=Model`, the winning reply as an instance of that class
    exception: OrchestratorError | None = field(default=None, repr=False)  # behind `error`

    @property
    def winner(self) -> Candidate | None:
        return None if self.selected is None else self.candidates[self.selected]

    @property
    def answer(self) -> str | None:
        return self.winner.answer if self.winner else None

    @property
    def text(self) -> str | None:
        return self.winner.text if self.winner else None

    @property
    def truncated_share(self) -> float:
        """The share of chains that the token limit cut off."""
        endings = [candidate.finish_reason for candidate in self.candidates if not candidate.is_paused]
        return endings.count("length") / (len(endings) or 1)

    @property
    def forced_share(self) -> float:
        """The share of chains whose thinking was closed for them, to get an answer."""
        forced = [candidate.is_forced for candidate in self.candidates if not candidate.is_paused]
        return sum(forced) / (len(forced) or 1)

    def to_row(self, id: str | None = None, gold: str | None = None, correct: bool | None = None) -> dict[str, Any]:
        """One line of `results.jsonl`, and what `solve --json` prints."""
        names = (
            "selected",
            "reason",
            "confidence",
            "limit",
            "proxy",
            "tier",
            "truncated_share",
            "forced_share",
            "error",
        )
        return {
            "id": id,
            "question": self.question,
            "gold": gold,
            "answer": self.answer,
            "correct": correct,
            **{name: getattr(self, name) for name in names},
            "classes": self.classes,
            "usage": self.usage.to_dict(),
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "trace": [event.to_dict() for event in self.trace],
        }
