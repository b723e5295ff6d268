"""What a strategy can ask to have measured. Equal measures are taken once; the value lands in `pool.measured`."""

import math
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from .backends import BackendError, Chunk, ContextError, Message, Origin, ScoreRequest, StepRequest, split_thinking
from .prompts import CONSENSUS, CONSENSUS_REPLY, VERDICT_NUMBER, fill
from .records.candidate import Candidate
from .records.problem import Problem

T = TypeVar("T")
_LEAST_SHOWN = 64  # characters of a chain


class Calls(Protocol):
    """What a measure may ask of the evaluator and the reward model. Each call is checked and counted."""

    seed: int  # the run's
    question: str  # as an evaluator should see it: without any solved examples before it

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

        def score(shown: str) -> Awaitable[Chunk]:
            prompt = Message("user", fill(self.template, question=calls.question, reasoning=shown))
            origin = Origin(problem.text, chain.root, calls.seed)
            return calls.score(ScoreRequest((prompt,), chain.answer_span, origin=origin))

        scored = await _as_much_as_fits(chain, reasoning.strip(), score)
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

        def judge(shown: str) -> Awaitable[float]:
            prompt = fill(self.template, question=calls.question, reasoning=shown, answer=chain.answer_span)
            return calls.choose(prompt, ("Yes", "No"))

        chain.scores["p_true"] = await _as_much_as_fits(chain, chain.visible_text, judge)
        return chain.scores["p_true"]


@dataclass(frozen=True)
class StepScores:
    """The reward model's score for each of the chain's steps."""

    candidate: Candidate

    async def take(self, problem: Problem, calls: Calls) -> list[float]:
        chain = self.candidate
        steps = tuple(chain.steps) or (chain.answer_span,)
        request = StepRequest(calls.question, steps, Origin(problem.text, chain.root, calls.seed), chain.reply)
        try:
            chain.step_scores = await calls.score_steps(request)
        except ContextError as error:  # every step must be scored, so the chain cannot be abridged
            raise BackendError(str(error)) from error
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
            prompt = fill(self.template, question=problem.text, responses=listing)
            reply = await calls.ask(prompt, CONSENSUS_REPLY if self.template == CONSENSUS else "")
        except ContextError:
            if len(self.responses) <= 2:
                raise
            return TooLong()
        verdict = split_thinking(reply)[1]
        number = _named_number(verdict)
        if not number and verdict and self.template != CONSENSUS:  # the user's rubric may ask for any form
            number = _named_number(
                split_thinking(await calls.ask(fill(VERDICT_NUMBER, verdict=verdict), "Response"))[1]
            )
        return self.responses[number - 1] if 1 <= number <= len(self.responses) else None


async def _as_much_as_fits(chain: Candidate, reasoning: str, call: Callable[[str], Awaitable[T]]) -> T:
    """Of a chain too long for it the evaluator reads the end. Dropping the chain would favour short ones."""
    shown, length = reasoning, len(reasoning)
    while True:
        try:
            return await call(shown)
        except ContextError:
            length = length * 2 // 3
            if length < _LEAST_SHOWN:  # the question itself is too long
                raise
            shown, chain.is_abridged = f"[...] {reasoning[-length:]}", True


_NUMBER = r"\W{0,4}(\d{1,6})(?![.,]?\d|\s*/)"  # not a mark such as 4.5 or 7/10
_VERDICTS = (  # the last match of the first that has any
    rf"most consistent[^\d.\n]{{0,40}}{_NUMBER}",
    rf"(?:\[\[|\\boxed\{{)(?:response)?{_NUMBER}",
    rf"\b(?:best|winner|verdict|choice|choose|pick|select)\b[\W_]*(?:(?:response|reply|one|is|number)[\W_]*)*{_NUMBER}",
    rf"response{_NUMBER}\W+(?:wins|is (?:the )?(?:best|winner)\b)",
    rf"\A{_NUMBER}\W{{0,4}}\Z",
    rf"\n(?:\W*response)?{_NUMBER}\W{{0,4}}\Z",
)


def _named_number(reply: str) -> int:
    """The response that a judge's reply chooses, or the only one that it mentions; else 0."""
    for pattern in _VERDICTS:
        if numbers := re.findall(pattern, reply, re.IGNORECASE):
            return int(numbers[-1])
    mentioned = set(re.findall(rf"response{_NUMBER}", reply, re.IGNORECASE))
    return int(mentioned.pop()) if len(mentioned) == 1 else 0
