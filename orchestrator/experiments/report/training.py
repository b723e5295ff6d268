"""Training runs as curves. Runs that differ only in their seed are averaged."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...backends import InputError, one_line
from ...config.identity import digest, run_identity
from ...config.objects import TARGET
from ...training.folder import FORMAT, read_lines
from . import charts
from .comparison import grouped
from .document import Block, Column, Figure, Note, Row, Section, Table, counted
from .labels import Config, backend_name, tell_apart
from .statistics import Array, Estimate, t_interval

RECORD, LOG = "training.json", "training.jsonl"

_HELDOUT, _ROLLOUTS = "heldout_pass1", "rollouts"
_MOST_POINTS = 300
_TITLES = {
    _HELDOUT: "Held-out Pass@1 %",
    "accuracy": "Accuracy of rollouts %",
    "length_right": "Tokens in right answers",
    "length_wrong": "Tokens in wrong answers",
    "prm_right": "PRM score of right answers",
    "prm_wrong": "PRM score of wrong answers",
    "steps_per_chain": "Steps per chain",
    "truncated_share": "Truncated rollouts %",
}


@dataclass(frozen=True)
class Training:
    name: str
    task: str
    recipe: Config  # every setting that mattered but the seed
    seed: Any
    is_finished: bool
    metrics: Mapping[str, Mapping[int, float]]  # by name, then by step

    @property
    def last_step(self) -> int:
        return max(map(max, self.metrics.values()), default=-1)


def read_training(name: str, folder: Path) -> Training:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] != FORMAT:
            raise InputError(f"{folder} has format {record['format']}, and this version reads format {FORMAT}")
        metrics: dict[str, dict[int, float]] = defaultdict(dict)
        for row in read_lines(folder / LOG):
            for metric, value in row.items():
                if metric != "step" and isinstance(value, int | float) and math.isfinite(value):
                    metrics[metric][int(row["step"])] = value
        config = run_identity(record["config"])
        recipe = {key: value for key, value in config.items() if key != "seed"}
        recipe["generator"] = dict(config["generator"])
        return Training(name, record["task"], recipe, config.get("seed"), record["finished"], dict(metrics))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read the training run in {folder}: {one_line(error)}") from error


def training_sections(trainings: Sequence[Training]) -> Iterator[Section]:
    for runs in grouped(trainings, lambda training: training.task):
        groups = grouped(runs, lambda training: digest(training.recipe))
        configs = [group[0].recipe for group in groups]
        labels = tell_apart([backend_name(config["generator"]) for config in configs], configs)
        recipes = {label: _seeds(group) for label, group in zip(labels, groups, strict=True)}
        used = [run for seeds in recipes.values() for run in seeds]
        blocks: list[Block] = [_table(recipes), *_figures(recipes)]
        if unfinished := [run.name + ("" if run in used else " (left out)") for run in runs if not run.is_finished]:
            blocks.insert(0, Note(f"Unfinished: {'; '.join(unfinished)}."))
        if len({_heldout_key(config) for config in configs}) > 1:
            blocks.insert(0, Note("These runs hold out different problems, so their figures cannot be compared."))
        summary = (
            f"{counted(len(used), 'run')}. Curves are means over seeds, within a band from the lowest to the highest."
        )
        yield Section("Reward-model fitting" if runs[0].task == "prm" else "Training", summary, blocks)


def _heldout_key(recipe: Config) -> str:
    """A split is cut from the training problems, so it depends on them."""
    heldout = recipe.get("heldout") or {}
    return digest([heldout, recipe.get("dataset") if heldout.get(TARGET) == "Split" else None])


def _seeds(runs: Sequence[Training]) -> list[Training]:
    """One run for each seed. Unfinished ones would cut the others' curves short, so they count only on their own."""
    usable = [run for run in runs if run.is_finished] or [run for run in runs if run.metrics] or runs
    return [repeats[0] for repeats in grouped(usable, lambda run: run.seed)]


