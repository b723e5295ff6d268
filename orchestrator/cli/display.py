"""Terminal output for one question."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from ..records.candidate import Candidate
from ..records.result import Result, Usage
from ..records.trace import Callback, Event
from .terminal import printable

_REFRESH_SECONDS = 0.1
_HEADINGS = {"reasoning_logprob": "Reasoning", "answer_logprob": "Answer conf.", "prm": "PRM"}
_STATUS = {"length": "hit token limit", "paused": "paused", "pruned": "could not win", "error": "failed"}


def plain(text: str, style: str = "") -> Text:
    """Users' and models' text, with no effect as markup or on the terminal."""
    return Text(printable(text), style)


class _Progress(logging.Handler):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self.status, self.ended, self.shown = status, 0, 0.0
        self.tokens: dict[int | None, int] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.status.update(plain(record.getMessage()))

    def on_event(self, event: Event) -> None:
        if event.kind == "escalate":
            self.tokens, self.ended = {}, 0
        if event.kind in ("start", "fork", "tokens"):
            self.tokens[event.index] = int(event.detail) if event.kind == "tokens" else 0
        self.ended += event.kind == "finish"
        if event.seconds - self.shown >= _REFRESH_SECONDS and (generated := sum(self.tokens.values())):
            self.shown = event.seconds
            self.status.update(f"{self.ended} of {len(self.tokens)} chains done, {generated} tokens")


@contextmanager
def show_progress() -> Iterator[Callback]:
    """A status line on standard error, if that is a terminal: what is loading, then how far the chains are."""
    logger = logging.getLogger("orchestrator")
    with Console(stderr=True).status("Starting") as status:
        progress, level = _Progress(status), logger.level
        logger.addHandler(progress)
        logger.setLevel(logging.INFO)
        try:
            yield progress.on_event
        finally:
            logger.removeHandler(progress)
            logger.setLevel(level)


def show_result(result: Result) -> None:
    console = Console(highlight=False)
    console.print(Text("Question: ", "bold") + plain(result.question, "not bold"), soft_wrap=True)
    if result.winner:
        console.print(f"\nChain {result.selected}:", style="bold")
        console.print(plain(result.winner.text.strip()), soft_wrap=True)
    console.print(_table(result))
    for note in _notes(result):
        console.print(plain(note, "yellow"), soft_wrap=True)
    console.print(describe_usage(result.usage), soft_wrap=True)
    answer = result.answer or ("the chain above" if result.winner else "none")
    console.print(plain(f"Answer: {answer}", "bold green"), plain(f"({result.reason})"), soft_wrap=True)


def describe_usage(usage: Usage) -> str:
    about = "about " if usage.total.estimated else ""
    cost = "" if usage.cost is None else f"; cost: {about}${usage.cost:.4f}"
    return (
        f"Tokens: {about}{usage.generated_tokens:,} generated, {usage.prompt_tokens:,} in prompts; "
        f"evaluator calls: {usage.evaluator_calls}{cost}"
    )


def _table(result: Result) -> Table:
    names = list(
        dict.fromkeys(name for c in sorted(result.candidates, key=lambda c: -len(c.scores)) for name in c.scores)
    )
    table = Table("#", "Answer", box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in ("Tokens", *(_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in names)):
        table.add_column(plain(heading), justify="right")
    table.add_column("Status")
    for candidate in result.candidates:
        answer = plain(candidate.answer or "-")
        answer.truncate(24, overflow="ellipsis")
        scores = [_number(candidate.scores.get(name)) for name in names]
        style = "bold green" if candidate is result.winner else ""
        status = ", ".join(filter(None, [_status(candidate, result), "forced" * candidate.is_forced]))
        table.add_row(str(candidate.index), answer, str(candidate.tokens), *scores, status, style=style)
    return table


def _number(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"


def _status(candidate: Candidate, result: Result) -> str:
    if candidate is result.winner:
        return "selected"
    if result.limit and candidate.finish_reason == "pruned":
        return "stopped"
    if candidate.finish_reason in _STATUS:
        return _STATUS[candidate.finish_reason]
    if candidate.answer is None:
        return "no answer"
    unscored = result.winner and "total" in result.winner.scores and "total" not in candidate.scores
    return _STATUS["pruned"] if unscored and not result.limit else ""


def _notes(result: Result) -> Iterator[str]:
    if result.truncated_share:
        yield f"{result.truncated_share:.0%} of the chains hit the token limit; consider a higher sampling.max_tokens."
    if result.forced_share:
        yield f"{result.forced_share:.0%} of the chains ran out of tokens for thinking, and were made to answer."
    if result.proxy:
        yield "Reasoning confidence is a proxy: the evaluator's log-probs, not the generator's."
    if censored := sum(candidate.censored for candidate in result.candidates):
        yield f"The provider withheld {censored} log-probs; a bound stands in for each."
    if result.tier:
        yield f"Escalated: these chains are from generator {result.tier} of `escalate`."
    yield from (f"Chain {c.index} failed: {c.error}" for c in result.candidates if c.error)
