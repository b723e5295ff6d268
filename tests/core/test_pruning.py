"""Pruning saves work and never changes the winner."""

from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Chain, Scripted, boxed, solve

from orchestrator import BackendError, Orchestrator
from orchestrator.backends import Capability, Chunk, Scores
from orchestrator.config import instantiate
from orchestrator.config.settings import Budget
from orchestrator.strategies import CISC, PiCSAR, PRMRerank, ReasoningOnly, SelfCertainty, SelfConsistency, Shortest

CONF = Path(__file__).parents[2] / "conf" / "strategy"
logprob = st.sampled_from([0.0, -0.1, -0.5, -1.0, -3.0])  # few values, so that ties are common
chain = st.builds(
    Chain,
    text=st.sampled_from(["\\boxed{1}", "\\boxed{1.0}", "\\boxed{2}", "\\boxed{3}", "No idea.", "<think>\\boxed{2}"]),
    logprobs=st.lists(logprob, min_size=1, max_size=8),
    finish_reason=st.sampled_from(["stop"] * 5 + ["length", "error"]),
    answer_logprob=logprob,
)
pools = st.lists(chain, min_size=1, max_size=9).filter(
    lambda chains: all(c.finish_reason != "error" for c in chains) or eligible(chains)
)


def eligible(chains):
    return [at for at, c in enumerate(chains) if c.finish_reason == "stop" and c.text.startswith("\\boxed")]


def running_sum(chain):
    total = 0.0
    for value in chain.logprobs:
        total += value
    return total


def most_votes(chains, at):
    value = float(chains[at].text[7:-1])
    return sum(float(chains[other].text[7:-1]) == value for other in eligible(chains))


RULES = [
    (PiCSAR(), lambda chains, at: running_sum(chains[at]) + chains[at].answer_logprob),
    (PiCSAR(normalize=True), lambda c, at: running_sum(c[at]) / len(c[at].logprobs) + c[at].answer_logprob),
    (SelfConsistency(), most_votes),
    (ReasoningOnly(), lambda chains, at: running_sum(chains[at])),
    (Shortest(), lambda chains, at: -len(chains[at].logprobs)),
]


@pytest.mark.parametrize(("strategy", "rule"), RULES)
@settings(max_examples=60)
@given(chains=pools, arrival=st.integers(0, 10**6))
def test_pruned_and_full_runs_pick_the_winner_of_the_definition(strategy, rule, chains, arrival):
    expected = max(eligible(chains), key=lambda at: rule(chains, at), default=None)
    pruned, full = (solve(chains, strategy, arrival, prune=prune) for prune in (True, False))
    assert pruned.selected == full.selected == expected
    assert pruned.usage.generated_tokens <= full.usage.generated_tokens == sum(len(c.logprobs) for c in chains)
    assert pruned.usage.evaluator_calls <= full.usage.evaluator_calls


STRATEGIES = [instantiate(yaml.safe_load(file.read_text())) for file in sorted(CONF.glob("*.yaml"))]
STRATEGIES += [PiCSAR(normalize=True), PRMRerank(vote=True), CISC(confidence="probability"), SelfCertainty(vote=False)]
STRATEGIES = [strategy for strategy in STRATEGIES if Capability.FORK not in strategy.needs.generator]
rich_chain = st.builds(
    lambda chain, steps, score: replace(
        chain, statistics=[1 - value for value in chain.logprobs], step_scores=steps, answer_logprob=score
    ),
    chain,
    st.lists(st.sampled_from([0.0, 0.5, 1.0, 7.0]), min_size=1, max_size=2),  # 7 makes the reward model fail
    logprob | st.none(),
)
tier = st.lists(rich_chain, min_size=5, max_size=5)


class Judging(Scripted):
    async def stream(self, request):
        if request.origin is None or request.origin.index >= len(self.chains):
            yield Chunk("Response 2: \\boxed{1}", [-1.0], "stop")
            return
        async with aclosing(super().stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def choose(self, request):
        return Scores([len(request.messages[0].content) % 3 / 2])


def outcome(strategy, tiers, arrival, **settings):
    first, *stronger = (Judging(chains, arrival) for chains in tiers)
    try:
        result = solve(first, strategy, escalate=stronger if strategy.needs.confidence else [], **settings)
    except BackendError:
        return None, "failed"
    return result, (result.selected, result.answer, result.confidence, result.tier)


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda strategy: type(strategy).__name__)
@settings(max_examples=40)
@given(tiers=st.lists(tier, min_size=1, max_size=2), arrival=st.integers(1, 999), budget=st.none() | st.integers(1, 60))
def test_pruning_changes_neither_answer_nor_confidence_under_escalation_failures_and_limits(
    strategy, tiers, arrival, budget
):
    _, expected = outcome(strategy, tiers, 0, prune=False)
    for prune in (True, False):
        result, found = outcome(strategy, tiers, arrival, prune=prune, budget=Budget(tokens=budget))
        if result and result.limit:
            assert result.winner is None or result.winner.is_complete
            assert result.usage.generated_tokens <= budget + 10
        elif not (budget and (result is None or result.usage.generated_tokens >= budget)):
            assert found == expected


def test_a_votes_confidence_is_the_same_with_and_without_pruning():
    chains = [boxed(answer) for answer in "11122"]
    assert [solve(chains, SelfConsistency(), prune=prune).confidence for prune in (True, False)] == [1, 1]


def test_a_chain_below_a_complete_score_is_cancelled():
    result = solve([boxed(1, *[-1.0] * 500), boxed(2, -1.0)], PiCSAR())
    assert (result.answer, result.candidates[0].finish_reason) == ("2", "pruned")
    assert result.candidates[0].tokens < 30


def test_a_finished_chain_below_a_complete_score_never_reaches_the_evaluator():
    backend = Scripted([boxed(1, -1.0), boxed(2, *[0.0] * 40, -9.0)])
    solve(backend, PiCSAR())
    assert [request.origin.index for request in backend.scored] == [0]


def test_the_normalised_variant_cancels_nothing():
    result = solve([boxed(1, -1.0), boxed(2, -5.0, *[0.0] * 99)], PiCSAR(normalize=True))
    assert result.answer == "2"


@pytest.mark.parametrize(("answers", "started"), [("1111111", 4), ("1211111", 5), ("1212121", 7), ("111111", 4)])
def test_votes_start_no_more_chains_than_could_settle_it(answers, started):
    result = solve([boxed(answer) for answer in answers], SelfConsistency())
    assert (result.answer, len(result.candidates)) == ("1", started)


def test_on_a_real_model_pruning_keeps_the_winner_and_saves_tokens(small_model):
    questions = ["What is 2 + 3?", "What is 10 - 4?", "What is 6 times 2?"]
    with Orchestrator(small_model, strategy="picsar", k=4, sampling={"max_tokens": 48}) as orchestrator:
        pruned = orchestrator.solve_many(questions)
        full = orchestrator.replace(prune=False).solve_many(questions)
    assert [(r.selected, r.text) for r in pruned] == [(r.selected, r.text) for r in full]
    assert any(result.answer for result in full)
    assert sum(r.usage.generated_tokens for r in pruned) < sum(r.usage.generated_tokens for r in full)
    for few, all_of_them in zip(pruned, full, strict=True):
        assert all(b.text.startswith(a.text) for a, b in zip(few.candidates, all_of_them.candidates, strict=True))
