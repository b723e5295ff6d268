"""Terminal output for `orchestrator run`: its progress, and how each job ended."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import indent

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ..experiments.job import Job
from ..experiments.runner import Ending
from ..experiments.totals import Tally
from ..store import Activity
from .display import describe_usage, plain

_FIRST_PAUSE, _LONGEST_PAUSE = 2, 30  # seconds between two lines, where standard error is not a terminal
_MOST_IDS = 10


class RunProgress:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.positions = {job.name: f"[{at}/{len(jobs)}] " * (len(jobs) > 1) for at, job in enumerate(jobs, 1)}
        self.console, self.due, self.pause = Console(stderr=True, highlight=False), 0.0, _FIRST_PAUSE
        columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(12), TimeElapsedColumn())
        self.bar = Progress(*columns, console=self.console, transient=True, redirect_stdout=False)
        self.task = self.bar.add_task("")

    def update(self, job: Job, tally: Tally, in_flight: Activity) -> None:
        line = f"{self.positions[job.name]}{_standing(job, tally, in_flight)}"
        if self.console.is_terminal:
            self.bar.update(self.task, description=line, completed=tally.counts["problems"], total=len(job.examples))
            self.bar.start()
        elif time.monotonic() >= self.due:
            self.due, self.pause = time.monotonic() + self.pause, min(2 * self.pause, _LONGEST_PAUSE)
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


def show_block(console: Console, heading: str, lines: Iterable[str]) -> None:
    console.print(plain(heading, "bold"))
    console.print(plain(indent("\n".join(lines), "  ")))


def show_ending(console: Console, ending: Ending) -> None:
    figures = [_standing(ending.job, ending.tally, Activity()), describe_usage(ending.tally.usage)]
    show_block(console, str(ending.job.folder), [*figures, *_notes(ending), *_on_models(ending), *_on_failures(ending)])


def _standing(job: Job, tally: Tally, in_flight: Activity) -> str:
    counts, spend = tally.counts, tally.usage.total + in_flight.paid
    parts = [
        f"{counts['problems']}/{len(job.examples)} problems",
        f"{in_flight.chains_done}/{in_flight.chains} chains" if in_flight.chains else "",
        "" if tally.accuracy is None else f"accuracy {tally.accuracy:.1%}",
        f"{spend.generated_tokens:,} tokens",
        "" if spend.cost is None else f"${spend.cost:.4f}",
        f"{tally.share_of_chains('truncated'):.0%} truncated" if counts["chains"] else "",
        f"{counts['failed']} failed" if counts["failed"] else "",
        f"{in_flight.waiting} waiting for another run's chains" if in_flight.waiting else "",
    ]
    return ", ".join(filter(None, parts))


def _notes(ending: Ending) -> Iterator[str]:
    tally, counts = ending.tally, ending.tally.counts
    if saved := tally.store_saved.generated_tokens:
        yield f"The store supplied {saved:,} of the generated tokens."
    if (lost := ending.summary["paid"]["generated_tokens"] - tally.paid.generated_tokens) > 0:
        yield f"{lost:,} more tokens were paid for by problems that were interrupted."
    pruned = tally.pruned_usage
    if pruned.generated_tokens < tally.usage.generated_tokens or pruned.evaluator_calls < tally.usage.evaluator_calls:
        yield f"prune=true would need {pruned.generated_tokens:,} tokens, {pruned.evaluator_calls:,} evaluator calls."
    if ungraded := counts["problems"] - counts["graded"]:
        advice = "" if counts["graded"] else "; if the dataset has them, name their column with dataset.answer=COLUMN"
        yield f"Not graded, for want of a gold answer: {ungraded}{advice}."
    if counts["truncated"]:
        yield f"Chains that hit sampling.max_tokens, and so could not win: {counts['truncated']}."
    if counts["forced"]:
        yield f"Chains that ran out of tokens while thinking, and were made to answer: {counts['forced']}."


def _on_models(ending: Ending) -> Iterator[str]:
    for mark in ending.job.provenance.marks.values():
        if mark.is_assumed:
            yield f"These are the stored replies of the model last served as {mark.name}: {mark.fault}"
        elif not (mark.revision or mark.fault or ending.job.settings.reuse):
            yield f"The server does not say which model {mark.name} is, so later runs reuse it only with reuse=true."
            if ending.num_resumed:
                yield f"Rows from an earlier command, taken to be the same model's: {ending.num_resumed}."


def _on_failures(ending: Ending) -> Iterator[str]:
    counts, ids = ending.tally.counts, ending.failures.ids
    if counts["filtered"]:
        yield f"Chains that a content filter stopped: {counts['filtered']}."
    if (chains := counts["failed_chains"] - counts["filtered"]) or counts["failed"]:
        yield f"Failed problems: {counts['failed']}, chains: {chains}; the same command retries them."
    if len(ids) > 1:
        yield f"Ids that failed: {', '.join(ids[:_MOST_IDS])}{' and more' * (len(ids) > _MOST_IDS)}"
    if ending.failures.latest:
        yield f"Last error, of {ending.failures.latest}"
    if stopped := ending.summary["stopped"]:
        yield f"Stopped early: {stopped}."
