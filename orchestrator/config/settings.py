"""The top-level config keys and their defaults, shared by the SDK and every command."""

from dataclasses import field
from typing import ClassVar

from pydantic import InstanceOf, SkipValidation

from ..answers import AnswerKind
from ..backends import Backend, Bindable, Count, Generator, Positive, Sampling, Share, StepScorer, options
from ..records.result import Usage
from ..strategies import Strategy


@options
class Budget:
    """For one question. Once it is spent, live chains stop and the best finished one is returned."""

    tokens: Count | None = None  # generated
    cost: Positive | None = None  # US dollars


@options
class Settings:
    groups: ClassVar[dict[str, str]] = {  # Hydra's config groups, with the default choice of each
        "generator": "hf",
        "evaluator": "same",
        "prm": "judge",
        "strategy": "picsar",
        "answer": "math",
    }

    generator: SkipValidation[Generator]  # what each backend can do is checked against the strategy's needs
    strategy: InstanceOf[Strategy]
    answer: InstanceOf[AnswerKind]
    evaluator: SkipValidation[Backend | None] = None  # None is the generator
    prm: SkipValidation[StepScorer | Bindable | None] = None
    k: Count = 6
    seed: int = 0
    prune: bool = True
    sampling: Sampling = field(default_factory=Sampling)
    concurrency: Count = 32  # questions in flight
    deadline: Positive | None = None  # seconds for one question
    budget: Budget = field(default_factory=Budget)
    escalate: list[SkipValidation[Generator]] = field(default_factory=list)  # stronger generators, tried in turn
    escalate_below: Share = 0.85  # the confidence at which a question stays where it is

    @property
    def is_limited(self) -> bool:
        return bool(self.deadline or self.budget.tokens or self.budget.cost)

    def exhausted(self, usage: Usage, seconds: float) -> str | None:
        """The name of a limit that has been reached."""
        limits = {
            "deadline": (seconds, self.deadline),
            "token budget": (usage.generated_tokens, self.budget.tokens),
            "money budget": (usage.cost or 0.0, self.budget.cost),
        }
        return next((name for name, (used, limit) in limits.items() if limit and used >= limit), None)
