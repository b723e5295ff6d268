"""The loop under faults, limits and escalation."""

import asyncio

import pytest
from scripted import Chain, Scripted, boxed, solve

from orchestrator import BackendError, ConfigError, ContextError
from orchestrator.backends import Capability, Chunk, Scores, Spend
from orchestrator.config.settings import Budget
from orchestrator.strategies import CISC, Greedy, Needs, PiCSAR, Plan, PRMRerank, PTrue, SelfConsistency


class Playing(Scripted):
    def __init__(self, *chunks):
        super().__init__([boxed(0)])
        self.chunks = chunks

    async def stream(self, request):
        for chunk in self.chunks:
            yield chunk


def test_a_failed_chain_is_reported_and_the_rest_decide():
    result = solve([boxed(1, finish_reason="error"), boxed(2, -1.0, answer_logprob=None), boxed(3, -5.0)], PiCSAR())
    assert (result.answer, result.error) == ("3", None)
    assert [c.error for c in result.candidates] == ["the connection broke", "the evaluator broke", None]


def test_a_failure_never_becomes_an_empty_answer():
    with pytest.raises(BackendError, match="connection broke"):
        solve([boxed(1, finish_reason="error")] * 2, SelfConsistency())


def test_a_chain_whose_reward_failed_loses_its_vote():
    chains = [boxed(1, step_scores=[7.0]), boxed(1, step_scores=[0.2]), boxed(2, step_scores=[0.3])]
    assert solve(chains, PRMRerank(vote=True)).answer == "2"


def test_a_retry_replaces_the_failed_attempt_and_is_still_paid_for():
    backend = Playing(Chunk("\\boxed{1}", [-7.0]), Chunk("\\boxed{2}", [-1.0], "stop", restart=True, spend=Spend(8, 2)))
    result = solve(backend, PiCSAR())
    assert (result.text, result.winner.logprob, result.winner.tokens) == ("\\boxed{2}", -1.0, 1)
    assert result.usage.generated_tokens == 2


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (Chunk("\\boxed{1}", [-1.0]), "without a finish reason"),
        (Chunk("\\boxed{1}", [], "stop"), "log-probs"),
        (Chunk("\\boxed{1}", [float("nan")], "stop"), "log-probs"),
    ],
)
def test_an_unsound_stream_is_never_ranked(chunk, message):
    with pytest.raises(BackendError, match=message):
        solve(Playing(chunk), PiCSAR())


def test_a_question_too_long_for_the_evaluator_is_an_error():
    class Short:
        async def score(self, request):
            raise ContextError("900 tokens, but it reads at most 800")

    with pytest.raises(ContextError):
        solve([boxed(1), boxed(2, finish_reason="never")], PiCSAR(), evaluator=Short())


@pytest.mark.parametrize("strategy", [PiCSAR(), PTrue()])
def test_of_a_chain_too_long_for_it_the_evaluator_reads_the_question_and_the_end(strategy):
    class Short:
        async def score(self, request):
            if len(prompt := request.messages[0].content) > 900:
                raise ContextError("too long")
            assert "What is it?" in prompt
            return Chunk(request.text, [-0.1 if "\\boxed{1}" in prompt or request.text == "No" else -9.0])

    result = solve([boxed(2), Chain("and so on " * 999 + "\\boxed{1}")], strategy, evaluator=Short())
    assert (result.answer, [chain.is_abridged for chain in result.candidates]) == ("1", [False, True])
    assert "read only the end" in result.reason


def test_a_chain_too_long_for_the_reward_model_fails_alone():
    class Short:
        async def score_steps(self, request):
            if "1" in request.reply:
                raise ContextError("900 tokens, but it reads at most 800")
            return Scores([0.5])

    result = solve([boxed(1), boxed(2)], PRMRerank(), prm=Short())
    assert result.answer == "2" and "900 tokens" in result.candidates[0].error


