"""Strategies that fork and a model that can, for the tests of every backend that can."""

import asyncio
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from experiments.kit import CALLS

from orchestrator import Orchestrator
from orchestrator.backends import Capability, Chunk, Scores, Spend
from orchestrator.strategies import Decision, Fork, Needs, Plan

WORDS = ["a ", "b ", "c ", "\n", "\n", "\\boxed{1}", "\\boxed{2}"]


@dataclass
class Words:
    """A model whose tokens follow from its seed, and arrive in an order and in chunks that do not."""

    arrival: int = field(default=0, repr=False)

    capabilities = frozenset({Capability.GENERATE, Capability.LOGPROBS, Capability.FORK, Capability.STEPS})

    async def stream(self, request):
        CALLS["chain"] += 1
        draw, delays, ids = random.Random(request.seed), random.Random(f"{self.arrival} {request.seed}"), []
        insert = request.continuation.insert if request.continuation else ""
        for count in range(1, request.sampling.max_tokens + 1):
            ids.append(draw.randrange(len(WORDS)))
            ending = "stop" if ids[-1] > 4 else "length" if count == request.sampling.max_tokens else None
            if ending or delays.random() < 0.5:
                for _ in range(delays.randrange(9)):
                    await asyncio.sleep(0)
                pieces = [insert + WORDS[ids[0]], *(WORDS[at] for at in ids[1:])]
                yield Chunk("".join(pieces), [-0.1 * (1 + at) for at in ids], ending, 0, pieces, token_ids=ids)
                ids, insert = [], ""
            if ending:
                return

    async def score_steps(self, request):
        CALLS["steps"] += 1
        await asyncio.sleep(0)
        return Scores([random.Random(step).choice([0.2, 0.8]) for step in request.steps], Spend(9))


@dataclass
class Segments:
    """One chain, made by a fork with each of `steps` in turn. The last is repeated until the chain ends."""

    steps: tuple = ({},)

    needs = Needs(generator=[Capability.FORK])

    def plan(self, pool):
        last = pool.candidates[-1] if pool.candidates else None
        if last and len(pool.candidates) >= len(self.steps) and not last.is_paused:
            return Decision(last)
        return Plan(forks=[Fork(last, **self.steps[min(len(pool.candidates), len(self.steps) - 1)])])


def in_segments(backend, *steps, question="Tell me about 灯台 🙂 and the sea.", seed=0, **sampling):
    keys = {"answer": {"name": "math", "instruction": ""}, "seed": seed, "sampling": {"max_tokens": 40, **sampling}}
    return Orchestrator(backend, strategy=Segments(steps or ({},)), **keys).solve(question)


def teacher_forced(model, ids, count):
    """transformers' own log-probs of the last `count` of `ids`."""
    import torch

    with torch.inference_mode():
        logprobs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return [logprobs[at - 1, ids[at]].item() for at in range(len(ids) - count, len(ids))]


def manuals_step_search():
    page = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
    return re.search(r"```python\n(# line_search.py\n.*?)```", page, re.DOTALL)[1]
