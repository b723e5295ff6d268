"""Chains that run out while thinking."""

from dataclasses import dataclass

import pytest
from experiments.kit import CALLS, findings, problems
from loopback import Loopback

from orchestrator import ConfigError, Orchestrator
from orchestrator.backends import Capability, Chunk
from orchestrator.experiments import run


@dataclass
class Thinker:
    """Chain i thinks for `thoughts[i]` tokens. It then answers 1 after 30 more, or 2 at once if it is made to."""

    thoughts: tuple

    capabilities = frozenset({Capability.GENERATE, Capability.LOGPROBS, Capability.FORK})

    async def stream(self, request):
        CALLS["chain"] += 1
        start = request.continuation
        pieces = ["<think>", *["hm "] * self.thoughts[request.origin.index], "</think>", *["so "] * 30, "1"]
        if start:
            pieces = [start.insert + " 2"] if start.insert else pieces[len(start.parts[0]) :]
        kept = pieces[: request.sampling.max_tokens]
        ending = "stop" if kept == pieces else "length"
        yield Chunk("".join(kept), [-1.0] * len(kept), ending, pieces=kept, token_ids=[0] * len(kept))


def solve(thoughts, strategy="sc", **sampling):
    keys = {"k": len(thoughts), "prune": False, "sampling": {"max_tokens": 100, **sampling}}
    return Orchestrator(Thinker(thoughts), strategy=strategy, **keys).solve("?")


@pytest.mark.parametrize("strategy", ["sc", "reasoning_only", "adaptive", "ac", "shortest", "auto"])
def test_when_every_chain_runs_out_the_answer_is_forced_within_the_limit(strategy):
    result = solve((999, 999), strategy)
    assert (result.answer, result.forced_share, result.winner.tokens) == ("2", 1, 76)
    assert result.winner.visible_text == "The final answer is 2"
    assert (result.winner.logprob, result.usage.generated_tokens) == (-76, 202)
    assert "forced" in result.reason and result.to_row()["candidates"][0]["forced"]


def test_nothing_is_forced_once_a_chain_has_ended_by_itself():
    result = solve((999, 999, 5))
    assert (result.answer, result.forced_share, result.truncated_share) == ("1", 0, 2 / 3)


def test_under_a_thinking_budget_forced_chains_compete_and_a_reply_that_has_begun_goes_on():
    result = solve((999, 999, 5), thinking_budget=20)
    assert [(chain.answer, chain.is_forced, chain.tokens) for chain in result.candidates] == [
        ("2", True, 21),
        ("2", True, 21),
        ("1", False, 38),
    ]
    assert (result.answer, result.usage.generated_tokens) == ("2", 80)


def test_a_thinking_budget_is_refused_where_a_chain_cannot_be_continued():
    with Loopback() as server, pytest.raises(ConfigError, match="thinking_budget needs"):
        Orchestrator(server.config(), sampling={"thinking_budget": 9}).solve("?")
    assert server.count == 0


@pytest.mark.parametrize("budget", ["null", "20"])
def test_forced_answers_are_stored(budget, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = [*problems(2), "k=2", "sampling.max_tokens=100", f"sampling.thinking_budget={budget}"]
    [cold] = run(overrides, generator=Thinker((999, 999)), output="cold")
    CALLS.clear()
    [warm] = run(overrides, generator=Thinker((999, 999)), output="warm")
    assert not CALLS and findings(warm) == findings(cold)
