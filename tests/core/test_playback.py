"""The simulated clock, on replayed and stored chains."""

import json

import pytest
from experiments.kit import CALLS, dice, problems, rows
from loopback import Loopback

from orchestrator import Orchestrator
from orchestrator.experiments import run
from orchestrator.experiments.folder import RunFolder
from orchestrator.strategies import Decision, Needs, Plan


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replay(tmp_path, chains, **keys):
    (tmp_path / "pool.jsonl").write_text(json.dumps({"question": "Q", "candidates": chains}))
    return Orchestrator("replay:pool.jsonl", k=len(chains), **keys).solve("Q")


class FirstTwo:
    needs = Needs()

    def plan(self, pool):
        return Decision(pool.eligible[0]) if len(pool.eligible) >= 2 else Plan(pool.k)


def test_chains_that_have_only_lengths_are_charged_up_to_the_decision(tmp_path):
    result = replay(tmp_path, [{"text": "So 1", "tokens": n} for n in (9000, 700, 300, 701)], strategy=FirstTwo())
    assert [chain.tokens for chain in result.candidates] == [700, 700, 300, 700]
    assert (result.selected, result.usage.generated_tokens) == (1, 2400)


def test_a_stored_chain_that_is_cut_has_the_text_of_its_own_tokens():
    run([*problems(4), "strategy=sc"], generator=dice())
    CALLS.clear()
    [summary] = run([*problems(4), "strategy=reasoning_only", "prune=true"], generator=dice())
    folder = RunFolder(summary["folder"])
    pairs = [pair for row in folder.rows() for pair in zip(row["candidates"], folder.tokens(row), strict=True)]
    assert not CALLS and any(chain["finish_reason"] == "pruned" for chain, _ in pairs)
    assert all(chain["text"] == "".join(tokens.pieces) for chain, tokens in pairs)


def test_sampling_stop_cuts_a_recording(tmp_path):
    chains = [{"text": "So 1.\nQ: and 2?", "token_logprobs": [-1] * 15}]
    result = replay(tmp_path, chains, strategy="greedy", sampling={"stop": "\nQ:"})
    assert (result.text, result.answer, result.winner.logprob) == ("So 1.", "1", -8)


def test_a_chain_ended_by_sampling_stop_is_stored_and_a_judge_is_not_cut():
    def script(body):
        return "STOP Response 2" if "Response 1" in body["messages"][-1]["content"] else "So 1 STOP then 2"

    with Loopback(script) as server:
        overrides = [*problems(1), *server.overrides(), "strategy=usc", "k=2", "sampling.stop=[STOP]"]
        cold, warm = (rows(run(overrides, output=name)[0])[0] for name in ("cold", "warm"))
    assert (server.count, cold["candidates"][0]["text"], cold["selected"]) == (3, "So 1 ", 1)
    assert warm["candidates"] == cold["candidates"]
    assert not any("stop" in body for body in server.requests)
