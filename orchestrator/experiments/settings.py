"""The keys of `orchestrator run`, beyond those that every command has."""

from dataclasses import field
from typing import Any, ClassVar

from pydantic import InstanceOf

from ..answers import MathAnswer
from ..backends import Count, Name, Positive, Spend, options
from ..backends.types import Strings
from ..config import describe
from ..config.objects import TARGET, locate
from ..config.settings import Settings
from ..datasets import Dataset, Demo
from .executors import Executor, Local


@options
class Cap:
    """On what a whole run or sweep pays for, before any resume too. Stored chains are free."""

    tokens: Count | None = None  # generated tokens for the whole command
    cost: Positive | None = None  # US dollars for the whole command

    @property
    def is_set(self) -> bool:
        return bool(self.tokens or self.cost)

    def reached_by(self, paid: Spend) -> str | None:
        if self.tokens and paid.generated_tokens >= self.tokens:
            return "cap.tokens"
        return "cap.cost" if self.cost and (paid.cost or 0.0) >= self.cost else None


@options
class RunSettings(Settings):
    groups: ClassVar[dict[str, str]] = Settings.groups | {"dataset": "demo", "executor": "local"}

    prune: bool = False  # skip work that cannot change the answer; the analyses need full pools
    dataset: InstanceOf[Dataset] = field(default_factory=Demo)  # the problems
    executor: InstanceOf[Executor] = field(default_factory=Local)  # where they are solved
    output: Name | None = None  # the run's folder; by default one under runs/, named after the config
    store: Name | None = "runs/samples.sqlite"  # the sample store, or null
    reuse: bool = False  # take each server to have the model that it had before, without asking
    cap: Cap = field(default_factory=Cap)
    report_to: Strings = ()  # trackers: tensorboard, wandb or mlflow


def answer_for(dataset: Dataset, node: Any) -> Any:
    """The config's `answer` node, with the dataset's own kind and grading beneath whatever the user set."""
    if not isinstance(node, dict) or TARGET not in node or locate(node[TARGET]) not in (MathAnswer, type(dataset.kind)):
        return node
    return describe(dataset.kind) | {key: value for key, value in node.items() if key != TARGET}
