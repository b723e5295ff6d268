"""What a run shows, and what other tools make of its files."""

import json
import math
import sys
from pathlib import Path

import pandas
import pyarrow.json
import pytest
from core.test_thinking_budget import Thinker
from experiments.kit import CALLS, GATE, dice, problems, rows
from loopback import Loopback, Reply
from rich.console import Console

from orchestrator import ConfigError
from orchestrator.cli import main
from orchestrator.cli.run_display import show_ending
from orchestrator.experiments import run
from orchestrator.experiments.ceiling import ceiling
from orchestrator.experiments.folder import RunFolder
from orchestrator.experiments.job import plan
from orchestrator.experiments.rows import to_line
from orchestrator.experiments.runner import run_jobs

pytestmark = pytest.mark.usefixtures("scratch")


def save(*records):
    Path("data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "dataset=file:data.jsonl"


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_a_run_shows_once_how_it_read_its_dataset(dry, capsys):
    dataset = save({"id": "a\x1b[2J", "question": "Which?", "choices": ["up", "down"], "answer": "B", "level": "2"})
    with Loopback() as server:
        assert main(["run", "-m", *dry, dataset, *server.overrides(), "k=1,2", "system=Be kind."]) == 0
    said = capsys.readouterr().out
    shown = ["question: question", "options: choices", "gold: answer", "| system: Be kind.", "| B) down", "Its gold: B"]
    assert [said.count(text) for text in [*shown, "Answer kind: choice", "of problem a\\x1b[2J"]] == [1] * 8


def test_a_conversation_is_asked_as_one_and_rows_keep_it_with_the_other_columns():
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2 + 2?"}]
    with Loopback() as server:
        [summary] = run([save({"messages": turns, "answer": "4", "subject": "sums"}), *server.overrides(), "k=1"])
    assert [message["role"] for message in server.requests[0]["messages"]] == ["system", "user"]
    [row] = rows(summary)
    assert (row["messages"], row["columns"], row["correct"]) == (turns, {"subject": "sums"}, True)


def test_a_dry_run_needs_no_engine_and_a_run_asks_for_it_at_once(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    Path("model").mkdir()
    assert main(["run", "--dry-run", "generator=vllm:model", "sampling.max_tokens=100", "k=1"]) == 0
    said = capsys.readouterr().out
    assert "it cannot run here yet: vllm is not installed" in said
    assert f"at most {12 * (100 + 25):,} generated tokens" in said
    with pytest.raises(ConfigError, match="vllm is not installed"):
        run(["generator=vllm:model"])
    assert not Path("runs").exists()


def test_progress_counts_the_chains_and_tokens_of_the_first_problem():
    seen = []

    def watch(job, tally, in_flight):
        if in_flight.chains == 3 and in_flight.paid.generated_tokens >= 3 * 4 and not GATE.is_set():
            seen.append((tally.counts["problems"], in_flight.chains_done))
            GATE.set()

    list(run_jobs(plan([*problems(["wait 1"]), "k=3"], values={"generator": dice()}), watch))
    assert seen == [(0, 0)]


def test_forced_answers_are_counted_and_noted_and_the_ceiling_allows_for_them(capsys):
    overrides = [*problems(1), "k=2", "sampling.max_tokens=100"]
    [job] = plan(overrides, values={"generator": Thinker((999, 999))})
    [ending] = run_jobs([job])
    show_ending(Console(width=200), ending)
    assert "were made to answer: 2" in capsys.readouterr().out
    assert ending.summary["forced_share"] == 1
    assert 200 < ending.summary["paid"]["generated_tokens"] <= ceiling(job.tiers, job.examples[0]).generated_tokens


def test_results_load_into_arrow_whatever_the_strategy_or_failure():
    from datasets import Dataset

    sweep = [*problems(["fail", "fine", "bug", "good"]), "k=3", "strategy=sc,usc,picsar,prm,deepconf,adaptive"]
    paths = [
        Path(summary["folder"], "results.jsonl") for summary in run(sweep, sweep=True, generator=dice(), prm=dice())
    ]
    Path("all.jsonl").write_bytes(b"".join(path.read_bytes() for path in paths))
    assert {pyarrow.json.read_json(path).num_rows for path in paths} == {4}
    assert pyarrow.json.read_json("all.jsonl").num_rows == len(pandas.read_json("all.jsonl", lines=True)) == 24
    assert len(Dataset.from_json("all.jsonl", cache_dir="cache")) == 24


def test_a_line_is_strict_json():
    line = to_line({"text": "NaN \ud83d and \ud83d" + "\ude00", "scores": {"a": -math.inf, "b": math.nan, "c": 1.5}})
    assert json.loads(line) == {"text": "NaN \\ud83d and \U0001f600", "scores": {"a": None, "b": None, "c": 1.5}}


def test_a_lone_surrogate_in_a_reply_or_an_error_breaks_nothing(capsys):
    event = '{"choices": [{"delta": {"content": "\\ud800 \\\\boxed{1}"}, "finish_reason": "stop"}]}'
    streamed = Reply(raw=f"data: {event}\n\ndata: [DONE]\n\n".encode(), headers={"Content-Type": "text/event-stream"})
    replies = iter([streamed, Reply("no \udc00", status=500)])
    with Loopback(lambda body: next(replies, streamed)) as server:
        arguments = [
            "run",
            *problems(2),
            *server.overrides(),
            "generator.retries=0",
            "k=1",
            "concurrency=1",
            "output=o",
        ]
        assert [main(arguments), main(arguments), server.count] == [0, 0, 3]
    capsys.readouterr().out.encode()
    assert pyarrow.json.read_json("o/results.jsonl")["correct"].to_pylist() == [True, True]
    assert RunFolder("o").summary["complete"]


def test_a_folder_keeps_the_statistics_that_its_strategy_read():
    [summary] = run([*problems(1), "strategy=deepconf", "k=2"], generator=dice())
    folder = RunFolder(summary["folder"])
    [row] = folder.rows()
    assert [len(tokens.confidences) for tokens in folder.tokens(row)] == [c["tokens"] for c in row["candidates"]]


def test_report_to_sends_the_figures_to_a_tracker():
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    [summary] = run([*problems(3), "concurrency=1", "report_to=[tensorboard]", "output=o"], generator=dice())
    [path] = Path("o/tensorboard").iterdir()
    logged = {(v.tag, e.step): v.tensor for e in EventFileLoader(str(path)).Load() for v in e.summary.value}
    assert [step for tag, step in logged if tag == "accuracy"] == [1, 2, 3]
    assert logged["usage.generated_tokens", 3].float_val == [summary["usage"]["generated_tokens"]]


def test_a_tracker_that_is_unknown_or_missing_is_refused_before_any_call(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    for name, cause in {"nowhere": "the trackers are", "wandb": "not an installed tracker"}.items():
        with pytest.raises(ConfigError, match=cause):
            run([f"report_to={name}"], generator=dice())
    assert not CALLS
