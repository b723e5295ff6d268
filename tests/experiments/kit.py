"""What the tests of the store and the runner share."""

import asyncio
import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from orchestrator import BackendError, ContextError
from orchestrator.backends import Capability, Chunk, Scores, Spend, options

CALLS = Counter()
GATE = threading.Event()  # the chains of a question that starts with "wait" end only once it is set


@options
class Dice:
    """A model whose chains, of 5 to 60 tokens, follow from their seeds. Questions can ask it for faults."""

    sides: int = 3
    reproduces: bool = True
    window: int = 10**6  # characters of a judge's prompt
    pace: int = 1  # passes of the event loop for each token

    @property
    def capabilities(self):
        lacking = {
            Capability.PREFIX,
            Capability.FORK,
            Capability.PRICE,
            *([] if self.reproduces else [Capability.REPRODUCE]),
        }
        return set(Capability) - lacking

    async def stream(self, request):
        prompt = request.messages[-1].content
        if request.origin is None:
            CALLS["judge"] += 1
            if len(prompt) > self.window:
                raise ContextError("too long")
            yield Chunk("Response 2", [-0.1] * 2, "stop", spend=Spend(len(prompt), 2))
            return
        CALLS["chain"] += 1
        _misbehave(request.origin.question)
        draw = random.Random(request.seed if self.reproduces else f"{request.seed} {CALLS['chain']}")
        length = draw.randint(5, 60)
        for count in range(1, length + 1):
            for _ in range(self.pace):
                await asyncio.sleep(0)
            piece = f"\\boxed{{{draw.randint(1, self.sides)}}}" if count == length else f"w{draw.randrange(99)} "
            logprob, statistic = -draw.random(), [draw.random()] * request.statistics
            if count == length and request.origin.question.startswith("wait"):
                await _gate(request.origin.question.removeprefix("wait "))
            ending = "stop" if count == length else None
            yield Chunk(piece, [logprob], ending, 0, [piece], statistic, statistic, spend=Spend(len(prompt), count))

    async def score(self, request):
        CALLS["score"] += 1
        draw = random.Random(request.messages[-1].content + request.text)
        return Chunk(request.text, [-draw.random()], spend=Spend(7))

    async def score_steps(self, request):
        CALLS["steps"] += 1
        return Scores([random.Random(step).random() for step in request.steps], Spend(9))


async def _gate(path):
    """Another process opens it by making the file that the question names."""
    give_up = time.monotonic() + 60
    while not (GATE.is_set() or os.access(path, os.F_OK)):
        assert time.monotonic() < give_up
        await asyncio.sleep(0.01)


def _misbehave(question):
    if question.startswith("fail"):
        raise BackendError("the model broke")
    if question.startswith("bug"):
        raise KeyError("oops")
    if question.startswith("crash once ") and not (marker := Path(question.removeprefix("crash once "))).exists():
        marker.touch()
        os._exit(1)


def dice(**keys):
    return {"_target_": "experiments.kit.Dice", **keys}


def problems(questions, name="problems.jsonl"):
    """Writes a dataset whose gold is always 1, and gives the overrides that choose it."""
    texts = [f"Question {at}?" for at in range(questions)] if isinstance(questions, int) else questions
    Path(name).write_text("".join(json.dumps({"question": text, "answer": "1"}) + "\n" for text in texts))
    return ["dataset=file", f"dataset.path={name}"]


def rows(folder):
    folder = folder["folder"] if isinstance(folder, dict) else folder
    return [json.loads(line) for line in (Path(folder) / "results.jsonl").read_text().splitlines()]


def findings(folder):
    """The rows, less what tells of when and how they were come by."""
    incidental = ("trace", "paid", "store_saved", "tokens_at")
    return [{key: value for key, value in row.items() if key not in incidental} for row in rows(folder)]


def start(*arguments, **keys):
    command = [sys.executable, "-m", "orchestrator", "run", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keys)
