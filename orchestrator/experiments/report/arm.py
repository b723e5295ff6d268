"""One row of a comparison: a method at one k, over all its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...config.identity import digest
from ...config.objects import TARGET
from .labels import Config, backend_name, differences, made_distinct, setting, strategy_name, titled
from .results import Results
from .runs import Run
from .statistics import Array, Estimate, bootstrap

STOPS_EARLY = "the strategy stops before all k chains are written"


@dataclass(eq=False)
class Arm:
    label: str  # of the method, whatever k is
    runs: list[Run]  # one for each seed

    @property
    def method(self) -> Config:
        return self.runs[0].method

    @property
    def k(self) -> int | None:
        return self.runs[0].k

    @property
    def title(self) -> str:
        return f"{self.label}, k={self.k}" if self.k else self.label

    @property
    def repeat(self) -> str:
        """What each of its runs is. A replay draws no new chains, so its runs are not independent samples."""
        return "shuffle" if self.runs[0].is_replay else "seed"

    @property
    def results(self) -> list[Results]:
        return [run.results for run in self.runs]

    @cached_property
    def problems(self) -> Array:
        """Seeds x problems."""
        return np.stack([results.problems for results in self.results])

    @property
    def graded(self) -> Array:
        return np.asarray(self.problems["graded"][0])

    @property
    def chains(self) -> Array:
        """Seeds x problems x k. Like `score`, only for an arm that has whole pools."""
        return np.stack([results.chains for results in self.results])

    @property
    def score_names(self) -> list[str]:
        return [name for name in self.results[0].scores if all(name in results.scores for results in self.results)]

    def score(self, name: str) -> Array:
        return np.stack([results.scores[name] for results in self.results])

    def times_right(self, correct: Array | None = None) -> Array:
        """For each graded problem, under how many seeds it is right: as the strategy chose, or by `correct`."""
        return np.asarray((self.problems["correct"] if correct is None else correct)[:, self.graded].sum(axis=0))

    def estimate(self, correct: Array | None = None) -> Estimate | None:
        return bootstrap(self.times_right(correct) / len(self.runs)) if self.graded.any() else None

    @cached_property
    def accuracy(self) -> Estimate | None:
        return self.estimate()

    def mean(self, name: str) -> float | None:
        """Per problem. A failed one used less than it needed, so it is left out."""
        values = self.problems[name][~self.problems["failed"]]
        return None if not len(values) or np.isnan(values).any() else float(values.mean())

    @cached_property
    def why_no_pools(self) -> str | None:
        """Why its chains are not a fair sample of k from the generator; None if they are."""
        answered = self.problems[~self.problems["failed"]]
        if self.k is None:
            return "it does not sample"
        if self.method.get("prune"):
            return "pruning drops the chains that cannot win (run with prune=false to keep them)"
        if answered["limited"].any():
            return "a deadline or budget ended some problems early"
        if answered["escalated"].any():
            return "escalated problems have another generator's chains"
        if answered["forked"].any() or (answered["chains"] > self.k).any():
            return "its chains build on one another"
        if not len(answered) or answered["stopped_chains"].any() or (answered["chains"] != self.k).any():
            return STOPS_EARLY
        if any(results.chains.shape[1] != self.k for results in self.results):
            return "every problem failed in one of its runs"
        return None

    @property
    def pool_key(self) -> str:
        """Equal for arms of one comparison whose chains are drawn and scored alike."""
        is_proxy = self.runs[0].needs["proxy"]
        return digest([_drawing(self.method), self.method["evaluator"] if is_proxy else None])


def label_methods(methods: Sequence[Config], generator: Config) -> list[str]:
    """The strategy's name, with whatever a reader would not assume of it, and whatever tells it from the others."""
    named = [_name(method, generator) for method in methods]
    drawings, labels = [_drawing(method) for method in methods], []
    for method, (name, details) in zip(methods, named, strict=True):
        namesakes = [other for other, its in zip(methods, named, strict=True) if its == (name, details)]
        labels.append(titled(name, details + differences(_drawing(method), drawings) + differences(method, namesakes)))
    return made_distinct(labels, methods)


def _drawing(method: Config) -> Config:
    return {key: method.get(key) for key in ("sampling", "answer", "system", "examples")}


def _name(method: Config, generator: Config) -> tuple[str, list[str]]:
    name, details = strategy_name(method["strategy"])
    if prm := method.get("prm"):
        details.append(backend_name(prm))
    if (evaluator := method.get("evaluator", generator)) != generator:
        details.append(f"evaluator={backend_name(evaluator)}")
    details += [f"then {backend_name(stronger)}" for stronger in method.get("escalate", ())]
    budget = {f"budget.{key}": value for key, value in method["budget"].items() if key != TARGET}
    details += [setting(key, value) for key, value in {"deadline": method.get("deadline"), **budget}.items() if value]
    return name, [*details, "pruned"] if method.get("prune") else details
