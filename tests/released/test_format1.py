"""What users stored with commit dea582d opens whole, reports, resumes and is reused."""

import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.json
import pytest
from experiments.kit import rows
from loopback import Loopback
from released import commands

from orchestrator import runtime
from orchestrator.backends import HF, QuantilePRM, StepRequest
from orchestrator.experiments import run
from orchestrator.experiments.folder import find_runs
from orchestrator.experiments.report import Report
from orchestrator.training import train


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _no_model_calls(monkeypatch):
    monkeypatch.setattr(HF, "engine", property(lambda backend: pytest.fail("the model was loaded")))
    with Loopback(commands.script, port=commands.PORT) as server:
        yield
    assert server.count == 0


def outcomes(folder):
    return [
        (row["id"], row["answer"], row["selected"], [(c["text"], c["finish_reason"]) for c in row["candidates"]])
        for row in rows(folder)
    ]


@pytest.mark.usefixtures("_no_model_calls")
@pytest.mark.parametrize("name", commands.RUNS)
def test_an_interrupted_run_resumes_in_its_folder_from_the_store(name):
    before = {str(folder.path): outcomes(folder.path) for folder in find_runs("runs")}
    for folder in map(Path, before):
        lines = (folder / "results.jsonl").read_text().splitlines(keepends=True)
        (folder / "results.jsonl").write_text("".join(lines[:1]))
        (folder / "summary.json").unlink()
    for summary in run(commands.RUNS[name], sweep=True):
        assert outcomes(summary) == before[summary["folder"]]
        assert summary["complete"]
        assert "kind" in pyarrow.json.read_json(f"{summary['folder']}/results.jsonl")["trace"].to_pylist()[0][0]


@pytest.mark.usefixtures("_no_model_calls")
@pytest.mark.parametrize("name", commands.RUNS)
def test_the_store_serves_a_new_run(name):
    before = [outcomes(folder.path) for folder in find_runs("runs")]
    for summary in run([*commands.RUNS[name], "output=again"], sweep=True):
        assert outcomes(summary) in before


def test_what_a_server_wrote_belongs_to_the_first_model_seen_there():
    overrides = [*commands.RUNS["remote sweep"], "strategy=usc"]
    [folder] = Path("runs").glob("*-usc-*")
    with Loopback(commands.script, port=commands.PORT) as server:
        for root, is_reused in [("first", True), ("second", False), ("first", True)]:
            server.root, server.count = root, 0
            assert (run(overrides)[0]["folder"] == str(folder)) == is_reused
            run([*overrides, f"output={root}"])
            assert (server.count == 0) == is_reused


@pytest.mark.parametrize("name", ["remote sweep", "remote pruned"])
def test_it_is_reused_where_the_server_tells_nothing_or_is_down(name):
    with Loopback(commands.script, port=commands.PORT, root=None) as server:
        summaries = [summary for at in "ab" for summary in run([*commands.RUNS[name], f"output={at}"], sweep=True)]
    summaries += run([*commands.RUNS[name], "output=c", "generator.retries=0"], sweep=True)
    assert not any(summary["paid"]["generated_tokens"] for summary in summaries)
    assert server.count == 2  # each command asks who is there


def test_a_run_with_other_settings_is_still_refused():
    [folder] = Path("runs").glob("*-usc-*")
    with pytest.raises(ValueError, match="holds a run with seed=0, not 5"):
        run([*commands.RUNS["remote sweep"], "strategy=usc", "seed=5", f"output={folder}"])


def test_rows_and_tokens_open_whole():
    folders = find_runs("runs")
    assert len(folders) == 8
    for folder in folders:
        assert len(list(folder.rows())) == folder.summary["problems"] == folder.manifest["planned"]
        for row in folder.rows():
            for chain, tokens in zip(row["candidates"], folder.tokens(row), strict=True):
                assert sum(tokens.logprobs) == pytest.approx(chain["scores"].get("reasoning_logprob", 0), abs=1e-4)


@pytest.mark.usefixtures("_no_model_calls")
def test_old_and_new_runs_of_one_config_are_one_method_in_a_report():
    run([*commands.RUNS["remote sweep"], "output=runs/again"], sweep=True)
    page = Report(["runs", "head"]).write("report")
    text = page.with_suffix(".md").read_text()
    assert all(word in text for word in ("picsar", "usc", "Training", "Reward-model fitting"))
    assert "orchestrator." not in text
    assert text.count("| counted once: the settings it uses are those of runs/again") == 3


def test_the_quantile_head_gives_the_same_scores():
    scores = runtime.run(QuantilePRM("head").score_steps(StepRequest(*commands.STEPS))).values
    assert scores == pytest.approx(json.loads(Path("head-scores.json").read_text()), abs=1e-4)


def test_training_folders_are_recognised_and_resume():
    [earlier] = Path("runs").glob("progrs-*")
    logged, steps = (earlier / "training.jsonl").read_text(), []
    assert train(commands.FIT, on_row=steps.append).path == Path("head")
    assert train(commands.PROGRS, on_row=steps.append).path == earlier
    assert not steps
    assert train([*commands.PROGRS, "task.steps=3"], on_row=steps.append).path == earlier
    assert {row["step"] for row in steps} == {3}
    assert (earlier / "training.jsonl").read_text().startswith(logged)


def test_labels_serve_another_fit():
    shutil.move("head", "earlier")
    folder = train([*commands.FIT, "task.labels=earlier"])
    assert folder.labels.read_text() == Path("earlier/labels.jsonl").read_text()
