"""The commands that wrote `format1.tar.xz`, with dea582d installed: `PYTHONPATH=tests python commands.py FOLDER`.

They spell out every setting whose default a later release may change.
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

from loopback import MODEL, Loopback, Reply

PORT = 28431  # a server's address is part of its chains' keys
_COMMON = ["dataset=file:problems.jsonl", "answer.instruction=Box it.", "sampling.max_tokens=24", "k=3"]
_REMOTE = [*_COMMON, f"generator=openai:{MODEL}", f"generator.base_url=http://127.0.0.1:{PORT}/v1"]
_LOCAL = [*_COMMON, "generator=hf:HuggingFaceTB/SmolLM2-135M-Instruct", "generator.device=cpu", "dataset.limit=1"]
_TEMPLATE = "strategy.template={question} {reasoning} The answer alone:"
RUNS = {
    "remote sweep": [*_REMOTE, "strategy=sc,usc,reasoning_only"],
    "remote pruned": [*_REMOTE, "strategy=sc,reasoning_only", "prune=true", "seed=1"],
    "local": [*_LOCAL, "strategy=picsar", _TEMPLATE, "answer.instruction=Be brief.", "seed=2"],
    "local vote": [*_LOCAL, "strategy=self_certainty", "answer.instruction=Be brief.", "seed=2"],
    "replay": [*_COMMON, "generator=replay:problems.jsonl", "strategy=sc"],
}
_TRAIN = ["generator=hf:policy", "dataset=file:binary.jsonl", "answer.instruction=", "sampling.max_tokens=16"]
_TRAIN += ["heldout.size=3", "learning_rate=0.01", "k=4"]
FIT = [*_TRAIN, "task=prm", "task.continuations=2", "task.epochs=1", "lora.rank=0", "output=head"]
PROGRS = [*_TRAIN, "prm=quantile:head", "task.problems=3", "task.steps=2", "lora.rank=2", "save_every=1"]
STEPS = ("101?", ("so", "\\boxed{1}"))


def script(body):
    draw = random.Random(body["seed"])
    words = draw.randint(2, 12)
    return Reply("so " * words + f"\\boxed{{{draw.choice('556')}}}", -draw.random(), delay=0.005)


def write(folder):
    from training import tiny

    from orchestrator import runtime
    from orchestrator.backends import QuantilePRM, StepRequest
    from orchestrator.experiments import run
    from orchestrator.training import train

    folder.mkdir()
    os.chdir(folder)
    chains = [{"text": f"\\boxed{{{answer}}}", "tokens": 4} for answer in "565"]
    rows = [{"question": f"What is {n} + {5 - n}?", "answer": "5", "candidates": chains} for n in (2, 1, 0)]
    Path("problems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with Loopback(script, port=PORT):
        for overrides in RUNS.values():
            run(overrides, sweep=True)
    tiny.save_policy(Path("policy"))
    tiny.save_problems(Path("binary.jsonl"), range(12))
    train(FIT)
    train(PROGRS)
    scores = runtime.run(QuantilePRM("head").score_steps(StepRequest(*STEPS))).values
    Path("head-scores.json").write_text(json.dumps(scores))
    shutil.rmtree("head/checkpoints", ignore_errors=True)


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