def test_cisc_under_a_deadline_votes_among_the_chains_that_were_judged():
    class Verifier:
        async def score(self, request): ...

        async def choose(self, request):
            if "answer: 3" in request.messages[0].content:
                await asyncio.Event().wait()
            return Scores([0.9 if "answer: 2" in request.messages[0].content else 0.01])

    result = solve([boxed(1), boxed(2), boxed(3)], CISC(), evaluator=Verifier(), deadline=0.3)
    assert (result.answer, result.limit) == ("2", "deadline")


def test_a_failed_score_cancels_the_other_options_call():
    class Half:
        open = 0

        async def score(self, request):
            if request.text == "Yes":
                raise BackendError("the evaluator broke")
            self.open += 1
            try:
                await asyncio.Event().wait()
            finally:
                self.open -= 1

    with pytest.raises(BackendError, match="broke"):
        solve([boxed(1)], PTrue(), evaluator=(evaluator := Half()))
    assert evaluator.open == 0


def test_the_proxy_does_not_let_a_bare_number_beat_a_solution_and_says_what_it_is():
    class Evaluator:
        async def score(self, request):
            if request.origin:
                return Chunk(request.text, [-0.5])
            return Chunk(request.text, [-3.0] if request.text == "7" else [-0.5] * 20)

    result = solve([Chain("7", [-0.1]), boxed(2, -9.0)], PiCSAR(proxy=True), evaluator=Evaluator())
    assert (result.answer, result.proxy, result.winner.scores["total"]) == ("2", True, -1.0)


@pytest.mark.parametrize(
    ("can", "advice"),
    [({Capability.GENERATE}, "strategy.proxy=true"), ({Capability.GENERATE, Capability.LOGPROBS}, "add evaluator=hf")],
)
def test_an_impossible_pairing_is_refused_before_any_call(can, advice):
    backend = Scripted([boxed(1)])
    backend.capabilities = can
    with pytest.raises(ConfigError, match=advice):
        solve(backend, PiCSAR())
    assert not backend.requests


@pytest.mark.parametrize("strategy", [PiCSAR(), SelfConsistency(), PRMRerank()])
def test_the_deadline_returns_the_best_finished_chain_and_says_so(strategy):
    result = solve([boxed(1, 0.0, finish_reason="never"), boxed(2), boxed(2)], strategy, deadline=0.3, prune=False)
    assert (result.answer, result.limit) == ("2", "deadline")
    assert result.reason.startswith("the deadline ran out")


def test_a_token_budget_stops_live_chains():
    result = solve([boxed(1, *[0.0] * 999), boxed(2)], PiCSAR(), budget=Budget(tokens=50))
    assert (result.answer, result.limit, result.usage.generated_tokens) == ("2", "token budget", 50)


def test_a_money_budget_needs_a_price():
    with pytest.raises(ConfigError, match="price"):
        solve([boxed(1)], Greedy(), budget=Budget(cost=1.0))


def test_a_question_moves_up_only_while_in_doubt():
    strong = Scripted([boxed(9)] * 3)
    assert solve([boxed(1)] * 3, SelfConsistency(), escalate=[strong]).answer == "1"
    assert not strong.requests
    result = solve([boxed(1), boxed(2), boxed(3)], SelfConsistency(), escalate=[strong])
    assert (result.answer, result.tier, result.usage.generated_tokens) == ("9", 1, 5)
    assert [event.kind for event in result.trace].count("escalate") == 1


def test_a_doubtful_answer_stands_if_the_stronger_generator_has_none():
    result = solve([boxed(1), boxed(2)], SelfConsistency(), escalate=[Scripted([Chain("Hmm.")] * 2)])
    assert (result.answer, result.tier, result.usage.generated_tokens) == ("1", 0, 4)


def test_escalation_needs_a_strategy_that_says_how_sure_it_is():
    with pytest.raises(ConfigError, match="adaptive"):
        solve([boxed(1)], PiCSAR(), escalate=[Scripted([])])


def test_a_strategy_that_asks_for_nothing_fails_instead_of_hanging():
    class Idle:
        needs = Needs()

        def plan(self, pool):
            return Plan(1)

    with pytest.raises(RuntimeError, match="Idle"):
        solve([boxed(1)], Idle())
