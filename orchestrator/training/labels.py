"""What a reward model is fitted to: how often the policy's own continuations of a prefix end up right."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TypedDict

from .. import runtime
from ..answers import AnswerKind
from ..backends import THINK_OPEN, Message, Request
from ..records.candidate import Candidate
from ..records.problem import chain_seed
from .data import Task, TaskSet
from .folder import read_lines, write_lines
from .rollouts import Rollout, is_correct
from .settings import FitPRM, TrainSettings


class LabelledChain(TypedDict):
    question: str
    steps: Sequence[str]
    success: Sequence[float]  # after each step; the last is the chain's own outcome


class Labeller:
    def __init__(self, settings: TrainSettings, task: FitPRM) -> None:
        self.settings, self.task = settings, task

    async def label(self, sets: Sequence[TaskSet], file: Path, on_progress: Callable[[int], None]) -> None:
        """Add a line to `file` for each problem that has none yet."""
        lines = read_lines(file)
        write_lines(file, lines)  # drops a torn last line
        done = {line["question"] for line in lines}
        problems = {task.question: (task, own.kind) for own in sets for task in own.tasks}

        async def add(question: str) -> None:
            line = json.dumps({"question": question, "chains": await self._label_problem(*problems[question])})
            with file.open("a", encoding="utf-8") as opened:
                opened.write(line + "\n")
            done.add(question)
            on_progress(len(done))

        await runtime.each(add, [question for question in problems if question not in done], self.task.concurrency)

    async def _label_problem(self, task: Task, kind: AnswerKind) -> list[dict[str, Sequence[object]]]:
        """A prefix that several chains share is continued once, and has only the rest of the token limit."""
        limit = self.settings.sampling.max_tokens
        chains = await self._sample(task, "", limit, self.settings.k)
        cuts = [(chain, own) for chain in chains if len(own := prefixes(chain)) == len(chain.steps) - 1]
        left = {p: max(1, limit - chain.tokens * len(p) // len(chain.text)) for chain, own in cuts for p in own}
        continued = await asyncio.gather(*(self._sample(task, *rest, self.task.continuations) for rest in left.items()))
        rates = {prefix: await _success(kind, rollouts) for prefix, rollouts in zip(left, continued, strict=True)}
        return [
            {"steps": chain.steps, "success": [*(rates[prefix] for prefix in own), await _success(kind, [chain])]}
            for chain, own in cuts
        ]

    async def _sample(self, task: Task, prefix: str, tokens: int, count: int) -> list[Rollout]:
        prompt, sampling = Message("user", task.prompt), replace(self.settings.sampling, max_tokens=tokens)

        async def one(index: int) -> Rollout:
            seed = chain_seed(self.settings.seed, [prompt, Message("assistant", prefix)], index)
            chain = await Candidate.drawn(self.settings.generator, Request((prompt,), sampling, seed, prefix=prefix))
            text = prefix + chain.text.removeprefix(THINK_OPEN) if prefix else chain.text  # a prefix has opened it
            return Rollout(task, text, chain.tokens, not chain.is_complete)

        return await asyncio.gather(*map(one, range(count)))


async def _success(kind: AnswerKind, rollouts: Sequence[Rollout]) -> float:
    return fmean([await is_correct(kind, rollout) for rollout in rollouts])


def prefixes(chain: Rollout) -> list[str]:
    """The text as it was written, up to the start of each step but the first. Empty if thinking splits a step."""
    found, end = [], len(chain.text)
    for step in reversed(chain.steps[1:]):  # from the end, since the thinking may hold the same words
        if (end := chain.text.rfind(step, 0, end)) < 0:
            return []
        found.append(chain.text[:end])
    return found[::-1]


def read_labels(file: Path, tasks: Sequence[Task]) -> list[LabelledChain]:
    """In the order of `tasks`, whatever order they were labelled in."""
    chains = {line["question"]: line["chains"] for line in read_lines(file)}
    return [
        LabelledChain(question=task.question, steps=chain["steps"], success=chain["success"])
        for task in tasks
        for chain in chains[task.question]
    ]
