"""The free-text rule, through the SDK."""

import pytest

from orchestrator import Orchestrator
from orchestrator.strategies.overlap import overlaps

STRAY = "Bananas are yellow and grow in large bunches in many warm countries."
SKY = "The sky looks blue because air scatters short wavelengths of sunlight the most."
SKY_AGAIN = "The sky looks blue because air scatters blue light more than red light, says Rayleigh."


@pytest.mark.parametrize("strategy", ["picsar", "sc", "shortest", "adaptive"])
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


@pytest.mark.parametrize("texts", [["猫が好きです", "今日は晴れです", "今日は晴れでした"], ["👎", "👍 👍", "👍 👍"]])
def test_overlap_needs_no_spaces_or_letters(texts):
    stray, *alike = overlaps(texts)
    assert stray < min(alike)
