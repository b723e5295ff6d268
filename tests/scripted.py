"""A backend that plays given chains in a given order of arrival, for cases no real model gives on demand."""

import asyncio
import random
from dataclasses import dataclass, field

from orchestrator import BackendError, Orchestrator
from orchestrator.backends import Capability, Chunk, Scores
from orchestrator.strategies import PiCSAR


@dataclass
class Chain:
    text: str
    logprobs: list = field(default_factory=lambda: [-1.0])
    finish_reason: str = "stop"  # "error" raises, and "never" hangs
    answer_logprob: float | None = -0.5  # None makes scoring fail
    step_scores: tuple = (0.5,)
    statistics: list | None = None


def boxed(answer, *logprobs, **fields):
    return Chain(f"So it is \\boxed{{{answer}}}.", list(logprobs or [-1.0]), **fields)


class Scripted:
    capabilities = frozenset(Capability) - {Capability.PREFIX, Capability.FORK, Capability.PRICE}

    def __init__(self, chains, arrival_seed=0):
        self.chains, self.random = chains, random.Random(arrival_seed)
        self.requests, self.scored, self.open = [], [], 0

    async def stream(self, request):
        self.requests.append(request)
        chain = self.chains[request.origin.index]
        self.open += 1
        try:
            for at, logprob in enumerate(chain.logprobs):
                await self._dawdle()
                statistic = chain.statistics[at : at + 1] if chain.statistics else []
                yield Chunk("", [logprob], confidences=statistic, certainties=statistic)
            if chain.finish_reason == "error":
                raise BackendError("the connection broke")
            if chain.finish_reason == "never":
                await asyncio.Event().wait()
            yield Chunk(chain.text, finish_reason=chain.finish_reason)
        finally:
            self.open -= 1

    async def score(self, request):
        self.scored.append(request)
        await self._dawdle()
        if (logprob := self.chains[request.origin.index].answer_logprob) is None:
            raise BackendError("the evaluator broke")
        return Chunk(request.text, [logprob])

    async def score_steps(self, request):
        await self._dawdle()
        return Scores(self.chains[request.origin.index].step_scores)

    async def _dawdle(self):
        for _ in range(self.random.randrange(6)):
            await asyncio.sleep(0)


_BASE = Orchestrator(Scripted([]), strategy=PiCSAR())


def solve(chains, strategy, arrival_seed=0, **settings):
    backend = chains if isinstance(chains, Scripted) else Scripted(chains, arrival_seed)
    settings = {"k": len(backend.chains), "generator": backend, "prm": backend, **settings}
    result = _BASE.replace(strategy=strategy, **settings).solve("What is it?")
    assert backend.open == 0
    return result
