"""Runs jobs one after another. It works in the caller's thread, so writing files never holds up a backend."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from .. import runtime
from ..backends import Spend
from ..core import Orchestrator
from ..datasets import Example
from .ceiling import ceiling
from .executors import Assignment, Workers
from .job import Job
from .solver import Outcome
from .totals import Tally
from .writer import Writer, check_ownership

_FAILURES_IN_A_ROW = 10

Progress = Callable[[Job, Tally], None]


@dataclass(frozen=True)
class Ending:
    job: Job
    summary: dict[str, Any]
    tally: Tally
    error: str | None  # the latest of a failed problem
    has_failed: bool  # nothing works, as opposed to some problems failing


def run_jobs(jobs: Sequence[Job], on_progress: Progress | None = None) -> Generator[Ending, None, None]:
    for job in jobs:
        check_ownership(job)
    settings = jobs[0].settings
    paid = {job.folder: recorded(job).totals.all.paid for job in jobs if settings.cap.tokens or settings.cap.cost}
    with settings.executor.start(settings.store) as workers:
        for job in jobs:
            elsewhere = sum((spend for folder, spend in paid.items() if folder != job.folder), Spend())
            ending = Run(job, workers, elsewhere, on_progress).run()
            paid[job.folder] = Spend(**ending.summary["paid"])
            yield ending


def recorded(job: Job) -> Writer:
    writer = Writer(job)
    writer.read()
    return writer


def remaining(writer: Writer) -> list[Example]:
    """Untried problems go first, so that those which always fail cannot block them."""
    examples = writer.job.examples
    untried = [example for example in examples if example.id not in writer.offsets]
    return untried + [example for example in examples if example.id in writer.totals.to_retry]


class Run:
    def __init__(self, job: Job, workers: Workers, paid_elsewhere: Spend, on_progress: Progress | None) -> None:
        self.job, self.workers, self.paid = job, workers, paid_elsewhere
        self.so_far = Tally()  # without the problems that wait for another try
        self.on_progress = on_progress or (lambda job, tally: None)
        self.writer, self.cap = Writer(job), job.settings.cap
        self.tiers = Orchestrator.from_settings(job.settings).check()
        self.waiting: deque[Example] = deque()
        self.in_flight: dict[Future[Outcome], Spend] = {}  # with the most that each can cost
        self.failures_in_a_row = 0
        self.error: str | None = None

    def run(self) -> Ending:
        with self.writer.opened():
            self.waiting.extend(remaining(self.writer))
            self.so_far, self.paid = self.writer.totals.settled, self.paid + self.writer.totals.all.paid
            try:
                self._work()
            except BaseException:
                for future in self.in_flight:
                    future.cancel()
                raise
            summary = self.writer.finish(self._why_stopped() if self.waiting else None)
        is_hopeless = bool(self.waiting) and self.failures_in_a_row >= _FAILURES_IN_A_ROW
        has_failed = is_hopeless or 0 < summary["failed"] == summary["problems"]
        return Ending(self.job, summary, self.writer.totals.all, self.error, has_failed)

    def _work(self) -> None:
        self.on_progress(self.job, self.so_far)
        if self.waiting and not self._why_stopped():
            job = self.job
            self.workers.assign(Assignment(job.settings, job.tree, job.provenance.keys, len(job.examples)))
        while self._start_more():
            done = runtime.first_done(self.in_flight)
            for future in sorted(done, key=lambda future: future.exception() is not None):  # save the others first
                del self.in_flight[future]
                self._record(future.result())

    def _start_more(self) -> bool:
        """Near the cap fewer problems run at once, so that it is passed by one problem at most."""
        while self.waiting and len(self.in_flight) < self.workers.slots and not self._why_stopped():
            is_capped = self.cap.tokens or self.cap.cost
            if is_capped and self.cap.reached_by(sum(self.in_flight.values(), self.paid)):
                break
            example = self.waiting.popleft()
            most = ceiling(self.tiers, example.question) if is_capped else Spend()
            self.in_flight[self.workers.submit(example)] = most
        return bool(self.in_flight)

    def _record(self, outcome: Outcome) -> None:
        counts, error = self.so_far.counts, outcome.row["error"]
        fails_again = outcome.row["id"] in self.writer.offsets and counts["failed"] < counts["problems"]
        self.failures_in_a_row = self.failures_in_a_row + (not fails_again) if error else 0
        self.error = error or self.error
        self.writer.add(outcome)
        tally = Tally.of(outcome.row)
        self.so_far, self.paid = self.so_far + tally, self.paid + tally.paid
        self.on_progress(self.job, self.so_far)

    def _why_stopped(self) -> str | None:
        """Failures come back sooner than answers, so problems in flight finish, and one success lifts the stop."""
        if self.failures_in_a_row >= _FAILURES_IN_A_ROW:
            return f"{self.failures_in_a_row} problems in a row failed"
        return (name := self.cap.reached_by(self.paid)) and f"{name} was reached"
