"""Forks in the loop, the store and Ray, with the step search that the manual shows."""

import json
import sys
from pathlib import Path

import pytest
from experiments.kit import CALLS, findings, problems, rows
from forking import WORDS, Segments, Words, in_segments, manuals_step_search
from hypothesis import given
from hypothesis import strategies as st
from loopback import Loopback

from orchestrator import ConfigError, Orchestrator
from orchestrator.backends import Capability
from orchestrator.experiments import run
from orchestrator.experiments.report import Report
from orchestrator.strategies import Decision, Fork, Needs, Plan, best

SEARCH = {"_target_": "line_search.LineSearch"}


@pytest.fixture
def line_search(tmp_path, monkeypatch):
    (tmp_path / "line_search.py").write_text(manuals_step_search())
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "line_search", raising=False)
    CALLS.clear()


def solve(strategy, arrival=0, **keys):
    return Orchestrator(Words(arrival), prm=Words(arrival), strategy=strategy, **keys).solve("Q?")


@pytest.mark.usefixtures("line_search")
def test_the_manuals_search_is_short_and_does_not_depend_on_order_of_arrival():
    assert len(manuals_step_search().splitlines()) < 50
    for seed in range(5):
        first, *others = (solve(SEARCH, arrival, seed=seed) for arrival in range(4))
        assert first.answer and any(event.kind == "fork" for event in first.trace)
        assert all(other.to_row() | {"trace": 0} == first.to_row() | {"trace": 0} for other in others)
        assert first.usage.generated_tokens == sum(chain.tokens - chain.num_kept for chain in first.candidates)
        assert first.winner.steps == [line.strip() for line in first.text.splitlines() if line.strip()]


class Eager:
    """Forks each chain twice as soon as it pauses, so indices do depend on arrival."""

    needs = Needs(generator=[Capability.FORK], votes=True)

    def plan(self, pool):
        parents = [None, *(chain for chain in pool.candidates if chain.is_paused)]
        forks = [Fork(parent, branch, max_tokens=2) for parent in parents for branch in range(2)]
        if pool.num_counted < len(forks):
            return Plan(forks=forks)
        votes = [[chain.text for chain in members] for members in pool.classes]
        return Decision(best(pool.eligible, lambda chain: 0), json.dumps(votes))


def test_seeds_ties_and_votes_go_by_path():
    orders = []
    for seed in range(4):
        results = [solve(Eager(), arrival, seed=seed, sampling={"max_tokens": 9}) for arrival in range(4)]
        assert len({(result.text, result.reason) for result in results}) == 1
        orders.append(len({tuple(chain.text for chain in result.candidates) for result in results}))
    assert max(orders) > 1


@pytest.mark.usefixtures("line_search")
@pytest.mark.parametrize("prune", [False, True])
def test_a_stored_search_calls_no_model_and_can_be_reported(prune):
    keys = {"strategy": SEARCH, "prune": prune, "generator": Words(), "prm": Words()}
    [cold] = run(problems(3), output="cold", **keys)
    CALLS.clear()
    [warm] = run(problems(3), output="warm", **keys | {"generator": Words(arrival=5)})
    assert not CALLS
    assert findings(warm) == findings(cold)
    assert cold["paid"]["generated_tokens"] == warm["store_saved"]["generated_tokens"] > 0
    assert any("parent" in chain for row in rows(cold) for chain in row["candidates"])
    assert Report(["cold"]).write("report").exists()


@pytest.mark.usefixtures("line_search")
def test_a_search_on_ray_is_the_search_in_one_process():
    words = {"_target_": "forking.Words"}
    keys = {"strategy": SEARCH, "generator": words, "prm": words}
    [spread] = run([*problems(3), "executor=ray", "executor.workers=1"], output="ray", **keys)
    [stored] = run(problems(3), output="stored", **keys)
    assert not CALLS
    assert findings(spread) == findings(stored) == findings(run(problems(3), store="other", output="local", **keys)[0])


@pytest.mark.usefixtures("line_search")
def test_a_stored_search_on_a_real_model_never_loads_it(small_model, monkeypatch):
    overrides = [*problems(["List three colours, one on each line."]), "k=2", "sampling.max_tokens=20"]
    [cold] = run(overrides, strategy=SEARCH, generator=small_model, output="cold")
    monkeypatch.setattr(type(small_model), "engine", property(lambda backend: pytest.fail("the model was called")))
    [warm] = run(overrides, strategy=SEARCH, generator=small_model, output="warm")
    assert findings(warm) == findings(cold) and len(rows(cold)[0]["candidates"]) > 2


@pytest.mark.usefixtures("line_search")
def test_a_budget_counts_each_segment_once_and_no_paused_chain_wins():
    full = solve(SEARCH)
    assert solve(SEARCH, budget={"tokens": full.usage.generated_tokens + 1}).limit is None
    short = solve(SEARCH, budget={"tokens": 12})
    assert short.limit == "token budget" and short.usage.generated_tokens < full.usage.generated_tokens
    assert short.winner is None or short.winner.is_complete


def test_a_fork_that_inherits_a_sum_below_the_floor_is_never_asked_for():
    class Late:
        needs = Needs(generator=[Capability.FORK])

        def plan(self, pool):
            if len(pool.candidates) == 2:
                return Decision(None)
            if pool.candidates:
                return Plan(forks=[Fork(pool.candidates[0])], floor=-0.05)
            return Plan(forks=[Fork(None, max_tokens=1)])

    CALLS.clear()
    assert (solve(Late()).candidates[1].finish_reason, CALLS["chain"]) == ("pruned", 1)


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from(["", "X", "YY"]), st.integers(1, 3)), max_size=5))
def test_a_backend_is_told_exactly_the_text_that_a_fork_has(turns):
    class Checked(Words):
        def stream(self, request):
            if start := request.continuation:
                spelled = (part if isinstance(part, str) else "".join(WORDS[at] for at in part) for part in start.parts)
                assert "".join(spelled) == start.text
            return super().stream(request)

    steps = [{"keep": keep, "insert": insert, "max_tokens": most} for keep, insert, most in turns]
    for chain in in_segments(Checked(), *steps, {}).candidates:
        assert chain.text.replace("X", "").replace("Y", "") == "".join(WORDS[at] for at in chain.token_ids)
        assert chain.logprob == pytest.approx(sum(-0.1 * (1 + at) for at in chain.token_ids))


def test_a_backend_that_cannot_continue_a_chain_is_refused_before_any_call(tmp_path):
    Path(tmp_path, "pool.jsonl").write_text('{"question": "Q?", "candidates": [{"text": "1"}]}')
    with Loopback() as server:
        for generator in (server.config(), server.config(server="ollama"), f"replay:{tmp_path / 'pool.jsonl'}"):
            with pytest.raises(ConfigError, match=r"continue a chain from its tokens.*use hf"):
                Orchestrator(generator, strategy=Segments()).solve("Q?")
    assert server.count == 0
    with pytest.raises(ConfigError, match="generator's own chains"):
        Orchestrator(Words(), strategy=Segments()).select("Q?", ["1"])
