"""Each strategy against its definition."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from scripted import Chain, Scripted, boxed, solve

from orchestrator import ContextError
from orchestrator.backends import Capability, Chunk, Scores
from orchestrator.steps import coherence, split_steps
from orchestrator.strategies import (
    CISC,
    Adaptive,
    AdaptiveConsistency,
    AnswerOnly,
    DeepConf,
    Greedy,
    PiCSAR,
    PRMRerank,
    PTrue,
    SelfCertainty,
    SelfConsistency,
    UniversalSelfConsistency,
)
from orchestrator.strategies.ac import lead_probability


def test_greedy_is_one_chain_at_temperature_zero():
    backend = Scripted([boxed(1), boxed(2)])
    assert solve(backend, Greedy()).answer == "1"
    assert [request.sampling.temperature for request in backend.requests] == [0]


def test_answerless_and_cut_off_chains_do_not_vote_as_a_bloc():
    chains = [Chain("Hmm."), Chain("Hmm."), *[boxed(7, finish_reason="length")] * 3, Chain("<think>7"), boxed(4)]
    result = solve(chains, SelfConsistency())
    assert (result.selected, result.answer) == (6, "4")
    assert result.truncated_share == 3 / 7


def test_with_no_eligible_chain_the_answer_is_null_with_the_reason():
    result = solve([Chain("Hmm."), boxed(7, finish_reason="length")], PiCSAR())
    assert (result.answer, result.selected, result.error) == (None, None, None)
    assert "1 gave no answer" in result.reason and "sampling.max_tokens" in result.reason


@pytest.mark.parametrize("strategy", [SelfConsistency(), AdaptiveConsistency(), PiCSAR(), PRMRerank(vote=True)])
def test_a_tie_is_named(strategy):
    assert "a tie with 9, so the first won" in solve([boxed(4), boxed(9)], strategy).reason
    assert "tie" not in solve([boxed(4), boxed(4)], strategy).reason


def test_classes_form_first_fit_in_index_order():
    cm, m = "5\\text{ cm}", "5\\text{ m}"
    assert solve([boxed(a) for a in (cm, m, "5", m, "5")], SelfConsistency(), prune=False).selected == 0
    assert solve([boxed(a) for a in (cm, m, m, m, "5")], SelfConsistency(), prune=False).selected == 1


def test_picsar_scores_the_span_as_written_and_hides_thinking_unless_asked():
    chains = [Chain("<think>secret</think>It costs \\boxed{1,250.00}.", [-1.0, -2.0], answer_logprob=-0.25)]
    for show in (False, True):
        backend = Scripted(chains)
        result = solve(backend, PiCSAR(show_thinking=show))
        assert result.winner.scores == {"reasoning_logprob": -3.0, "answer_logprob": -0.25, "total": -3.25}
        assert backend.scored[0].text == "1,250.00"
        assert ("secret" in backend.scored[0].messages[0].content) == show


def test_the_answer_term_can_overturn_the_reasoning_term():
    chains = [boxed(1, -1.0, answer_logprob=-5.0), boxed(2, -2.0, answer_logprob=-1.0), boxed(3, -9, answer_logprob=0)]
    assert solve(chains, PiCSAR()).answer == "2"
    assert solve(chains, AnswerOnly()).answer == "3"


@pytest.mark.parametrize(
    ("aggregate", "answer"), [("last", "1"), ("min", "2"), ("product", "4"), ("mean", "3"), ("coherence", "3")]
)
def test_prm_aggregates(aggregate, answer):
    steps = [(0.1, 0.99), (0.7, 0.7, 0.7), (0.98, 0.98, 0.98, 0.6), (0.65,)]
    chains = [boxed(at, step_scores=scores) for at, scores in enumerate(steps, 1)]
    assert solve(chains, PRMRerank(aggregate=aggregate)).answer == answer


def test_prm_vote_adds_up_scores():
    chains = [boxed(1, step_scores=[0.9]), boxed(2, step_scores=[0.5]), boxed(2, step_scores=[0.6])]
    result = solve(chains, PRMRerank(vote=True))
    assert (result.selected, result.confidence) == (2, pytest.approx(0.55))


def test_coherence_by_hand():
    shrink = 0.6 * math.exp(-2 * 0.4 / (0.6 + 1e-6)) + 0.4
    assert coherence([1.0, 0.2]) == pytest.approx(0.6 * shrink)
    assert coherence([1.0, 0.2, 0.5], windows=[2]) == pytest.approx((0.6 * shrink + 0.5) / 2)
    assert coherence([]) == 0


def test_steps_are_paragraphs_or_else_lines():
    assert split_steps("a\nb\r\n \r\n\nc\n") == ["a\nb", "c"]
    assert split_steps("def f():\n    a\n\n\n    b\n") == ["def f():\n    a", "    b"]
    assert split_steps("a\nb\n\n") == ["a", "b"]


class Referee:
    """Names the response with the highest number in it, and reads at most `window` responses."""

    def __init__(self, window=99, reply="The most consistent response is Response {}."):
        self.window, self.reply, self.seen = window, reply, []

    async def stream(self, request):
        numbers = [int(n) for n in re.findall(r"Essay (\d+) ends here", request.messages[0].content)]
        if len(numbers) > self.window:
            raise ContextError("900 tokens, but it reads at most 800")
        self.seen += numbers
        yield Chunk(self.reply.format(numbers.index(max(numbers)) + 1), finish_reason="stop")


ESSAYS = [Chain(f"Essay {number} ends here") for number in (3, 1, 4, 9, 2, 6, 5)]


@pytest.mark.parametrize("window", [2, 3, 99])
def test_usc_holds_a_tournament_past_the_window_and_reads_every_response_whole(window):
    referee = Referee(window)
    assert solve(ESSAYS, UniversalSelfConsistency(), evaluator=referee).selected == 3
    assert set(referee.seen) == {3, 1, 4, 9, 2, 6, 5}


def test_usc_refuses_when_two_responses_do_not_fit():
    with pytest.raises(ContextError, match="900"):
        solve(ESSAYS, UniversalSelfConsistency(), evaluator=Referee(1))


@pytest.mark.parametrize(
    ("reply", "selected"),
    [
        ("{}", 3),
        ("**Response {}**", 3),
        ("<think>Response 2?</think>Response 1 is odd. The most consistent response is Response {}", 3),
        ("Response 2 and Response {} both are.", 0),
        ("Response 99", 0),
    ],
)
def test_usc_reads_the_judge_or_says_that_it_could_not(reply, selected):
    result = solve(ESSAYS, UniversalSelfConsistency(), evaluator=Referee(reply=reply))
    assert result.selected == selected
    assert ("named no response" in result.reason) == (selected == 0)


@pytest.mark.parametrize(
    "reply",
    [
        "Response 1 rambles, and Response 2 gets 7/10.\nVerdict: Response {}",
        "Response 1 is fine. I choose **Response {}**.",
        "Response 1: 2.5. Response 2: 3. [[{}]]",
        "Response 2 is vague, so Response {} is the best.",
        "Response 1 and Response 2 are weak.\n\n{}",
        "Marks out of ten are in: Response 1 has 2, Response {} has 9.",
    ],
)
def test_a_judge_with_the_users_rubric_has_its_verdict_read(reply):
    class Rubric(Referee):
        capabilities = frozenset({Capability.JUDGE, Capability.PREFIX})

        async def stream(self, request):
            if "rate highest" in request.messages[0].content:
                assert reply.startswith("Marks")
                yield Chunk(" 4", finish_reason="stop")
                return
            assert not request.prefix
            async for chunk in super().stream(request):
                yield chunk

    strategy = UniversalSelfConsistency("Mark each for style.\n{question}\n{responses}")
    assert solve(ESSAYS, strategy, evaluator=Rubric(reply=reply)).selected == 3


def test_usc_needs_no_answer_but_only_complete_chains_compete():
    chains = [Chain("Essay 9 ends here", finish_reason="length"), Chain("Plain words.")]
    result = solve(chains, UniversalSelfConsistency(), evaluator=Referee())
    assert (result.text, result.answer) == ("Plain words.", None)


@given(st.integers(0, 200), st.integers(0, 200))
def test_lead_probability_is_scipys_beta_tail(first, second):
    assert lead_probability(first, second) == pytest.approx(beta.sf(0.5, first + 1, second + 1), abs=1e-12)


@given(st.text("1112x", min_size=1, max_size=14).filter(lambda votes: set(votes) != {"x"}), st.integers(0, 999))
def test_adaptive_consistency_stops_where_sampling_one_at_a_time_would(votes, arrival):
    def is_enough(seen):
        return lead_probability(*sorted([seen.count("1"), seen.count("2")], reverse=True)) >= 0.95

    expected = next((n for n in range(1, len(votes)) if is_enough(votes[:n])), len(votes))
    chains = [Chain("Hmm.") if vote == "x" else boxed(vote) for vote in votes]
    assert len(solve(chains, AdaptiveConsistency(), arrival).candidates) == expected


class Verifier:
    async def score(self, request): ...

    async def choose(self, request):
        return Scores([0.9 if "Proposed answer: 2" in request.messages[0].content else 0.3])


def test_p_true_and_cisc_follow_the_verifier_as_far_as_the_temperature_allows():
    chains = [boxed(1), boxed(1), boxed(2)]
    assert solve(chains, PTrue(), evaluator=Verifier()).answer == "2"
    sharp = solve(chains, CISC(temperature=0.2), evaluator=Verifier())
    assert (sharp.answer, sharp.confidence) == ("2", pytest.approx(1 / (1 + 2 * math.exp(-3))))
    assert solve(chains, CISC(temperature=5), evaluator=Verifier()).answer == "1"
    assert solve([boxed(1, -3.0), boxed(1, -3.0), boxed(2, -0.1)], CISC(confidence="probability")).answer == "2"


def test_self_certainty_takes_a_borda_vote():
    chains = [boxed(answer, statistics=[certainty]) for answer, certainty in [(1, 9.0), (2, 3.0), (2, 4.0)]]
    result = solve(chains, SelfCertainty())
    assert (result.selected, result.confidence) == (2, pytest.approx((1 + 2**0.5) / (1 + 2**0.5 + 3**0.5)))
    assert solve(chains, SelfCertainty(vote=False)).selected == 0


def confident(answer, *confidences):
    return boxed(answer, *[-0.1] * len(confidences), statistics=list(confidences))


def test_deepconf_scores_the_weakest_window_and_keeps_the_top_share():
    chains = [confident(1, 20, 1, 5, 20), confident(1, 4, 4, 4), confident(2, 5, 5, 6)]
    assert [c.scores["deepconf"] for c in solve(chains, DeepConf(window=2)).candidates] == [3, 4, 5]
    assert solve(chains, DeepConf(window=2, keep=0.9)).answer == "1"
    assert solve(chains, DeepConf(window=2, keep=0.1)).answer == "2"


def test_online_deepconf_stops_a_later_chain_that_dips_below_the_warm_up():
    chains = [confident(1, 5, 5), confident(2, 6, 6), confident(2, 9, 1, 1, *[9] * 50), confident(1, 7, 7)]
    result = solve(chains, DeepConf(window=2, online=True, warmup=2))
    assert (result.answer, result.candidates[2].finish_reason, result.candidates[2].tokens) == ("1", "pruned", 3)


@pytest.mark.parametrize(("answers", "started"), [("111" + "2" * 13, 3), ("121" + "1" * 13, 5), ("12", 2)])
def test_adaptive_samples_more_only_while_that_could_be_worth_it(answers, started):
    result = solve([boxed(answer) for answer in answers], Adaptive())
    assert (result.answer, len(result.candidates)) == ("1", started)
    assert (result.confidence > 0.85) == answers.startswith("111")


@pytest.mark.parametrize(("answers", "scale", "winner"), [("121", 1, "1"), ("121", 20, "2"), ("ABA", 20, "A")])
def test_adaptive_prefers_short_chains_only_of_a_thinking_model_with_open_answers(answers, scale, winner):
    chains = [boxed(answer, *[0.0] * tokens * scale) for answer, tokens in zip(answers, (80, 20, 80), strict=True)]
    assert solve(chains, Adaptive()).answer == winner


def test_adaptives_keys_override_its_rule():
    assert len(solve([boxed(1)] * 16, Adaptive(threshold=0.95)).candidates) == 8
    result = solve([boxed(answer) for answer in range(16)], Adaptive(patience=3))
    assert (len(result.candidates), "too little agreement" in result.reason) == (3, True)


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 9)), min_size=1, max_size=12), st.integers(1, 999))
def test_adaptive_does_not_depend_on_the_order_of_arrival(chains, arrival):
    chains = [boxed(answer, *[-1.0] * length) for answer, length in chains]
    one, other = solve(chains, Adaptive(), 0), solve(chains, Adaptive(), arrival)
    assert (one.selected, one.confidence, one.usage) == (other.selected, other.confidence, other.usage)
