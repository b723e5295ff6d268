"""The top-level config keys and their defaults, shared by the SDK and every command."""

from collections.abc import Mapping
from dataclasses import field
from os import PathLike
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, InstanceOf, SkipValidation

from ..answers import AnswerKind, ModelAnswer
from ..backends import (
    Backend,
    Bindable,
    Check,
    Count,
    Ensemble,
    Generator,
    Name,
    Positive,
    Sampling,
    Share,
    StepScorer,
    options,
)
from ..records.result import Usage
from ..strategies import Auto, Strategy

MOST_CHAINS = 10_000


def _as_answer_kind(value: Any) -> Any:
    return ModelAnswer(value) if isinstance(value, type) else value


def _as_examples(value: Any) -> Any:
    """From a file's path; and each from a (question, reply) pair, or a mapping whose reply is under `answer`."""
    if isinstance(value, str | PathLike):
        from ..datasets import read_solved

        value = read_solved(str(value))
    return [_as_example(item) for item in value] if isinstance(value, list | tuple) else value or ()


def _as_example(item: Any) -> Any:
    if isinstance(item, Mapping):
        return {"reply" if key == "answer" else key: str(text) for key, text in item.items()}
    return dict(zip(("question", "reply"), item, strict=True)) if isinstance(item, list | tuple) else item


@options
class SolvedExample:
    question: Name
    reply: Name  # the whole of it, as the model should write one


@options
class Budget:
    """For one question. Once it is spent, live chains stop and the best finished one is returned."""

    tokens: Count | None = None  # generated tokens for one question
    cost: Positive | None = None  # US dollars for one question


@options
class Settings:
    groups: ClassVar[dict[str, str]] = {  # Hydra's config groups, with the default choice of each
        "generator": "hf",
        "evaluator": "same",
        "prm": "judge",
        "strategy": "auto",
        "answer": "math",
    }

    generator: SkipValidation[Generator]  # the backend that writes the chains, or several that share a vote
    strategy: InstanceOf[Strategy]  # how one chain is chosen
    answer: Annotated[InstanceOf[AnswerKind], BeforeValidator(_as_answer_kind)]  # the kind of answer
    evaluator: SkipValidation[Backend | None] = None  # the backend that scores and judges; by default the generator
    prm: SkipValidation[StepScorer | Bindable | None] = None  # the reward model
    k: Annotated[Count, Field(le=MOST_CHAINS)] = 6  # the most chains for one question
    seed: int = 0  # from which each chain's own follows
    prune: bool = True  # skip work that cannot change the answer
    sampling: Sampling = field(default_factory=Sampling)
    concurrency: Count = 32  # questions in flight
    deadline: Positive | None = None  # seconds for one question
    budget: Budget = field(default_factory=Budget)
    escalate: list[SkipValidation[Generator]] = field(default_factory=list)  # stronger generators, tried in turn
    escalate_below: Share = 0.85  # the confidence at which a question stays where it is
    system: str | None = None  # a system prompt
    examples: Annotated[tuple[SolvedExample, ...], BeforeValidator(_as_examples)] = ()  # few-shot, or their file

    def __post_init__(self) -> None:
        """Turn a list of generators and a scoring function into backends, and let `auto` choose."""
        if isinstance(self.generator, list | tuple):
            object.__setattr__(self, "generator", Ensemble(tuple(self.generator)))
        if callable(self.prm) and not hasattr(self.prm, "score_steps"):
            object.__setattr__(self, "prm", Check(self.prm))
        if isinstance(self.strategy, Auto):
            object.__setattr__(
                self, "strategy", Auto.given(self.generator, self.evaluator, self.prm, bool(self.escalate))
            )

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
