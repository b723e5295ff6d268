"""A run's folder as recorded chains, and as a dataset."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from experiments.kit import dice, problems, rows
from forking import Segments, Words

from orchestrator import ConfigError, InputError, Orchestrator
from orchestrator.backends import Replay
from orchestrator.experiments import run
from orchestrator.experiments.folder import RunFolder, find_runs


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*overrides, questions=4, **values):
    keys = {"generator": dice(), "prm": dice(), **values}
    return run([*problems(questions), "output=first", "store=null", *overrides], **keys)[0]


def replay(*overrides, path="first"):
    shutil.rmtree("again", ignore_errors=True)
    return run([f"generator=replay:{path}", "prm=replay", "output=again", "store=null", *overrides])[0]


def outcomes(folder):
    names = ("text", "answer", "correct", "tokens", "finish_reason")
    return [
        (row["id"], row["question"], row["gold"], row["selected"], [[c[n] for n in names] for c in row["candidates"]])
        for row in rows(folder)
    ]


@pytest.mark.parametrize("prune", ["prune=false", "prune=true"])
@pytest.mark.parametrize("strategy", ["sc", "picsar", "prm", "self_certainty", "deepconf"])
def test_a_run_replays_from_its_folder_alone(strategy, prune):
    first = record(f"strategy={strategy}", prune)
    Path("problems.jsonl").unlink()
    again = replay(f"strategy={strategy}", prune)
    assert outcomes("again") == outcomes("first")
    assert (again["accuracy"], again["failed_chains"]) == (first["accuracy"], 0)
    tokens = [[folder.tokens(row) for row in folder.rows()] for folder in map(RunFolder, ("first", "again"))]
    assert tokens[0] == tokens[1] and tokens[0][0][0].pieces


def test_another_strategy_chooses_as_it_would_have_live():
    live = outcomes(run([*problems(4), "strategy=reasoning_only", "k=4", "store=null"], generator=dice())[0])
    record("strategy=picsar")
    replay("strategy=reasoning_only", "k=4")
    assert outcomes("again") == live


def test_a_replay_regrades_by_other_golds_and_keeps_the_kind_of_answer():
    record("strategy=sc", "answer=label", "answer.labels=[1,2,3]")
    assert replay("strategy=sc")["config"]["answer"]["labels"] == ["1", "2", "3"]
    Path("problems.jsonl").write_text(Path("problems.jsonl").read_text().replace('"1"', '"2"'))
    replay("strategy=sc", "dataset=file:problems.jsonl")
    chains = [chain for row in rows("again") for chain in row["candidates"]]
    assert [chain["correct"] for chain in chains] == [chain["text"].endswith("{2}") for chain in chains]


@pytest.mark.parametrize("other", ["strategy=sc", "k=4", "seed=1", "strategy.normalize=true"])
def test_pruned_chains_serve_no_other_settings(other):
    record("strategy=picsar", "prune=true")
    with pytest.raises(ConfigError, match=r"biased sample.*PiCSAR\), k=6 and seed=0"):
        replay("strategy=picsar", other)


def test_a_failed_problem_fails_again_and_a_retried_one_counts_by_its_last_row():
    record("strategy=sc", questions=["Fine?", "fail here", "bug here"])
    lines = Path("first/results.jsonl").read_text().splitlines(keepends=True)
    stale = json.dumps(json.loads(lines[0]) | {"candidates": [], "error": "earlier"}) + "\n"
    Path("first/results.jsonl").write_text("".join([stale, *lines, lines[0][:50]]))
    assert replay("strategy=sc")["failed"] == 2
    fine, broken, bug = rows("again")
    assert fine["error"] is None and "the model broke" in broken["error"] and "KeyError" in bug["error"]


def test_of_a_search_only_whole_chains_replay():
    record("sampling.max_tokens=99", generator=Words(), strategy=Segments(({"max_tokens": 1},)))
    whole = [row["candidates"][-1] for row in rows("first")]
    assert any("parent" in chain for chain in whole)
    replay("strategy=reasoning_only", "k=1")
    for [chain], recorded in zip((row["candidates"] for row in rows("again")), whole, strict=True):
        assert (chain["text"], chain["tokens"]) == (recorded["text"], recorded["tokens"])
        assert chain["scores"]["reasoning_logprob"] == pytest.approx(recorded["scores"]["reasoning_logprob"])


def test_without_its_tokens_a_folder_still_votes():
    first = record("strategy=sc")
    Path("first/tokens.jsonl").unlink()
    assert (
        replay("strategy=sc", path="first/results.jsonl")["usage"]["generated_tokens"]
        == first["usage"]["generated_tokens"]
    )
    with pytest.raises(ConfigError, match="log-probs"):
        replay("strategy=reasoning_only")


def test_a_folder_that_is_no_run_is_refused():
    record("strategy=sc", questions=1)
    with pytest.raises(ConfigError, match="not a run's folder; name one inside it, such as first"):
        Orchestrator(Replay(".")).solve("?")
    Path("first/results.jsonl").write_text(json.dumps(rows("first")[0] | {"candidates": [7]}) + "\n")
    with pytest.raises(InputError, match="problem 1: its candidates are damaged"):
        Orchestrator(Replay("first")).solve("?")


def test_every_released_folder_replays():
    with tarfile.open(Path(__file__).parents[1] / "released" / "format1.tar.xz") as archive:
        archive.extractall(members=[m for m in archive if "/problems-" in m.name], filter="data")
    folders = find_runs("runs")
    assert len(folders) == 8
    for folder in folders:
        config, strategy = folder.manifest["config"], folder.path.name.split("-")[1]
        is_replayable = strategy not in ("usc", "self_certainty")  # a judge's reply and statistics were not kept
        replay(f"strategy={strategy if is_replayable else 'sc'}", "k=3", f"prune={config['prune']}", path=folder.path)
        for then, now in zip(rows(folder.path), rows("again"), strict=True):
            assert [c["text"] for c in now["candidates"]] == [c["text"] for c in then["candidates"]]
            assert now["selected"] == then["selected"] or not is_replayable
