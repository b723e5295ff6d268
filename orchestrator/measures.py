"""What a strategy can ask to have measured. Equal measures are taken once; the value lands in `pool.measured`."""

import math
import re
from dataclasses import dataclass
from typing import Any, Protocol

from .backends import Chunk, ContextError, Message, Origin, ScoreRequest, StepRequest, split_thinking
from .prompts import CONSENSUS_REPLY, fill
from .records.candidate import Candidate
from .records.problem import Problem


class Calls(Protocol):
    """What a measure may ask of the evaluator and the reward model. Each call is checked and counted."""

    seed: int  # the run's

    async def score(self, request: ScoreRequest) -> Chunk:
        """The evaluator's log-probs of a text."""

    async def choose(self, prompt: str, options: tuple[str, str]) -> float:
        """The first of two one-token replies' share of their probability, by the evaluator."""

    async def ask(self, prompt: str, opening: str) -> str:
        """The evaluator's greedy reply. Where it can continue a started reply, that begins with `opening`."""

    async def score_steps(self, request: StepRequest) -> list[float]:
        """The reward model's score of each step."""


class Measure(Protocol):
    """Hashable. If it has a `candidate`, a call that fails for good takes that chain out of the contest."""

    async def take(self, problem: Problem, calls: Calls) -> Any: ...


@dataclass(frozen=True)
class AnswerConfidence:
    """log p(answer | instruction, question, reasoning), by the evaluator."""

    candidate: Candidate
    template: str
    show_thinking: bool = False

    async def take(self, problem: Problem, calls: Calls) -> float:
        chain = self.candidate
        thinking, visible = split_thinking(chain.text)
        reasoning = f"{thinking}\n\n{visible}" if self.show_thinking else visible
        prompt = Message("user", fill(self.template, question=problem.text, reasoning=reasoning.strip()))
        scored = await calls.score(
            ScoreRequest((prompt,), chain.answer_span, origin=Origin(problem.text, chain.root, calls.seed))
        )
        chain.censored += scored.censored
        chain.scores["answer_logprob"] = min(math.fsum(scored.logprobs), 0.0)
        return chain.scores["answer_logprob"]


@dataclass(frozen=True)
class Verdict:
    """p(True): the evaluator's probability that the chain's answer is right."""

    candidate: Candidate
    template: str

    async def take(self, problem: Problem, calls: Calls) -> float:
        chain = self.candidate
        prompt = fill(self.template, question=problem.text, reasoning=chain.visible_text, answer=chain.answer_span)
        chain.scores["p_true"] = await calls.choose(prompt, ("Yes", "No"))
        return chain.scores["p_true"]


@dataclass(frozen=True)
class StepScores:
    """The reward model's score for each of the chain's steps."""

    candidate: Candidate

    async def take(self, problem: Problem, calls: Calls) -> list[float]:
        chain = self.candidate
        steps = tuple(chain.steps) or (chain.answer_span,)
        chain.step_scores = await calls.score_steps(
            StepRequest(problem.text, steps, Origin(problem.text, chain.root, calls.seed))
        )
        return chain.step_scores


class TooLong:
    """The value of a `Consensus` whose responses do not fit in the judge's window together."""


@dataclass(frozen=True)
class Consensus:
    """The response that the judge finds most consistent with the rest; None if it names none of them."""

    responses: tuple[Candidate, ...]
    template: str

    async def take(self, problem: Problem, calls: Calls) -> Candidate | TooLong | None:
        listing = "\n\n".join(f"Response {at}:\n{c.reply}" for at, c in enumerate(self.responses, 1))
        try:
            reply = await calls.ask(fill(self.template, question=problem.text, responses=listing), CONSENSUS_REPLY)
        except ContextError:
            if len(self.responses) <= 2:
                raise
            return TooLong()
        number = _named_number(split_thinking(reply)[1])
        return self.responses[number - 1] if 1 <= number <= len(self.responses) else None


def _named_number(reply: str) -> int:
    """The number in the requested sentence, else of the only response mentioned, else a bare number; or 0."""
    for pattern in (
        r"most consistent[^\d.\n]{0,40}(\d{1,6})",
        r"response\W{0,4}(\d{1,6})",
        r"^\W{0,4}(\d{1,6})\W{0,4}$",
    ):
        numbers = re.findall(pattern, reply, re.IGNORECASE)
        if numbers and (len(set(numbers)) == 1 or pattern.startswith("most")):
            return int(numbers[0])
    return 0
