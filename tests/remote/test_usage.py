import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Reply

from orchestrator import ConfigError
from orchestrator.backends import Capability, LiteLLM, OpenAI, Spend
from orchestrator.backends.remote.prices import Price
from orchestrator.backends.remote.usage import Meter

GOOD = "It is \\boxed{4}"
PRICES = {"input_price": 2.0, "output_price": 10.0}
COUNTED = Reply(GOOD, usage={"prompt_tokens": 1000})


@pytest.mark.parametrize("logprobs", [False, True])
def test_the_providers_count_is_priced_by_the_config(serve, connect, chain, route, logprobs):
    spend = chain(connect(serve(COUNTED), route, **PRICES), logprobs=logprobs).spend
    assert spend == Spend(1000, 3, pytest.approx(0.00203), estimated=False)


def test_a_refused_attempt_is_free_and_a_cut_one_is_not(serve, connect, chain, route):
    refused = chain(connect(serve(Reply("wait", status=429), COUNTED), route, **PRICES)).spend
    assert refused == Spend(1000, 3, pytest.approx(0.00203), estimated=False)
    cut = serve(Reply("a b c d", fault="cut", fault_after=3, delay=0.02), COUNTED)
    spend = chain(connect(cut, route, **PRICES), logprobs=False).spend
    assert spend.estimated and spend.prompt_tokens > 1000 and spend.generated_tokens > 3 and spend.cost > 0.00203


def test_a_count_that_the_server_does_not_give_is_an_estimate(serve, connect, chain, route):
    spend = chain(connect(serve(Reply(GOOD, usage=None)), route), logprobs=False).spend
    assert spend.estimated and spend.prompt_tokens > 0 and spend.generated_tokens >= 3


def test_prices_come_from_litellms_table_with_cached_tokens_cheaper(serve, connect, chain):
    assert OpenAI().price(10**6, 0) == LiteLLM("gpt-6-luna").price(10**6, 0) == pytest.approx(0.1)
    cached = Reply(GOOD, usage={"prompt_tokens": 10**6, "prompt_tokens_details": {"cached_tokens": 10**6}})
    assert chain(connect(serve(cached), model="gpt-6-luna")).spend.cost == pytest.approx(0.01, abs=1e-5)


def test_a_cost_that_the_provider_names_is_used(serve, connect, chain):
    assert chain(connect(serve(Reply(GOOD, usage={"cost": 0.5})))).spend.cost == 0.5
    assert chain(connect(serve(Reply(GOOD, usage={"cost": 0.5})), **PRICES)).spend.cost < 0.001


def test_an_unknown_price_is_none_and_refuses_a_money_budget(serve, connect, solve, route):
    backend = connect(serve(GOOD), route)
    assert solve(backend).usage.cost is backend.price(1, 1) is None and Capability.PRICE not in backend.capabilities
    with pytest.raises(ConfigError, match="known price"):
        solve(backend, budget={"cost": 1.0})


def test_half_a_price_is_refused():
    with pytest.raises(ValueError, match="both input_price and output_price"):
        OpenAI(input_price=1.0)


def reasoning(tokens):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}}


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 903, "total_tokens": 1003, **reasoning(900)},  # OpenAI
        {"completion_tokens": 3, "total_tokens": 1003, **reasoning(900)},  # xAI
        {"completion_tokens": 3, "total_tokens": 1003},  # Gemini
        {"completion_tokens": 3, "total_tokens": 103, **reasoning(900)},
        {"completion_tokens": 3, "total_tokens": None, "reasoning_tokens": 900},
        {"completion_tokens": 503, "total_tokens": 1003, **reasoning(400)},
        {"prompt_tokens": "100", "completion_tokens": "903", "total_tokens": "1003"},
        {"prompt_tokens": 100.0, "completion_tokens": 903.0, "prompt_tokens_details": {"cached_tokens": -5}},
    ],
)
def test_reasoning_is_counted_once_wherever_the_server_reports_it(serve, connect, chain, usage):
    result = chain(connect(serve(Reply(GOOD, usage={"prompt_tokens": 100} | usage)), **PRICES), logprobs=False)
    assert (result.spend, result.tokens) == (Spend(100, 903, pytest.approx(0.00923), estimated=False), 903)


@pytest.mark.parametrize("count", [0, -7, 1, None, "many", True, [3], float("inf")])
def test_a_count_that_cannot_be_right_gives_way_to_an_estimate(serve, connect, chain, count):
    usage = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), count) | {"cost": -1}
    spend = chain(connect(serve(Reply("ten " * 49 + "ten", usage=usage)), **PRICES), logprobs=False).spend
    assert spend.estimated and spend.prompt_tokens > 0 and spend.generated_tokens == 50 and spend.cost > 0.0005


VALUES = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text("0123456789-.e", max_size=5))
COUNTS = st.fixed_dictionaries({}, optional=dict.fromkeys(("reasoning_tokens", "cached_tokens"), VALUES))
FIELDS = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens", "cost"), VALUES)
DETAILS = dict.fromkeys(("prompt_tokens_details", "completion_tokens_details"), COUNTS | VALUES)


@given(st.fixed_dictionaries({}, optional=FIELDS | DETAILS) | VALUES)
def test_no_usage_makes_a_reply_free(usage):
    meter = Meter(Price(1.0, 1.0, 0.1), prompt_tokens=5)
    meter.note_text("four words were written", pieces=4)
    meter.note_usage(usage)
    spend = meter.spend(has_ended=True)
    assert spend.prompt_tokens > 0 and spend.generated_tokens >= 2 and 0 < spend.cost < math.inf
