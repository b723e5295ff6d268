"""What `orchestrator run` shows before it pays for anything: how it read each dataset, and a dry run's plan."""

import math
from collections.abc import Iterator, Sequence
from textwrap import indent

from rich.console import Console

from ..backends import InputError, MissingExtraError, Spend, name_of, require_installed
from ..experiments.ceiling import UNBOUNDED, ceiling
from ..experiments.job import Job
from ..experiments.writer import recorded
from ..records.problem import Problem
from ..search.prompt import prompt_for
from .display import plain
from .run_display import show_block

_LONGEST_TURN = 1600  # characters; a longer one is shown by its two ends


def show_datasets(console: Console, jobs: Sequence[Job]) -> None:
    """Once for each way in which a dataset is asked."""
    for label, *lines in dict.fromkeys((job.settings.dataset.label, *_reading(job)) for job in jobs):
        show_block(console, f"Dataset {label}", lines)


def show_plan(console: Console, jobs: Sequence[Job]) -> None:
    total = Spend()
    for job in jobs:
        settings, left = job.settings, recorded(job).remaining()
        most = sum((ceiling(job.tiers, example) for example in left), Spend())
        total += most
        chains = 1 if settings.strategy.needs.greedy else settings.k
        what = f"{type(settings.strategy).__name__} with {name_of(settings.generator)} on {settings.dataset.label}"
        to_do = f"{what}: {len(left):,} of {len(job.examples):,} problems to do, k={chains}"
        show_block(console, str(job.folder), [to_do, *dict.fromkeys(_missing(job)), _at_most(most)])
    if len(jobs) > 1:
        console.print(plain(f"{len(jobs)} jobs, if the store saved nothing: {_at_most(total)}"))


def _reading(job: Job) -> Iterator[str]:
    settings, first = job.settings, job.examples[0]
    if used := settings.dataset.columns_used:
        yield "Columns: " + "; ".join(f"{part}: {', '.join(names)}" for part, names in used.items())
    yield f"Answer kind: {type(settings.answer).__name__.removesuffix('Answer').lower()}"
    try:
        prompt = prompt_for(Problem.of(first.asked), settings, settings.answer.instruction)
    except InputError as error:
        yield f"First prompt, of problem {first.id}: none, since {error}"
    else:
        turns = (f"{message.role}: " * (len(prompt) > 1) + _abridged(message.content) for message in prompt)
        yield f"First prompt, of problem {first.id}:\n" + indent("\n".join(turns), "  | ", lambda line: True)
    yield f"Its gold: {_abridged(first.gold)}" if first.gold is not None else "It has no gold."


def _abridged(text: str) -> str:
    half, left_out = _LONGEST_TURN // 2, len(text) - _LONGEST_TURN
    return f"{text[:half]} [{left_out:,} more characters] {text[-half:]}" if left_out > 0 else text


def _missing(job: Job) -> Iterator[str]:
    for backend in job.provenance.backends:
        try:
            require_installed(backend)
        except MissingExtraError as error:
            yield f"it cannot run here yet: {error}"


def _at_most(most: Spend) -> str:
    if most.generated_tokens >= UNBOUNDED:
        return "the strategy forks chains, so only budget and cap bound its tokens"
    tokens = f"at most {most.generated_tokens:,} generated tokens"
    if most.cost is None:
        return f"{tokens}; no backend has a price"
    return (
        f"{tokens} and ${most.cost:,.4f}" if most.cost < math.inf else f"{tokens}; a paid judge of steps has no bound"
    )
