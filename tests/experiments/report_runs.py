"""Real runs for the report's tests, made by the runner from recorded chains."""

import json
import random
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from orchestrator.backends import Replay, options
from orchestrator.config import describe, load
from orchestrator.experiments import run
from orchestrator.experiments.report import Report, charts, resampling
from orchestrator.experiments.report.document import Note, Verdict, tables
from orchestrator.training import TrainSettings
from orchestrator.training.folder import FORMAT

WORDS = re.compile(r"\s*\S+")


@pytest.fixture(scope="module", autouse=True)
def few_orders():
    """Subsampling deals each problem only once, in the modules that import this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "CHAINS_DEALT", 1)
        yield


@pytest.fixture(scope="module")
def no_drawing():
    """Drawing takes most of a report's time."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("points", "intervals", "histograms"):
            patch.setattr(charts, name, lambda *_, **__: "")
        yield


@options
class WordReplay(Replay):
    """Knows its tokens' texts, as a live model does: each is a word."""

    async def stream(self, request):
        async for chunk in super().stream(request):
            yield replace(chunk, pieces=WORDS.findall(chunk.text))


def chain(answer, logprob=-1.0, answer_logprob=-1.0, words="First add them up.", **fields):
    """`logprob` is the sum over its tokens."""
    text = f"{words} The answer is \\boxed{{{answer}}}"
    count = len(WORDS.findall(text))
    return {"text": text, "token_logprobs": [logprob / count] * count, "answer_logprob": answer_logprob, **fields}


def random_problems(count, seed=0, k=6):
    """Right chains tend to score higher."""
    rng, problems = random.Random(seed), []
    for gold in range(count):
        ease = rng.random()
        rights = [rng.random() < ease for _ in range(k)]
        candidates = [
            chain(
                gold if right else gold + rng.randint(1, 3),
                -rng.gammavariate(4, 0.5 if right else 0.8),
                -rng.expovariate(2 if right else 1),
                "First add them up. " * rng.randint(1, 4) + "So we are done.",
                step_scores=[rng.betavariate(3 if right else 2, 2)],
            )
            for right in rights
        ]
        problems.append({"question": f"What is {gold} plus nothing?", "answer": str(gold), "candidates": candidates})
    return problems


def record(path, problems):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(problem) + "\n" for problem in problems))
    return path


def sweep(output, pool, *overrides, **values):
    """Returns the summaries."""
    sources = ["dataset=file", f"dataset.path={pool}", "prm=replay", "store=null", f"output={output}"]
    values.setdefault("generator", WordReplay(str(pool)))
    return run([*sources, *overrides], sweep=True, **values)


def rewrite(summary, change):
    """As if the run had been stopped, or had gone otherwise."""
    path = Path(summary["folder"]) / "results.jsonl"
    record(path, change(list(map(json.loads, path.read_text().splitlines()))))


def amend(summary, change):
    """Gives the run's manifest the entries that `change` makes of it."""
    manifest = json.loads((path := Path(summary["folder"]) / "run.json").read_text())
    path.write_text(json.dumps(manifest | change(manifest)))


def failed(row):
    usage = row["usage"] | {"generated_tokens": 0}
    return row | {"error": "429", "correct": False, "answer": None, "selected": None, "candidates": [], "usage": usage}


def trained(folder, log, finished=True, kind="progrs", **settings):
    record(folder / "training.jsonl", log)
    config = training_config() | {"output": str(folder)} | settings
    about = {"format": FORMAT, "task": kind, "config": config, "finished": finished}
    (folder / "training.json").write_text(json.dumps(about))


@cache
def training_config():
    return describe(load(["generator=hf:org/policy", "k=4"], schema=TrainSettings))


def verdicts(report):
    return [block for block in report.sections[0].blocks if isinstance(block, Verdict)]


def rows(report, name):
    """Of that table in every section, by column name."""
    found = [table for _, table in tables(report.sections) if table.name == name]
    return [
        {column.name: cell for column, cell in row.items()} for table in found for row in table.records or table.rows
    ]


def notes(report):
    return " ".join(block.text for section in report.sections for block in section.blocks if isinstance(block, Note))


def report_of(folder, problems, *overrides, **values):
    sweep(folder / "runs", record(folder / "pool.jsonl", problems), *overrides, **values)
    return Report([folder / "runs"])
