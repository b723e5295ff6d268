"""The SDK's keywords, typed so that a checker catches a misspelt one. `Settings` has their defaults."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict

from ..answers import AnswerKind
from ..backends import Backend, Bindable, CheckFunction, Generator, Sampling, StepScorer
from ..strategies import Strategy
from .settings import Budget, SolvedExample

Spec: TypeAlias = str | Mapping[str, Any]  # a name such as "hf:MODEL", or keys with an optional "name"
GeneratorSpec: TypeAlias = Spec | Generator | Sequence[Spec | Generator]
EvaluatorSpec: TypeAlias = Spec | Backend


class Keywords(TypedDict, total=False):
    prm: Spec | StepScorer | Bindable | CheckFunction | None
    strategy: Spec | Strategy | None
    answer: Spec | AnswerKind | type | None
    k: int
    seed: int
    prune: bool
    sampling: Sampling | Mapping[str, Any]
    concurrency: int
    deadline: float | None
    budget: Budget | Mapping[str, Any]
    escalate: str | Sequence[Spec | Generator]
    escalate_below: float
    system: str | None
    examples: str | PathLike[str] | Sequence[SolvedExample | Mapping[str, str] | tuple[str, str]]


class Changes(Keywords, total=False):
    generator: GeneratorSpec
    evaluator: EvaluatorSpec | None
