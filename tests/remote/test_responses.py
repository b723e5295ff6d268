"""The Responses API. Its events are in the shapes of the SDK's types."""

import pytest
from loopback import Reply, as_json
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from orchestrator import BackendError, ConfigError, Sampling
from orchestrator.backends import FilteredError, Message, RejectedError, Spend, ToolCall

TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "call_id": "call_1", "name": "add", "arguments": '{"a": 1}'}
LOGPROBS = [{"token": token, "logprob": -0.5, "bytes": [], "top_logprobs": []} for token in ("So", " \\boxed{4}")]
TEXT = {"type": "output_text", "text": "So \\boxed{4}", "annotations": [], "logprobs": LOGPROBS}
MESSAGE = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [TEXT]}


def answer(*output, reasoning=0, status="completed", **fields):
    usage = {
        "input_tokens": 10,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 2 + reasoning,
        "output_tokens_details": {"reasoning_tokens": reasoning},
        "total_tokens": 12 + reasoning,
    }
    whole = {"id": "r", "object": "response", "model": "m", "status": status, "output": output, "usage": usage}
    whole |= {"error": None, **fields}
    events = [{"type": "response.created", "response": whole | {"output": [], "usage": None, "error": None}}]
    for at, item in enumerate(output):
        place = {"item_id": "i", "output_index": at, "content_index": 0}
        if item is MESSAGE:
            events += [
                {"type": "response.output_text.delta", "delta": e["token"], "logprobs": [e]} | place for e in LOGPROBS
            ]
        elif item is CALL:
            events.append({"type": "response.function_call_arguments.delta", "delta": CALL["arguments"]} | place)
        events.append({"type": "response.output_item.done", "item": item} | place)
    events.append({"type": f"response.{status}", "response": whole})
    return lambda body: Reply(events=events) if body.get("stream") else as_json(whole)


@pytest.mark.parametrize("streaming", [True, False])
def test_text_comes_with_its_logprobs_and_count(serve, connect, chain, streaming):
    server = serve(answer(MESSAGE))
    result = chain(connect(server, model="gpt-6-luna", api="responses", streaming=streaming))
    assert (result.text, result.token_logprobs, result.finish_reason) == (TEXT["text"], [-0.5] * 2, "stop")
    assert result.spend == Spend(10, 2, pytest.approx(2e-6), estimated=False)
    (body,) = server.requests
    assert (server.paths, body["store"], body["reasoning"]) == (["/v1/responses"], False, {"effort": "none"})
    assert "message.output_text.logprobs" in body["include"] and body["max_output_tokens"] == 99


@pytest.mark.parametrize("streaming", [True, False])
def test_a_tool_call_and_its_reasoning_go_back_in_the_next_turn(serve, connect, ask, streaming):
    server = serve(answer(THOUGHT, CALL, reasoning=30), answer(MESSAGE))
    backend = connect(server, model="gpt-5.3-codex", server="openai", streaming=streaming)
    question = Message("user", "Add these", images=({"url": "data:image/png;base64,AA=="},))
    schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
    fields = {"tools": (TOOL,), "tool_choice": {"type": "function", "function": {"name": "add"}}}
    first = ask(backend, question, response_format=schema, sampling=Sampling(1.0, extra={"user": "u"}), **fields)
    assert (first.tool_calls, first.tokens) == ([ToolCall("add", '{"a": 1}', "call_1")], 32)

    turn = Message("assistant", first.text, tuple(first.tool_calls), provider_state=first.provider_state)
    assert ask(backend, question, turn, Message("tool", "4", tool_call_id="call_1"), **fields).text == TEXT["text"]
    result = {"type": "function_call_output", "call_id": "call_1", "output": "4"}
    assert server.requests[1]["input"][1:] == [THOUGHT, CALL, result]
    assert server.requests[0]["text"] == {"format": {"type": "json_schema", **schema["json_schema"]}}
    assert server.requests[0]["tool_choice"] == {"type": "function", "name": "add"}
    assert server.requests[0]["input"][0]["content"][1]["type"] == "input_image"
    assert all(body.keys() <= ResponseCreateParamsStreaming.__annotations__.keys() for body in server.requests)


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("new", Reply("This model is only supported in v1/responses and not in v1/chat/completions.", status=404)),
        ("new", Reply("Function tools with reasoning_effort are not supported. Use /v1/responses.", status=400)),
        ("gpt-5.5-pro", Reply("not found", status=404)),
    ],
)
def test_a_server_that_sends_us_to_responses_is_asked_there_from_then_on(serve, connect, solve, model, refusal):
    server = serve(lambda body: refusal if "messages" in body else answer(MESSAGE)(body))
    backend = connect(server, model=model)
    assert [solve(backend).answer for _ in range(2)] == ["4", "4"]
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    with pytest.raises(ConfigError):
        solve(connect(server, model=model, api="chat"))


def test_each_way_of_ending_keeps_its_meaning(serve, connect, ask):
    def ended(script):
        return ask(connect(serve(script), api="responses", retries=0))

    def incomplete(reason):
        return answer(MESSAGE, status="incomplete", incomplete_details={"reason": reason})

    assert ended(incomplete("max_output_tokens")).finish_reason == "length"
    with pytest.raises(FilteredError):
        ended(incomplete("content_filter"))
    with pytest.raises(BackendError, match="500: it broke"):
        ended(answer(status="failed", error={"code": "server_error", "message": "it broke"}))
    with pytest.raises(RejectedError, match="no such tool"):
        ended(Reply(events=[{"type": "error", "error": {"type": "invalid_request_error", "message": "no such tool"}}]))
    refusal = MESSAGE | {"content": [{"type": "refusal", "refusal": "No."}]}
    assert ended(answer(refusal)({})).is_refusal
