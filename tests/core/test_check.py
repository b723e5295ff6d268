"""A scorer that the user names always decides."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Chain, Scripted, solve

from orchestrator import BackendError, ConfigError, Orchestrator
from orchestrator.answers import TextAnswer
from orchestrator.backends import Scores
from orchestrator.strategies import PRMRerank

WRONG, RIGHT = "def double(x):\n    return x + 2", "def double(x):\n    y = x\n\n    return y * 2"


def unit_tests(question, reply):
    exec(reply, scope := {})
    return sum(scope["double"](x) == 2 * x for x in range(4)) / 4


@pytest.mark.parametrize("answer", ["text", "math"])
def test_code_is_chosen_by_unit_tests_and_sampling_stops_at_a_pass(answer):
    backend = Scripted([Chain(WRONG), Chain("def ("), Chain(f"<think>hm</think>{RIGHT}"), *[Chain(WRONG)] * 13])
    result = Orchestrator(backend, prm=unit_tests, answer=answer, k=16).solve("Write double(x).")
    assert (result.winner.reply, len(backend.requests)) == (RIGHT, 4)
    assert "SyntaxError" in result.candidates[1].error


async def test_an_async_check_gets_the_question():
    async def check(question, reply):
        return reply == question

    chains = Scripted([Chain("a"), Chain("a"), Chain("b")])
    assert (await Orchestrator(chains, prm=check, answer="text", k=3).asolve("b")).selected == 2


@pytest.mark.parametrize(("value", "error"), [(7, ConfigError), (None, ConfigError), (KeyError, BackendError)])
def test_a_check_that_gives_no_score_is_an_error(value, error):
    def check(question, reply):
        return {}[reply] if value is KeyError else value

    with pytest.raises(error, match="the prm function"):
        solve([Chain("1")], PRMRerank(), prm=check)


@given(st.lists(st.sampled_from(["0", "0.5", "1"]), min_size=1, max_size=9), st.integers(0, 999), st.booleans())
def test_the_first_best_reply_wins_in_any_order_of_arrival(scores, arrival, prune):
    chains = [Chain(score, [-1.0] * (9 - at)) for at, score in enumerate(scores)]
    result = solve(chains, PRMRerank(), arrival, prm=lambda question, reply: float(reply), prune=prune)
    assert result.selected == scores.index(max(scores, key=float))


@pytest.mark.parametrize("vote", [False, True])
def test_a_reward_model_decides_among_free_text_and_reads_its_indentation(vote):
    class Indented:
        async def score_steps(self, request):
            return Scores([0.9 if "    return y * 2" in request.steps else 0.1])

    chains = [Chain(WRONG), Chain(WRONG), Chain("No."), Chain(RIGHT)]
    assert solve(chains, PRMRerank(vote=vote), prm=Indented(), answer=TextAnswer()).selected == 3