def _curve(runs: Sequence[Training], metric: str) -> tuple[list[int], Array]:
    """Steps, and the values: seeds x steps. A seed with no right answer in a step has no length of them, so NaN."""
    logged = [set(run.metrics.get(metric, ())) for run in runs]
    reached = min(run.last_step for run in runs)
    shared = set.union(*logged) if metric.endswith(("_right", "_wrong")) else set.intersection(*logged)
    steps = sorted(step for step in shared if step <= reached)
    return steps, np.array([[run.metrics.get(metric, {}).get(step) for step in steps] for run in runs], float)


def _table(recipes: Mapping[str, Sequence[Training]]) -> Table:
    caption = "At the last evaluation, unless marked before training. Any brackets are 95% t-intervals over seeds."
    rows = [
        {Column("Run"): label, Column("Seeds", "count"): len(runs), **_outcome(runs)} for label, runs in recipes.items()
    ]
    return Table("training", "Held-out results", rows, caption)


def _outcome(runs: Sequence[Training]) -> Row:
    row: dict[Column, float | Estimate | None] = {}
    for metric in runs[0].metrics:
        steps, values = _curve(runs, metric)
        if steps and metric.startswith(_HELDOUT):
            name = f"{metric.removeprefix(_HELDOUT).lstrip('/')} Pass@1".lstrip()
            row[Column("Step", "count")] = steps[-1]
            row[Column("Rollouts", "count")] = runs[0].metrics.get(_ROLLOUTS, {}).get(steps[-1])
            row[Column(f"{name} before %", "percent")] = _over_seeds(values[:, 0], 1) if steps[0] == 0 else None
            row[Column(f"{name} after %", "percent")] = _over_seeds(values[:, -1], 1) if steps[-1] else None
        elif steps and metric.startswith("heldout"):
            row[Column(metric, "fine")] = _over_seeds(values[:, -1], math.inf)
    return row


def _over_seeds(values: Array, highest: float) -> float | Estimate:
    if len(values) == 1:
        return float(values[0])
    interval = t_interval(list(values))
    return Estimate(interval.value, max(interval.low, 0), min(interval.high, highest))


def _figures(recipes: Mapping[str, Sequence[Training]]) -> Iterator[Figure]:
    logged = dict.fromkeys(metric for runs in recipes.values() for run in runs for metric in run.metrics)
    for metric in [*(name for name in _TITLES if name in logged), *(name for name in logged if name not in _TITLES)]:
        title = _TITLES.get(metric, metric.replace(f"{_HELDOUT}/", f"{_TITLES[_HELDOUT]} on "))
        for axis in [] if metric == _ROLLOUTS else ["step", _ROLLOUTS] if metric == _HELDOUT else ["step"]:
            scale = 100 if "%" in title else 1
            series = [line for label, runs in recipes.items() if (line := _series(label, runs, metric, axis, scale))]
            if series and (metric in _TITLES or any(len(line.x) > 1 for line in series)):
                yield Figure(f"{title}, by {axis}", charts.lines(series, axis.capitalize(), title))


def _series(label: str, runs: Sequence[Training], metric: str, axis: str, scale: int) -> charts.Series | None:
    """A long log is thinned by averaging neighbouring steps."""
    steps, values = _curve(runs, metric)
    positions = steps if axis == "step" else [runs[0].metrics.get(axis, {}).get(step, math.nan) for step in steps]
    if not steps or np.isnan(positions).any():
        return None
    starts = np.arange(0, len(steps), math.ceil(len(steps) / _MOST_POINTS))
    curves = [positions, *(scale * over_seeds(values, axis=0) for over_seeds in (np.nanmean, np.nanmin, np.nanmax))]
    x, mean, low, high = (np.add.reduceat(curves, starts, axis=1) / np.diff([*starts, len(steps)])).tolist()
    return charts.Series(label, x, mean, low, high)
