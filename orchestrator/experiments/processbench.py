"""Scores a reward model on ProcessBench: does it find a solution's first wrong step, and pass one that has none?"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, harmonic_mean, quantiles
from typing import Any

from .. import config, runtime
from ..backends import BackendError, ConfigError, Count, InputError, Name, Replay, Share, StepRequest, options
from ..config.settings import Settings
from ..config.sharing import BackendCache
from ..datasets.files import File
from ..datasets.hub import hub_records
from ..datasets.record import Record
from ..search.calls import CountedCalls
from ..search.roles import Roles
from ..strategies import PRMRerank

_HUB, _SUBSETS = "Qwen/ProcessBench", ("gsm8k", "math", "olympiadbench", "omnimath")
_NO_ERROR = -1
_THRESHOLDS = [percent / 100 for percent in range(1, 100)]
_DRAWS = 10_000

Progress = Callable[[int, int], None]  # solutions scored, and of how many


@options
class ProcessBenchSettings(Settings):
    path: Name | None = None  # a file of solutions; by default the hub's Qwen/ProcessBench
    subset: Name | None = None  # such as gsm8k; by default all
    limit: Count | None = None  # solutions of each subset, evenly spaced, since those with an error come first
    threshold: Share = 0.5  # a step that scores less is taken for wrong


@dataclass(frozen=True)
class Solution:
    id: str
    subset: str
    problem: str
    steps: tuple[str, ...]
    label: int  # the first wrong step, counted from 0
    scores: Sequence[float] = ()
    failure: Exception | None = None

    def is_judged_rightly(self, threshold: float) -> bool:
        first_wrong = next((at for at, score in enumerate(self.scores) if score < threshold), _NO_ERROR)
        return not self.failure and first_wrong == self.label


def evaluate(
    overrides: Sequence[str] = (),
    config_dir: config.Folder = None,
    config_name: str | None = None,
    *,
    on_progress: Progress | None = None,
    **values: Any,
) -> dict[str, Any]:
    """`orchestrator processbench`. Keywords are config keys, as for `Orchestrator`; objects stay the caller's."""
    settings = config.load(overrides, config_dir, config_name, values=values, schema=ProcessBenchSettings)
    solutions = _read(settings)
    backends = BackendCache()
    try:
        shared = backends.share(replace(settings, strategy=PRMRerank()))
        roles = Roles.assign(shared, shared.generator, chains_given=True)
        if isinstance(roles.prm, Replay):
            raise ConfigError("prm=replay has scores only for its own chains; name a reward model")
        roles.require_installed()
        scored = runtime.run(_score_all(roles, solutions, on_progress))
    finally:
        runtime.run(backends.aclose(keep=values.values()))
    if all(solution.failure for solution in scored) and scored[0].failure:
        raise scored[0].failure
    return _summary(scored, settings.threshold)


def _read(settings: ProcessBenchSettings) -> list[Solution]:
    subsets: dict[str, list[Solution]] = {}
    for solution in _solutions(settings):
        subsets.setdefault(solution.subset, []).append(solution)
    if not subsets:
        raise InputError(f"{settings.path or _HUB} holds no solutions")
    if settings.subset and settings.subset not in subsets:
        raise InputError(f"{settings.path} has no subset {settings.subset}, only {', '.join(subsets)}")
    chosen = [_spaced(subset, settings.limit) for name, subset in subsets.items() if settings.subset in (None, name)]
    for subset in chosen:
        if len({solution.label == _NO_ERROR for solution in subset}) < 2:
            raise InputError(f"F1 needs solutions with an error and without, and {subset[0].subset} has only one kind")
    return [solution for subset in chosen for solution in subset]


def _solutions(settings: ProcessBenchSettings) -> Iterator[Solution]:
    if settings.path:
        path = Path(settings.path).expanduser()
        yield from (_solution(record, path.stem) for record in File(path, ["problem"]).records())
    else:
        for name in [settings.subset] if settings.subset else _SUBSETS:
            yield from (_solution(record, name) for record in hub_records(_HUB, None, name, None))


