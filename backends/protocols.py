"""A backend is any object with one or more of these methods.

Creating one must be cheap: models load and connections open on first use. It may also have `capabilities`, a set
that says what it can do, and `hints`, which maps a capability it lacks to the setting that would give it.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Collection, Iterator
from enum import StrEnum
from typing import Protocol, TypeAlias, runtime_checkable

from .types import ChoiceRequest, Chunk, Request, ScoreRequest, Scores, Spend, StepRequest


class Capability(StrEnum):
    """Each value completes the sentence "this backend can ..."."""

    GENERATE = "generate chains"
    JUDGE = "answer a judge's prompt"
    LOGPROBS = "give token log-probs"
    CONFIDENCES = "give the top log-probs of each token"
    CERTAINTIES = "give whole next-token distributions"
    PREFIX = "continue a started reply"
    FORK = "continue a chain from its tokens"
    IMAGES = "read images"
    TOOLS = "call tools"
    RESPONSE_FORMAT = "enforce a response format"
    REPRODUCE = "reproduce a chain from its seed"
    PRICE = "say what a call costs"
    SCORE = "score a given text"
    STEPS = "score steps"


@runtime_checkable
class Generator(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Yield one chain, the last chunk with a finish reason. Closing the stream cancels the work."""


@runtime_checkable
class Scorer(Protocol):
    async def score(self, request: ScoreRequest) -> Chunk:
        """The log-prob of each token of the text and of its terminator."""


@runtime_checkable
class StepScorer(Protocol):
    async def score_steps(self, request: StepRequest) -> Scores:
        """One score per step, or a single one for the whole chain."""


@runtime_checkable
class Chooser(Protocol):
    async def choose(self, request: ChoiceRequest) -> Scores:
        """What `choose` below computes, in one pass. Optional for a `Scorer`."""


class Evaluator(Generator, Scorer, Protocol):
    """What the evaluator's role may be asked. A strategy's `needs` say which part of it is used."""


Backend: TypeAlias = Generator | Scorer | StepScorer


@runtime_checkable
class Bindable(Protocol):
    def bind(self, generator: Generator, evaluator: Evaluator) -> StepScorer:
        """For a reward model that borrows another role's backend: itself, with that in place."""


@runtime_checkable
class Priced(Protocol):
    def price(self, prompt_tokens: int, generated_tokens: int) -> float | None:
        """In US dollars; None where no price is known."""


@runtime_checkable
class Closable(Protocol):
    async def aclose(self) -> None: ...


def name_of(backend: object) -> str:
    """Its model, or else its class."""
    return str(getattr(backend, "model", None) or type(backend).__name__)


def delegate_of(backend: object) -> Backend | None:
    """The backend that this one passes its work to, as a judge of steps does."""
    return getattr(backend, "backend", None)


def parts_of(backend: object) -> Iterator[object]:
    """`backend`, and every backend inside it."""
    yield backend
    for inner in filter(None, [delegate_of(backend), *getattr(backend, "members", ())]):
        yield from parts_of(inner)


def require_installed(backend: object) -> None:
    """Raise MissingExtraError now, for a backend that would at its first call."""
    for part in parts_of(backend):
        if check := getattr(part, "require_installed", None):
            check()


def capabilities(backend: object) -> Collection[Capability]:
    """What `backend` declares, or else what its methods imply."""
    if (declared := getattr(backend, "capabilities", None)) is not None:
        return frozenset(declared)
    implied = {
        "stream": (Capability.GENERATE, Capability.JUDGE, Capability.LOGPROBS),
        "score": (Capability.SCORE,),
        "score_steps": (Capability.STEPS,),
    }
    return {capability for method, group in implied.items() if hasattr(backend, method) for capability in group}


def first_share(first: float, second: float) -> float:
    """The softmax of two log-probs, for the first."""
    return (1 + math.tanh((first - second) / 2)) / 2


async def choose(backend: Scorer, request: ChoiceRequest) -> Scores:
    """The first option's share of the two options' probability, at each assistant turn."""
    if isinstance(backend, Chooser):
        return await backend.choose(request)
    values, spend = [], Spend()
    for turn, message in enumerate(request.messages):
        if message.role == "assistant":
            context = request.messages[:turn]
            calls = [asyncio.ensure_future(backend.score(ScoreRequest(context, option))) for option in request.options]
            try:
                pair = await asyncio.gather(*calls)
            finally:  # or, after one has failed, the other would go on retrying
                for call in calls:
                    call.cancel()
                await asyncio.gather(*calls, return_exceptions=True)
            values.append(first_share(pair[0].logprobs[0], pair[1].logprobs[0]))
            spend = sum((scored.spend for scored in pair if scored.spend), spend)
    return Scores(values, spend)


async def aclose(backend: object) -> None:
    if isinstance(backend, Closable):
        await backend.aclose()
