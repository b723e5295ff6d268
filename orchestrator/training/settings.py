"""The keys of `orchestrator train`."""

import os
from dataclasses import field
from typing import Annotated, Any, ClassVar

from pydantic import Field, InstanceOf

from ..answers import AnswerKind
from ..backends import ConfigError, Count, Name, Positive, Sampling, options
from .advantages import check_lambda

_LARGEST_AUTOMATIC_BATCH = 8


@options
class Progrs:
    steps: Count = 10  # each draws one batch of rollouts
    problems: Count = 4  # per step, over all processes
    updates: Count = 1  # optimiser steps that share a step's rollouts; clipping acts from the second on
    lambda_prm: float = 0.5  # the weight of the reward model's bonus
    centering: bool = True  # centre wrong rollouts' bonuses on zero
    coherence: bool = True  # shrink the score of steps that vary
    outcome_only: bool = False  # use no reward model
    epsilon_low: Positive = 0.2  # the clipping range below 1
    epsilon_high: Positive = 0.28  # and above
    eval_every: Count = 50  # steps; there is also an evaluation before the first and after the last
    eval_samples: Count = 1  # per held-out problem
    max_prompt_tokens: Count | None = None  # training problems with a longer prompt are left out

    def __post_init__(self) -> None:
        check_lambda(self.lambda_prm)

    @property
    def uses_prm(self) -> bool:
        return bool(self.lambda_prm) and not self.outcome_only


@options
class FitPRM:
    backbone: Name | None = None  # the model under the head; by default the generator's
    continuations: Count = 8  # from each prefix
    epochs: Count = 3
    labels: Name | None = None  # the folder of an earlier fit, whose labels are used again
    concurrency: Count = 16  # problems being labelled at once


@options
class Lora:
    rank: Annotated[int, Field(ge=0)] = 16  # 0 trains every weight
    alpha: Positive | None = None  # by default twice the rank
    modules: list[str] = field(default_factory=list)  # by default every linear layer but the output


@options
class TrainSettings:
    groups: ClassVar[dict[str, str]] = {
        "generator": "hf",
        "prm": "judge",
        "answer": "math",
        "task": "progrs",
        "dataset": "arithmetic",
        "heldout": "split",
    }

    generator: Any
    task: InstanceOf[Progrs] | InstanceOf[FitPRM]  # train the policy, or fit a reward model
    answer: InstanceOf[AnswerKind]
    dataset: Any  # the problems to train on
    heldout: Any = None  # a `Split`, a dataset, or datasets by name
    skip_ungraded: bool = False  # leave out problems without a gold answer, instead of refusing them
    skip_overlap: bool = False  # likewise, training problems that are also held out
    prm: Any = None
    k: Count = 8  # rollouts per problem
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    output: Name | None = None  # by default a folder under runs/, named after the settings
    sampling: Sampling = field(default_factory=Sampling)
    lora: Lora = field(default_factory=Lora)
    learning_rate: Positive | None = None  # by default it suits the task, and LoRA or full weights
    batch_size: Count | None = None  # chains per backward pass, in each process
    save_every: Count = 25  # steps
    report_to: list[str] = field(default_factory=list)  # trackers, by transformers' names for them
    trainer: dict[str, Any] = field(default_factory=dict)  # more arguments for TRL's or transformers' config

    def __post_init__(self) -> None:
        if self.sampling.temperature == 0:
            raise ConfigError("at sampling.temperature=0 all of a problem's rollouts are the same; raise it")
        if isinstance(self.task, Progrs):
            self._check_groups(self.task)
        elif count_processes() > 1:
            raise ConfigError("task=prm runs in one process; start it without a launcher")

    @property
    def micro_batch(self) -> int:
        if self.batch_size or not isinstance(self.task, Progrs):
            return self.batch_size or _LARGEST_AUTOMATIC_BATCH
        return max(size for size in range(1, _LARGEST_AUTOMATIC_BATCH + 1) if self.rollouts_per_update % size == 0)

    @property
    def rollouts_per_update(self) -> int:
        """In one process."""
        assert isinstance(self.task, Progrs)
        return self.task.problems * self.k // (count_processes() * self.task.updates)

    def _check_groups(self, task: Progrs) -> None:
        if self.k < 2:
            raise ConfigError("k=1 leaves a rollout nothing to be compared with; set k to 2 or more")
        if self.sampling.stop or self.sampling.thinking_budget:
            raise ConfigError("training has no sampling.stop or thinking_budget: a rollout must learn to end by itself")
        if self.sampling.extra:
            raise ConfigError("training has no sampling.extra; TRL's own settings go under trainer")
        rollouts, processes, size = task.problems * self.k, count_processes(), self.batch_size or 1
        if rollouts % (share := processes * task.updates * size):
            raise ConfigError(
                f"a step's {rollouts} rollouts (task.problems={task.problems} x k={self.k}) must be a multiple of "
                f"{share} ({processes} process(es) x task.updates={task.updates} x batch_size={size})"
            )


def count_processes() -> int:
    """As a launcher announces it, which is known before torch is imported."""
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"
