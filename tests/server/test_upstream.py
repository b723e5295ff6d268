"""What a provider says keeps its meaning on the way through the server, for a client that retries."""

import json

import openai
import pytest
from loopback import Loopback, Reply

IMAGE = {"url": "data:image/png;base64,AAAA", "detail": "low"}
DETAILS = [{"type": "reasoning.encrypted", "data": "sealed"}]
SIGNATURE = {"google": {"thought_signature": "signed"}}


def said(delta, finish_reason="stop"):
    event = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
    return Reply(raw=f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())


def refused(code, message, param=None):
    return Reply(status=400, raw=json.dumps({"error": {"code": code, "message": message, "param": param}}).encode())


@pytest.fixture(scope="module")
def through(serve_module):
    """Has the upstream give one reply to every request, and returns a client with its default retries."""
    with Loopback() as upstream:
        server = serve_module(upstream.config(server="generic"), strategy="sc", k=3)

        def through(reply):
            upstream.script = lambda body: reply
            return server.client.with_options(max_retries=2)

        through.upstream = upstream
        yield through


def chat(client, messages=({"role": "user", "content": "Hi"},), **fields):
    return client.chat.completions.create(model="default", messages=messages, **fields)


@pytest.mark.parametrize(
    ("code", "message", "param"),
    [("content_filter", "blocked by the content filter", "prompt"), ("invalid_image", "a bad picture", "messages")],
)
def test_a_400_stays_a_400(through, code, message, param):
    with pytest.raises(openai.BadRequestError, match=message) as raised:
        chat(through(refused(code, message, param)))
    assert (raised.value.code, raised.value.param) == (code, param)
    assert raised.value.response.request.headers["x-stainless-retry-count"] == "0"


def test_a_filtered_reply_is_one(through):
    client = through(Reply("So", finish_reason="content_filter"))
    choice = chat(client).choices[0]
    assert (choice.finish_reason, choice.message.content) == ("content_filter", "")
    assert client.responses.create(model="default", input="Hi").incomplete_details.reason == "content_filter"


def test_a_refusal_is_one(through, weather):
    client = through(said({"refusal": "I will not."}))
    for fields in ({}, {"response_format": {"type": "json_object"}}, {"tools": [weather], "tool_choice": "required"}):
        message = chat(client, **fields).choices[0].message
        assert (message.content, message.refusal) == (None, "I will not.")
    assert [chunk.choices[0].delta.refusal for chunk in chat(client, stream=True)] == [None, "I will not.", None]
    with client.responses.stream(model="default", input="Hi") as stream:
        assert stream.get_final_response().output[0].content[0].refusal == "I will not."


def test_images_reach_the_provider(through):
    client = through(Reply("A cat."))
    chat(client, [{"role": "user", "content": [{"type": "image_url", "image_url": IMAGE}]}])
    part = {"type": "input_image", "image_url": IMAGE["url"], "detail": "low"}
    client.responses.create(model="default", input=[{"role": "user", "content": [part]}])
    sent = [body["messages"][0]["content"][-1] for body in through.upstream.requests[-4:]]
    assert sent == [{"type": "image_url", "image_url": IMAGE}] * 4


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_provider_state_travels_both_ways(through, weather, api):
    function = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
    call = {"id": "c1", "type": "function", "function": function, "extra_content": SIGNATURE}
    state = {"reasoning_content": "Hm.", "reasoning_details": DETAILS}
    client, history = (
        through(said(state | {"tool_calls": [{"index": 0, **call}]}, "tool_calls")),
        [{"role": "user", "content": "Hi"}],
    )
    if api == "chat":
        history.append(chat(client, history, tools=[weather]).choices[0].message)
        chat(client, [*history, {"role": "tool", "tool_call_id": "c1", "content": "sunny"}], tools=[weather])
    else:
        fields = {"model": "default", "tools": [{"type": "function", **weather["function"]}]}
        history += client.responses.create(input=history, **fields).output
        result = {"type": "function_call_output", "call_id": "c1", "output": "sunny"}
        client.responses.create(input=[*history, result], **fields)
    sent_back = through.upstream.requests[-1]["messages"][1]
    assert sent_back == sent_back | state | {"tool_calls": [call]}
