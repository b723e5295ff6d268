"""The free-text rule, through the SDK."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator import Orchestrator
from orchestrator.backends import ToolCall
from orchestrator.records.problem import Problem
from orchestrator.strategies import PiCSAR, SelfConsistency
from orchestrator.strategies.free_text import overlaps

STRAY = "Bananas are yellow and grow in large bunches in many warm countries."
SKY = "The sky looks blue because air scatters short wavelengths of sunlight the most."
SKY_AGAIN = "The sky looks blue because air scatters blue light more than red light, says Rayleigh."


@pytest.mark.parametrize("strategy", ["picsar", "sc", "prm", "adaptive"])
def test_one_short_reply_neither_wins_nor_prunes_the_long_ones(script, strategy):
    result = Orchestrator(script.reset("Sure!", STRAY, SKY, SKY_AGAIN), strategy=strategy, answer="text", k=4).solve(
        "?"
    )
    assert (result.text, result.answer) == (SKY, None)
    assert result.reason.startswith("free text")
    assert all(candidate.is_complete and "overlap" in candidate.scores for candidate in result.candidates)


def test_short_answers_keep_their_strategy_and_its_savings(script):
    result = Orchestrator(script.reset("Paris"), strategy="sc", answer="text", k=9).solve("?")
    assert (result.answer, len(result.candidates)) == ("Paris", 5)
    result = Orchestrator(script, strategy="adaptive", answer="text", k=16).solve("?")
    assert result.answer == "Paris" and len(result.candidates) <= 4
    result = Orchestrator(script.reset(SKY, "Paris", "paris."), strategy="sc", answer="text", k=3).solve("?")
    assert result.answer == "Paris"


def test_usc_keeps_its_judge_and_greedy_its_one_chain(script):
    script.reset(STRAY, SKY, SKY_AGAIN)
    assert Orchestrator(script, strategy="usc", answer="text", k=3).solve("?").text == STRAY
    result = Orchestrator(script, strategy="greedy", answer="text").solve("?")
    assert (result.text, len(result.candidates)) == (STRAY, 1)


def test_other_kinds_of_answer_never_fall_back(script):
    assert Orchestrator(script.reset(SKY), strategy="sc", answer="math").solve("?").selected is None


def test_chains_one_already_has(script):
    assert Orchestrator(script, strategy="sc", answer="text").select("?", [STRAY, SKY, SKY_AGAIN]).text == SKY


def test_the_majority_decides_between_calling_and_replying(script, weather):
    problem = Problem(Problem.of("?").messages, (weather,))
    call = [ToolCall("get_weather", '{"city": "Oslo"}')]
    orchestrator = Orchestrator(script, answer="text", k=3)
    script.reset(call, SKY, SKY_AGAIN)
    assert orchestrator.solve(problem).text == SKY
    script.reset(SKY, call, call)
    assert orchestrator.solve(problem).winner.tool_calls == call


def test_pruning_never_changes_the_choice(script):
    orchestrator = Orchestrator(script, answer="text", sampling={"max_tokens": 20})
    replies = st.sampled_from(
        ["Paris", "It is Paris", "Lyon", STRAY, SKY, SKY_AGAIN, f"{SKY}\nAnswer: Lyon", "", SKY * 2]
    )

    @settings(max_examples=200, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(replies, min_size=1, max_size=8), st.sampled_from([PiCSAR(), SelfConsistency()]))
    def check(texts, strategy):
        script.reset(*texts)
        full, pruned = (
            orchestrator.replace(strategy=strategy, k=len(texts), prune=p).solve("?") for p in (False, True)
        )
        assert pruned.selected == full.selected

    check()


@pytest.mark.parametrize("texts", [["猫が好きです", "今日は晴れです", "今日は晴れでした"], ["👎", "👍 👍", "👍 👍"]])
def test_overlap_needs_no_spaces_or_letters(texts):
    stray, *alike = overlaps(texts)
    assert stray < min(alike)
