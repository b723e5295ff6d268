"""Grades rollouts and scores their steps, with the grader, splitter and reward models that reranking uses."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ..answers import AnswerKind, MathAnswer, amatches, read_answer, split_thinking
from ..backends import ContextError, StepRequest, StepScorer
from ..steps import split_steps
from .advantages import chain_score
from .data import Task

log = logging.getLogger("orchestrator")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_FRACTION = re.compile(r"-?(?:\d+ ?/ ?\d+|\\[dt]?frac\{\d+\}\{\d+\})")


class Rollout(NamedTuple):
    task: Task
    text: str
    tokens: int
    is_truncated: bool

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(split_steps(split_thinking(self.text)[1]))


@dataclass(frozen=True)
class Grade:
    """All that other processes need to know of a rollout."""

    correct: bool
    step_scores: Sequence[float] | None  # None where the reward model could not read the chain
    steps: int
    tokens: int
    is_truncated: bool


async def is_correct(kind: AnswerKind, rollout: Rollout) -> bool:
    """A truncated rollout is wrong, whatever it says."""
    answer = None if rollout.is_truncated else read_answer(kind, rollout.text)
    if answer is None or (isinstance(kind, MathAnswer) and _restates(rollout.task, answer.value)):
        return False
    return await amatches(kind, rollout.task.gold, answer.value)


def _restates(task: Task, answer: str) -> bool:
    """Whether a number was asked for and the answer only combines the question's. The grader would do the sum."""
    gold, numbers = _NUMBER.fullmatch(task.gold.lstrip("-")), _NUMBER.findall(answer)
    if not gold or len(numbers) < 2 or (float(gold[0].replace(",", "")) % 1 and _FRACTION.fullmatch(answer)):
        return False
    return set(numbers) <= set(_NUMBER.findall(task.question))


async def judge(kind: AnswerKind, prm: StepScorer | None, rollouts: Sequence[Rollout]) -> list[Grade]:
    """All at once, so that the reward model can batch them. Equal rollouts are judged once."""

    async def one(rollout: Rollout) -> Grade:
        steps = rollout.steps
        scores = await _score(prm, StepRequest(rollout.task.question, steps)) if prm and steps else ()
        return Grade(await is_correct(kind, rollout), scores, len(steps), rollout.tokens, rollout.is_truncated)

    distinct = list(dict.fromkeys(rollouts))
    verdicts = dict(zip(distinct, await asyncio.gather(*map(one, distinct)), strict=True))
    return [verdicts[rollout] for rollout in rollouts]


async def _score(prm: StepScorer, request: StepRequest) -> Sequence[float] | None:
    """Lengths were checked at the start, but garbled text can swell in another tokenizer. That must not end a run."""
    try:
        return (await prm.score_steps(request)).values
    except ContextError as error:
        log.warning("%s; this rollout counts as having no steps", error)
        return None


def summarise(verdicts: Sequence[Grade], coherence: bool) -> dict[str, float]:
    """A figure with nothing to average, such as the length of right answers where none is right, is left out."""
    columns: dict[str, Sequence[float]] = {
        "accuracy": [verdict.correct for verdict in verdicts],
        "steps_per_chain": [verdict.steps for verdict in verdicts],
        "truncated_share": [verdict.is_truncated for verdict in verdicts],
        "unscored_share": [verdict.step_scores is None for verdict in verdicts],
    }
    for name, outcome in {"right": True, "wrong": False}.items():
        own = [verdict for verdict in verdicts if verdict.correct == outcome]
        columns[f"length_{name}"] = [verdict.tokens for verdict in own]
        columns[f"prm_{name}"] = [chain_score(v.step_scores, coherence) for v in own if v.step_scores]
    return {name: fmean(values) for name, values in columns.items() if values}