def _solution(record: Record, source: str) -> Solution:
    problem, steps, label = record.text("problem"), record.value("steps"), record.text("label")
    if not (problem and label and steps and isinstance(steps, list) and all(isinstance(step, str) for step in steps)):
        raise record.fault('expected a "problem", its "steps" as a list of texts, and a "label"')
    if (label := label.removesuffix(".0")) not in map(str, range(_NO_ERROR, len(steps))):
        raise record.fault(f"the label is {label!r:.20}; expected the first wrong step, 0 to {len(steps) - 1}, or -1")
    id = record.text("id") or record.place
    subset = id.partition("-")[0]
    return Solution(id, subset if subset in _SUBSETS else source, problem, tuple(steps), int(label))


def _spaced(solutions: list[Solution], limit: int | None) -> list[Solution]:
    count = min(limit or len(solutions), len(solutions))
    return [solutions[(2 * at + 1) * len(solutions) // (2 * count)] for at in range(count)]


async def _score_all(roles: Roles, solutions: Sequence[Solution], on_progress: Progress | None) -> list[Solution]:
    calls, done = CountedCalls(roles), 0

    async def score(solution: Solution) -> Solution:
        nonlocal done
        try:
            solution = replace(solution, scores=await _step_scores(calls, solution))
        except (BackendError, InputError) as error:
            solution = replace(solution, failure=error)
        done += 1
        if on_progress:
            on_progress(done, len(solutions))
        return solution

    return await runtime.each(score, solutions, roles.settings.concurrency)


async def _step_scores(calls: CountedCalls, solution: Solution) -> list[float]:
    """A model that gives one score for a whole reply is asked about the solution up to each step."""

    async def up_to(count: int) -> list[float]:
        steps = solution.steps[:count]
        return await calls.score_steps(StepRequest(solution.problem, steps, reply="\n\n".join(steps)))

    num_steps = len(solution.steps)
    if len(scores := await up_to(num_steps)) == 1:
        return [*[(await up_to(count))[-1] for count in range(1, num_steps)], *scores]
    if len(scores) != num_steps:
        raise BackendError(f"the reward model gave {len(scores)} scores for {num_steps} steps")
    return scores


def _summary(solutions: Sequence[Solution], threshold: float) -> dict[str, Any]:
    names = dict.fromkeys(solution.subset for solution in solutions)
    subsets = {name: [solution for solution in solutions if solution.subset == name] for name in names}
    first = next(iter(subsets.values()))
    tuned = max(_THRESHOLDS, key=lambda value: (_f1(first, value), -abs(value - threshold)))
    figures = {name: _figures(subset, threshold) | {"tuned_f1": _f1(subset, tuned)} for name, subset in subsets.items()}
    return {
        **{key: fmean(subset[key] for subset in figures.values()) for key in ("f1", "tuned_f1")},
        "threshold": threshold,
        "tuned_threshold": tuned,
        "subsets": figures,
        "failures": {solution.id: str(solution.failure) for solution in solutions if solution.failure},
        "step_scores": {solution.id: solution.scores for solution in solutions if not solution.failure},
    }


def _figures(solutions: Sequence[Solution], threshold: float) -> dict[str, Any]:
    """The interval is from each accuracy's Jeffreys posterior."""
    kinds, rng = _verdicts(solutions, threshold), random.Random(0)
    shapes = [(sum(kind) + 0.5, kind.count(False) + 0.5) for kind in kinds]
    draws = [(rng.betavariate(*shapes[0]), rng.betavariate(*shapes[1])) for _ in range(_DRAWS)]
    low, *_, high = quantiles((2 * first * second / (first + second) for first, second in draws), n=40)
    f1 = _f1(solutions, threshold)
    return {
        "solutions": len(solutions),
        "error_accuracy": fmean(kinds[0]),
        "correct_accuracy": fmean(kinds[1]),
        "f1": f1,
        "f1_interval": [min(low, f1), max(high, f1)],
    }


def _f1(solutions: Sequence[Solution], threshold: float) -> float:
    return float(harmonic_mean(map(fmean, _verdicts(solutions, threshold))))


def _verdicts(solutions: Sequence[Solution], threshold: float) -> list[list[bool]]:
    """Whether each solution is judged rightly: those with an error, then those without."""
    return [
        [solution.is_judged_rightly(threshold) for solution in solutions if (solution.label == _NO_ERROR) == is_sound]
        for is_sound in (False, True)
    ]
