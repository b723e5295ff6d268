"""`orchestrator run`."""

import sys
from argparse import Namespace
from contextlib import closing, redirect_stdout

from rich.console import Console

from ..experiments.job import plan
from ..experiments.runner import run_jobs
from .run_display import show_ending, show_progress
from .run_plan import show_datasets, show_plan


def main(args: Namespace) -> int:
    console, has_failed = Console(file=sys.stdout, soft_wrap=True, highlight=False), False
    with redirect_stdout(sys.stderr):  # whatever a library prints is not the result
        jobs = plan(args.overrides, args.config_dir, args.config_name, sweep=args.multirun)
        show_datasets(console, jobs)
        if args.dry_run:
            show_plan(console, jobs)
            return 0
        with show_progress(jobs) as progress, closing(run_jobs(jobs, progress.update)) as endings:
            for ending in endings:
                progress.clear()
                show_ending(console, ending)
                has_failed |= ending.has_failed
    return int(has_failed)
