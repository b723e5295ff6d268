"""Decides which runs are compared: those of one generator on the very same problems, each counted once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ...config.identity import digest
from .arm import Arm, label_methods
from .document import counted
from .labels import backend_name, tell_apart, titled
from .runs import Run

T = TypeVar("T")


@dataclass
class Comparison:
    dataset: str
    generator: str
    arms: list[Arm]
    left_out: list[Run]  # unfinished or wholly failed

    @property
    def title(self) -> str:
        return f"{self.generator} on {self.dataset}"

    @property
    def runs(self) -> list[Run]:
        return [run for arm in self.arms for run in arm.runs]

    @property
    def ids(self) -> list[str]:
        return self.runs[0].results.ids

    @property
    def is_finished(self) -> bool:
        return self.runs[0].is_finished

    @property
    def num_graded(self) -> int:
        return int(self.arms[0].graded.sum())

    @cached_property
    def contenders(self) -> list[Arm]:
        """The arms to test. Pruning changes no answer, so a pruned arm would only repeat its unpruned twin."""
        twins = grouped(self.arms, lambda arm: (digest({**arm.method, "prune": None}), arm.k))
        kept = [max(arms, key=lambda arm: (len(arm.runs), not arm.method.get("prune"))) for arms in twins]
        return [arm for arm in self.arms if arm in kept] if self.num_graded else []

    @property
    def whole(self) -> list[Arm]:
        """The graded arms whose chains can be analysed."""
        return [arm for arm in self.arms if not arm.why_no_pools] if self.num_graded else []

    @property
    def labels(self) -> list[str]:
        """Of the methods. A label's place here gives it its colour in every figure."""
        return list(dict.fromkeys(arm.label for arm in (*self.contenders, *self.arms)))

    @property
    def by_k(self) -> dict[int | None, list[Arm]]:
        """The contenders at each k. One that does not sample is among them at every k."""
        contenders = self.contenders
        sizes: Sequence[int | None] = sorted({arm.k for arm in contenders if arm.k}) or [None]
        return {k: [arm for arm in contenders if arm.k in (k, None)] for k in sizes}


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """Gives each run that is not compared a `status`."""
    groups = grouped(runs, lambda run: (run.digest, digest(run.generator)))
    generators = [group[0].generator for group in groups]
    names = tell_apart([backend_name(generator) for generator in generators], generators)
    datasets, comparisons = _dataset_names(runs), []
    for generator, group in zip(names, groups, strict=True):
        distinct = _without_repeats(group)
        if kept := _on_the_same_problems(distinct):
            left_out = [run for run in distinct if run not in kept]
            comparisons.append(Comparison(datasets[group[0].digest], generator, _arms(kept), left_out))
    return sorted(comparisons, key=lambda comparison: (comparison.generator, comparison.dataset))


def _dataset_names(runs: Sequence[Run]) -> dict[str, str]:
    """By digest. One name may stand for several sets of problems, as after a change of `dataset.limit`."""
    names = {}
    for namesakes in grouped({run.digest: run for run in reversed(runs)}.values(), lambda run: run.dataset):
        for run in namesakes:
            details = [counted(run.planned, "problem")] if len(namesakes) > 1 else []
            if sum(other.planned == run.planned for other in namesakes) > 1:
                details.append(f"#{run.digest[:6]}")
            names[run.digest] = titled(run.dataset, details)
    return names


def _without_repeats(runs: Sequence[Run]) -> list[Run]:
    kept = []
    for repeats in grouped(runs, lambda run: (digest(run.method), run.k, run.seed)):
        fullest, *others = sorted(repeats, key=lambda run: (-len(run.results.ids), run.num_failed))
        kept.append(fullest)
        for run in others:
            run.status = f"counted once: the settings it uses are those of {fullest.name}"
    return kept


def _on_the_same_problems(runs: Sequence[Run]) -> list[Run]:
    """The finished runs. Failing those, the unfinished ones, cut down to the problems that all have done."""
    for run in runs:
        done = len(run.results.ids)
        if done and run.num_failed == done:
            run.status = f"left out: every problem failed, {done:,} of {run.planned:,} tried"
        elif not run.is_finished:
            run.status = f"left out: unfinished, {done:,} of {run.planned:,} done"
    usable = [run for run in runs if run.num_failed < len(run.results.ids)]
    if finished := [run for run in usable if run.is_finished]:
        return finished
    kept: list[Run] = []
    shared: set[str] = set()
    for run in sorted(usable, key=lambda run: -len(run.results.ids)):
        remaining = shared.intersection(run.results.ids) if kept else set(run.results.ids)
        if not kept or 2 * len(remaining) >= len(kept[0].results.ids):  # one just begun must not blank the rest
            kept, shared = [*kept, run], remaining
    for run in kept:
        run.status = f"provisional: {len(run.results.ids):,} of {run.planned:,} done"
        run.results = run.results.only(shared)
    return kept


def _arms(runs: Sequence[Run]) -> list[Arm]:
    groups = grouped(runs, lambda run: (digest(run.method), run.k))
    labels = label_methods([group[0].method for group in groups], runs[0].generator)
    arms = [Arm(label, _without_copies(group)) for label, group in zip(labels, groups, strict=True)]
    return sorted(arms, key=lambda arm: (arm.k or 0, arm.label))


def _without_copies(seeds: Sequence[Run]) -> list[Run]:
    """A seed that changed no chain, as at temperature 0 or on a server that ignores it, is no second sample."""
    kept: list[Run] = []
    for run in sorted(seeds, key=lambda run: (run.num_failed, run.seed or 0)):
        if original := next((other for other in kept if run.results.has_chains_of(other.results)), None):
            run.status = f"counted once: its chains are copies of those of {original.name}"
        else:
            kept.append(run)
    return sorted(kept, key=lambda run: run.seed or 0)
