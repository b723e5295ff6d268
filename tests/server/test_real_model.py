"""The stock openai client and LiteLLM, over SmolLM2-135M."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from pydantic import BaseModel

CAPITAL = [{"role": "user", "content": "What is the capital of France?"}]
WEATHER = [{"role": "user", "content": "What is the weather in Paris?"}]


def test_plain_and_streamed_replies_agree(real):
    whole = real.ask(CAPITAL, temperature=0.3, max_tokens=12)
    assert "Paris" in whole.choices[0].message.content
    streamed = real.ask(CAPITAL, temperature=0.3, max_tokens=12, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in streamed) == whole.choices[0].message.content


def test_requests_in_one_batch_keep_their_own_turns_and_settings(real):
    def ask(name, **fields):
        turns = [("user", f"My name is {name}."), ("assistant", f"Hello, {name}."), ("user", "What is my name?")]
        return real.ask([{"role": role, "content": text} for role, text in turns], model="greedy", **fields).choices[0]

    with ThreadPoolExecutor() as pool:
        ada, bob = pool.submit(ask, "Ada", max_tokens=10), pool.submit(ask, "Bob", max_tokens=2)
        cut = pool.submit(real.ask, CAPITAL, model="greedy", stop=" Paris")
    assert "Ada" in ada.result().message.content
    assert bob.result().finish_reason == "length"
    assert cut.result().choices[0].message.content == "The capital of France is"


def test_a_prompt_that_is_too_long(real):
    with pytest.raises(openai.BadRequestError, match="reads at most 8192") as raised:
        real.ask("word " * 9000)
    assert raised.value.code == "context_length_exceeded"


def test_a_tool_calling_exchange(real, weather):
    choice = real.ask(WEATHER, model="sc:3", tools=[weather], tool_choice="required", temperature=0.3).choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == ("tool_calls", None, "get_weather")
    assert json.loads(call.function.arguments)["city"] == "Paris"

    result = {"role": "tool", "tool_call_id": call.id, "content": "The weather in Paris is snowy."}
    reply = real.ask([*WEATHER, choice.message, result], model="greedy", tools=[weather], tool_choice="none")
    assert "snow" in reply.choices[0].message.content


@pytest.mark.filterwarnings("ignore:Item")
def test_litellm(real, weather, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    monkeypatch.setenv("LITELLM_MODE", "PRODUCTION")
    litellm = pytest.importorskip("litellm")

    def ask(messages, **fields):
        where = {"api_base": f"{real.url}/v1", "api_key": "none", "num_retries": 0}
        return litellm.completion("openai/sc:2", messages, temperature=0.3, **where, **fields)

    whole = ask(CAPITAL, max_tokens=8)
    assert "Paris" in whole.choices[0].message.content and whole.usage.completion_tokens > 8
    streamed = ask(CAPITAL, max_tokens=8, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in streamed) == whole.choices[0].message.content
    assert (
        "Paris"
        in ask(WEATHER, tools=[weather], tool_choice="required").choices[0].message.tool_calls[0].function.arguments
    )
    with pytest.raises(litellm.BadRequestError, match="cannot honour"):
        ask(CAPITAL, n=2)


def test_typed_output_from_the_responses_api(real):
    class Capital(BaseModel):
        city: str

    reply = real.client.responses.parse(model="greedy", input=CAPITAL, text_format=Capital)
    assert "Paris" in reply.output_parsed.city
