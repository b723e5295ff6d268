"""Terminal output for `orchestrator run`."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ..backends import Spend, name_of
from ..core import Orchestrator
from ..experiments.ceiling import UNBOUNDED, ceiling
from ..experiments.job import Job
from ..experiments.runner import Ending, recorded, remaining
from ..experiments.totals import Tally
from .display import describe_usage, plain

_LOG_EVERY = 30  # seconds, where standard error is not a terminal


class RunProgress:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.positions = {job.folder: f"[{at}/{len(jobs)}] " * (len(jobs) > 1) for at, job in enumerate(jobs, 1)}
        self.console, self.logged = Console(stderr=True, highlight=False), -math.inf
        columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(12), TimeElapsedColumn())
        self.bar = Progress(*columns, console=self.console, transient=True, redirect_stdout=False)
        self.task = self.bar.add_task("")

    def update(self, job: Job, tally: Tally) -> None:
        line = f"{self.positions[job.folder]}{_standing(job, tally)}"
        if self.console.is_terminal:
            self.bar.update(self.task, description=line, completed=tally.counts["problems"], total=len(job.examples))
            self.bar.start()
        elif time.monotonic() - self.logged >= _LOG_EVERY:
            self.logged = time.monotonic()
            self.console.print(plain(line), soft_wrap=True)

    def clear(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()
            self.bar.reset(self.task)


@contextmanager
def show_progress(jobs: Sequence[Job]) -> Iterator[RunProgress]:
    progress = RunProgress(jobs)
    try:
        yield progress
    finally:
        progress.clear()


def show_ending(console: Console, ending: Ending) -> None:
    tally = ending.tally
    console.print(plain(str(ending.job.folder), "bold"))
    console.print(plain(f"  {_standing(ending.job, tally)}\n  {describe_usage(tally.usage)}"))
    for note in _notes(ending):
        console.print(plain(f"  {note}"))


def show_plan(console: Console, jobs: Sequence[Job]) -> None:
    total = Spend()
    for job in jobs:
        settings, left = job.settings, remaining(recorded(job))
        tiers = Orchestrator.from_settings(settings).check()
        most = sum((ceiling(tiers, example.question) for example in left), Spend())
        total += most
        chains = 1 if settings.strategy.needs.greedy else settings.k
        console.print(plain(str(job.folder), "bold"))
        what = f"{type(settings.strategy).__name__} with {name_of(settings.generator)} on {settings.dataset.label}"
        console.print(plain(f"  {what}: {len(left):,} of {len(job.examples):,} problems to do, k={chains}"))
        console.print(plain(f"  {_at_most(most)}"))
    if len(jobs) > 1:
        console.print(plain(f"{len(jobs)} jobs, if the store saved nothing: {_at_most(total)}"))


def _at_most(most: Spend) -> str:
    if most.generated_tokens >= UNBOUNDED:
        return "the strategy forks chains, so only budget and cap bound its tokens"
    tokens = f"at most {most.generated_tokens:,} generated tokens"
    if most.cost is None:
        return f"{tokens}; no backend has a price"
    return (
        f"{tokens} and ${most.cost:,.4f}" if most.cost < math.inf else f"{tokens}; a paid judge of steps has no bound"
    )


def _standing(job: Job, tally: Tally) -> str:
    counts, cost = tally.counts, tally.usage.cost
    parts = [
        f"{counts['problems']}/{len(job.examples)} problems",
        "" if tally.accuracy is None else f"accuracy {tally.accuracy:.1%}",
        f"{tally.usage.generated_tokens:,} tokens",
        "" if cost is None else f"${cost:.4f}",
        f"{tally.truncated_share:.0%} truncated",
        f"{counts['failed']} failed" if counts["failed"] else "",
    ]
    return ", ".join(filter(None, parts))


def _notes(ending: Ending) -> Iterator[str]:
    tally, counts = ending.tally, ending.tally.counts
    if saved := tally.store_saved.generated_tokens:
        yield f"The store supplied {saved:,} of the generated tokens."
    pruned = tally.pruned_usage
    if pruned.generated_tokens < tally.usage.generated_tokens or pruned.evaluator_calls < tally.usage.evaluator_calls:
        yield f"prune=true would need {pruned.generated_tokens:,} tokens, {pruned.evaluator_calls:,} evaluator calls."
    if ungraded := counts["problems"] - counts["graded"]:
        advice = "" if counts["graded"] else "; if the dataset has them, name their column with dataset.answer=COLUMN"
        yield f"Not graded, for want of a gold answer: {ungraded}{advice}."
    if counts["truncated"]:
        yield f"Chains that hit sampling.max_tokens, and so could not win: {counts['truncated']}."
    if counts["failed"] or counts["failed_chains"]:
        yield f"Failed problems: {counts['failed']}, chains: {counts['failed_chains']}; the same command retries them."
    if ending.error:
        yield f"Last error: {ending.error}"
    if stopped := ending.summary["stopped"]:
        yield f"Stopped early: {stopped}."
