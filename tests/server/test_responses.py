"""`POST /v1/responses`, through the openai client."""

import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openai.types import responses
from pydantic import BaseModel

from orchestrator.backends import BackendError, Message, ToolCall
from orchestrator.server import exchange
from orchestrator.server.responses.request import ResponseRequest

OSLO, ROME = (ToolCall("get_weather", f'{{"city": "{city}"}}') for city in ("Oslo", "Rome"))


@pytest.fixture
def create(server):
    return lambda input="Hi", **fields: server.client.responses.create(model="default", input=input, **fields)


@pytest.fixture
def tools(weather):
    return [{"type": "function", "strict": True, **weather["function"]}]


def test_a_plain_response(server, create):
    server.script.reset("<think>Hm.</think> Paris")
    fields = {"instructions": "Be brief.", "temperature": 0.2, "max_output_tokens": 50, "reasoning": {"effort": "low"}}
    reply = create(**fields, store=True, truncation="auto", extra_body={"k": 2})
    responses.Response.model_validate(reply.to_dict())
    assert (reply.status, reply.output_text, reply.output[0].content[0].text) == ("completed", "Paris", "Hm.")
    assert (reply.usage.output_tokens, reply.orchestrator["k"]) == (4, 2)
    request, sampling = server.script.requests[0], server.script.requests[0].sampling
    assert request.messages == (Message("system", "Be brief."), Message("user", "Hi"))
    assert (sampling.temperature, sampling.max_tokens, sampling.extra) == (0.2, 50, {"reasoning_effort": "low"})


def test_a_cut_off_response_is_incomplete(server, create):
    server.script.reset("One two three")
    last = list(create(max_output_tokens=2, stream=True))[-1]
    assert (last.type, last.response.incomplete_details.reason) == ("response.incomplete", "max_output_tokens")
    assert last.response.output_text == "One two"


def test_a_tool_calling_exchange(server, create, tools):
    server.script.reset([OSLO], [OSLO, ROME], [ROME, OSLO])
    calls = create(tools=tools, tool_choice={"type": "function", "name": "get_weather"}).output
    assert [call.arguments for call in calls] == [OSLO.arguments, ROME.arguments]
    assert server.script.requests[0].tool_choice == {"type": "function", "function": {"name": "get_weather"}}

    server.script.reset("Sunny.")
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "sun"} for call in calls]
    assert create([{"role": "user", "content": "Hi"}, *calls, *results], tools=tools).output_text == "Sunny."
    _, asked, *told = server.script.requests[0].messages
    assert [call.id for call in asked.tool_calls] == [m.tool_call_id for m in told] == [c.call_id for c in calls]


class City(BaseModel):
    name: str


def test_typed_output(server):
    server.script.reset('{"name": 5}', 'Here: {"name": "Oslo"}')
    assert server.client.responses.parse(model="default", input="?", text_format=City).output_parsed.name == "Oslo"


@pytest.mark.parametrize("reply", ["<think>Hm.</think> Paris", [OSLO, ROME]])
def test_a_stream_builds_the_same_response_from_valid_events(server, create, tools, reply):
    server.script.reset(reply)
    events = list(create(tools=tools, stream=True))
    assert [type(event).model_validate(event.to_dict()).sequence_number for event in events] == [*range(len(events))]
    output = events[-1].response.output
    assert [event.item for event in events if event.type == "response.output_item.done"] == output
    deltas = [event.delta for event in events if event.type.endswith(".delta")]
    assert deltas == (["Hm.", "Paris"] if isinstance(reply, str) else [OSLO.arguments, ROME.arguments])
    with server.client.responses.stream(model="default", input="Hi", tools=tools) as stream:
        assert [item.type for item in stream.get_final_response().output] == [item.type for item in output]


def test_a_late_failure_is_raised_by_the_client(server, create, monkeypatch):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.01)
    server.script.reset(BackendError("the provider is down")).is_held = True
    stream = create(stream=True)
    server.script.is_held = False
    with pytest.raises(openai.APIError, match="the provider is down"):
        list(stream)


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"background": True}, "background"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice"),
        ({"text": {"format": {"type": "grammar"}}}, "text.format"),
        ({"input": []}, "input"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        ({"input": [{"type": "computer_call"}]}, "input[0]"),
        ({"input": [{"type": "function_call", "name": "f"}]}, "input[0]"),
        ({"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, "input[0].content"),
        ({"input": [{"type": "reasoning", "encrypted_content": "orchestrator:W10="}]}, "input[0].encrypted_content"),
    ],
)
def test_what_cannot_be_honoured_is_named(server, create, fields, param):
    with pytest.raises(openai.BadRequestError) as raised:
        create(**fields)
    assert raised.value.param == param and not server.script.requests


WORDS = st.sampled_from(["type", "function", "name", "text", "role", "user", "content", "reasoning", "format", "tools"])
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.sampled_from([*ResponseRequest.model_fields, *["item"] * 10]), VALUES)
def test_no_value_of_any_field_is_an_internal_error(create, name, value):
    try:
        create(extra_body={"input": [value]} if name == "item" else {name: value})
    except openai.APIStatusError as error:
        assert error.status_code != 500
