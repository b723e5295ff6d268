"""Runs jobs one after another. It works in the caller's thread, so writing files never holds up a backend."""

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..backends import RejectedError, Spend, StorageError, require_installed
from ..datasets import Example
from ..store import Activity
from .ceiling import ceiling
from .executors import Assignment, Workers
from .failures import Failures
from .job import Job
from .solver import Outcome
from .survey import surveyed
from .totals import Tally, beyond, larger
from .trackers import require_trackers, tracking
from .writer import Writer, check_ownership, recorded

_TICK = 0.1  # seconds between two looks at the work in flight

Progress = Callable[[Job, Tally, Activity], None]
"""Takes the problems that are done, and those in flight."""


@dataclass(frozen=True)
class Ending:
    job: Job
    summary: dict[str, Any]
    tally: Tally
    failures: Failures  # of this command
    num_resumed: int  # rows that earlier commands left

    @property
    def has_failed(self) -> bool:
        """Nothing works, as opposed to some problems failing."""
        summary = self.summary
        return bool(summary["stopped"] and self.failures.is_hopeless) or 0 < summary["failed"] == summary["problems"]


def run_jobs(jobs: Sequence[Job], on_progress: Progress | None = None) -> Generator[Ending, None, None]:
    for job in jobs:
        require_trackers(job.settings.report_to)
        for backend in job.provenance.backends:
            require_installed(backend)
        check_ownership(job)  # before any server is asked
    jobs = surveyed(jobs)
    for job in jobs:
        check_ownership(job)
    settings = jobs[0].settings
    paid = {job.folder: recorded(job).paid for job in jobs if settings.cap.is_set}
    with settings.executor.start(settings.store) as workers:
        for job in jobs:
            elsewhere = sum((spend for folder, spend in paid.items() if folder != job.folder), Spend())
            ending = Run(job, workers, elsewhere, on_progress).run()
            if ending.has_failed and ending.failures.are_all_rejections:
                raise RejectedError(
                    f"every problem tried was rejected, so check the settings; {ending.failures.latest}"
                )
            paid[job.folder] = Spend(**ending.summary["paid"])
            yield ending


class Run:
    def __init__(self, job: Job, workers: Workers, paid_elsewhere: Spend, on_progress: Progress | None) -> None:
        self.job, self.workers, self.paid_elsewhere = job, workers, paid_elsewhere
        self.on_progress = on_progress or (lambda job, tally, activity: None)
        self.writer, self.cap, self.failures = Writer(job), job.settings.cap, Failures()
        self.so_far = Tally()  # without the problems that wait for another try
        self.paid_before = Spend()  # by earlier commands
        self.paid_for_rows = Spend()  # by this one
        self.waiting: deque[Example] = deque()
        self.in_flight: dict[Future[Outcome], Spend] = {}  # with the most that each can cost

    def run(self) -> Ending:
        job, writer = self.job, self.writer
        with writer.opened(), tracking(job.settings.report_to, job.folder, job.provenance.config) as track:
            self.waiting.extend(writer.remaining())
            self.so_far, self.paid_before, num_resumed = writer.totals.settled, writer.paid, len(writer.offsets)
            self.on_progress(job, self.so_far, Activity())
            if self.waiting and not self._why_stopped():
                self._work(track)
            summary = writer.finish(self._why_stopped() if self.waiting else None)
            track({name: value for name, value in summary.items() if name not in job.manifest}, len(writer.offsets))
        return Ending(job, summary, writer.totals.all, self.failures, num_resumed)

    def _work(self, track: Callable[[dict[str, Any], int], object]) -> None:
        job, looked = self.job, time.monotonic()
        self.workers.assign(Assignment(job.settings, job.tree, job.provenance.keys, len(job.examples)))
        try:
            while self._start_more():
                wait(self.in_flight, _TICK, FIRST_COMPLETED)
                if self._collect() and job.settings.report_to:
                    track(self.so_far.to_dict(job.settings.prune), self.so_far.counts["problems"])
                if time.monotonic() - looked >= _TICK:
                    self._look()
                    looked = time.monotonic()
        except BaseException:
            for future in self.in_flight:
                future.cancel()
            with suppress(StorageError):
                self._look()
            raise
        self._look()

    def _start_more(self) -> bool:
        """Near the cap fewer problems run at once, so that it is passed by one problem at most."""
        while self.waiting and len(self.in_flight) < self.workers.slots and not self._why_stopped():
            if self.cap.is_set and self.cap.reached_by(sum(self.in_flight.values(), self._paid)):
                break
            example = self.waiting.popleft()
            most = ceiling(self.job.tiers, example) if self.cap.is_set else Spend()
            self.in_flight[self.workers.submit(example)] = most
        return bool(self.in_flight)

    def _collect(self) -> int:
        """Record the problems that are done, before any other's error ends the run."""
        done = [future for future in self.in_flight if future.done()]
        for future in sorted(done, key=lambda future: future.exception() is not None):
            del self.in_flight[future]
            outcome, counts = future.result(), self.so_far.counts
            is_retry = outcome.row["id"] in self.writer.offsets
            self.failures.note(outcome, is_expected=is_retry and counts["failed"] < counts["problems"])
            self.writer.add(outcome)
            tally = Tally.of(outcome.row)
            self.so_far, self.paid_for_rows = self.so_far + tally, self.paid_for_rows + tally.paid
        return len(done)

    def _look(self) -> None:
        """Note on disk what work in flight has cost, so that no interruption hides it from the cap; and show it."""
        activity = self.workers.activity
        self.writer.note_paid(self.paid_before + larger(activity.paid, self.paid_for_rows))
        self.on_progress(self.job, self.so_far, replace(activity, paid=beyond(activity.paid, self.paid_for_rows)))

    @property
    def _paid(self) -> Spend:
        return self.paid_elsewhere + self.paid_before + self.paid_for_rows

    def _why_stopped(self) -> str | None:
        if self.failures.is_hopeless:
            return f"{self.failures.in_a_row} problems in a row failed"
        return (name := self.cap.reached_by(self._paid)) and f"{name} was reached"
