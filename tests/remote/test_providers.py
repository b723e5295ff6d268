"""What each provider does in its own way, in the shapes that its SDK or source gives."""

import json

import pytest
from loopback import Reply, as_json, delta

from orchestrator import ContextError, Sampling
from orchestrator.backends import Capability, LiteLLM, Message, OpenAI, ToolCall
from orchestrator.backends.remote.litellm.library import import_litellm

GOOD = "It is \\boxed{4}"
TOOLS = ({"type": "function", "function": {"name": "add", "parameters": {"type": "object", "properties": {}}}},)
SIGNED = {"extra_content": {"google": {"thought_signature": "sig"}}}


@pytest.fixture(params=["openai", "litellm"])
def provider(request, connect):
    """A provider's backend by either route, at the test's own server."""

    def make(server, name, model="m"):
        if request.param == "openai":
            return connect(server, model=model, server=name)
        return connect(server, "litellm:" + {"together": "together_ai"}.get(name, name), model)

    return make


def test_togethers_logprobs_are_asked_for_by_number_and_read_in_both_shapes(serve, provider, chain):
    def script(body):
        assert body["logprobs"] == 1 and body["logprobs"] is not True and "top_logprobs" not in body
        if body.get("stream"):
            return Reply(events=[delta(None, -0.5, content="So"), delta(None, 0, content=" 4"), delta("eos", -1.0)])
        logprobs = {"tokens": ["So", " 4", ""], "token_logprobs": [-0.5, 0, -1.0], "token_ids": [1, 2, 3]}
        choice = {"index": 0, "message": {"content": "So 4"}, "logprobs": logprobs, "finish_reason": "eos"}
        return as_json({"choices": [choice]})

    result = chain(provider(serve(script), "together"))
    assert (result.token_logprobs, result.token_texts) == ([-0.5, 0, -1.0], ["So", " 4", ""])


@pytest.mark.parametrize(
    ("name", "model", "field", "off", "on"),
    [
        ("deepseek", "deepseek-v9", "thinking", {"type": "disabled"}, {"type": "enabled"}),
        ("together", "Qwen/Qwen3.5-9B", "reasoning", {"enabled": False}, {"enabled": True}),
        ("groq", "qwen/qwen3-32b", "reasoning_effort", "none", "default"),
        ("groq", "openai/gpt-oss-20b", "reasoning_effort", "low", "medium"),
        ("groq", "llama-3.3-70b-versatile", "reasoning_effort", None, None),
    ],
)
def test_thinking_is_switched_in_the_providers_own_words(serve, provider, ask, name, model, field, off, on):
    server = serve(GOOD)
    for thinking in (False, True, None):
        ask(provider(server, name, model), sampling=Sampling(1.0, thinking=thinking))
    assert [body.get(field) for body in server.requests] == [off, on, None]
    assert not any("chat_template_kwargs" in body for body in server.requests)


def test_a_provider_is_known_by_its_address():
    assert Capability.LOGPROBS not in OpenAI("m", "https://api.groq.com/openai/v1").capabilities
    assert OpenAI("m", "https://api.together.xyz/v1").listing == ("together_ai", "m")
    assert OpenAI("m", "https://mine.openai.azure.com/openai/v1").listing == ("azure", "m")


@pytest.mark.parametrize(
    "model",
    ["azure/gpt-6-luna", "azure/gpt-5.4", "azure/gpt-5.1", "cerebras/llama-3.3-70b", "deepinfra/m", "gpt-6-luna"],
)
def test_litellm_declares_logprobs_only_where_it_would_send_them(model):
    litellm, (provider, name) = import_litellm(), LiteLLM(model).listing
    effort = {"reasoning_effort": "none"} if "gpt" in model else {}
    try:
        sends = "logprobs" in litellm.get_optional_params(name, custom_llm_provider=provider, logprobs=True, **effort)
    except litellm.UnsupportedParamsError:
        sends = False
    assert (Capability.LOGPROBS in LiteLLM(model).capabilities) == sends


def test_the_user_can_overrule_litellm_on_logprobs(serve, connect, chain):
    assert chain(connect(serve(GOOD), "litellm:cerebras", logprobs=True)).token_logprobs == [-0.1] * 3


def second_turn(server, backend, ask, **fields):
    """The assistant's message as it goes back to the server."""
    question = Message("user", "Add")
    first = ask(backend, question, tools=TOOLS, **fields)
    turn = Message("assistant", "", tuple(first.tool_calls), provider_state=first.provider_state)
    results = [Message("tool", "4", tool_call_id=call.id) for call in first.tool_calls]
    ask(backend, question, turn, *results, tools=TOOLS, **fields)
    return server.requests[-1]["messages"][1]


def test_deepseeks_reasoning_goes_back(serve, provider, ask):
    server = serve(Reply(reasoning="I should add", tool_calls=[("add", "{}")]))
    assert second_turn(server, provider(server, "deepseek"), ask)["reasoning_content"] == "I should add"


def test_openrouters_details_go_back_whole(serve, provider, ask):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x", "index": 1}
    fragments = [text | {"text": "I should"}, text | {"text": " add"}, text | {"signature": "sig"}, sealed]
    call = {"index": 0, "id": "a", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    events = [delta(reasoning=part.get("text"), reasoning_details=[part]) for part in fragments]
    server = serve(Reply(events=[*events, delta(tool_calls=[call]), delta("tool_calls")]))
    sent = second_turn(server, provider(server, "openrouter"), ask)
    assert sent["reasoning_details"] == [text | {"text": "I should add", "signature": "sig"}, sealed]


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_geminis_signature_goes_back_with_its_own_call(serve, connect, ask, index):
    calls = [{"id": id, "type": "function", "function": {"name": "add", "arguments": "{}"}} for id in "ab"]
    calls[0] |= SIGNED
    server = serve(Reply(events=[*(delta(tool_calls=[call | index]) for call in calls), delta("stop")]))
    assert second_turn(server, connect(server, server="gemini"), ask)["tool_calls"] == calls


def test_claudes_signed_thinking_goes_back_through_litellm(serve, connect, ask):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": part} for part in deltas)
        yield {"type": "content_block_stop", "index": index}

    thoughts = [{"type": "thinking_delta", "thinking": text} for text in ("I should", " add")]
    usage = {"input_tokens": 9, "output_tokens": 9}
    events = [
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}},
        *block(0, {"type": "thinking", "thinking": ""}, *thoughts, {"type": "signature_delta", "signature": "sig"}),
        *block(1, {"type": "tool_use", "id": "a", "name": "add", "input": {}}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
        {"type": "message_stop"},
    ]
    server = serve(Reply(events=events))
    backend = connect(server, "litellm:anthropic", "claude-haiku-4-5")
    sent = second_turn(server, backend, ask, sampling=Sampling(1.0, thinking=True))
    assert sent["content"][0] == {"type": "thinking", "thinking": "I should add", "signature": "sig"}


def test_geminis_signature_goes_back_through_litellm(serve, connect, ask):
    part = {"functionCall": {"name": "add", "args": {}}, "thoughtSignature": "c2ln"}
    server = serve(
        Reply(events=[{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}])
    )
    backend, question = connect(server, "litellm:gemini", "gemini-3-flash-preview"), Message("user", "Add")
    first = ask(backend, question, tools=TOOLS)
    turn = Message("assistant", "", tuple(first.tool_calls), provider_state=first.provider_state)
    ask(backend, question, turn, Message("tool", "4", tool_call_id=first.tool_calls[0].id), tools=TOOLS)
    (sent,) = [part for part in server.requests[1]["contents"][1]["parts"] if "text" not in part]
    assert sent["thoughtSignature"] == "c2ln"


def test_state_is_not_sent_where_it_is_refused(serve, connect, ask):
    state = {"reasoning_content": "hm", "reasoning_details": [{"type": "a"}]}
    turn = Message("assistant", "", (ToolCall("add", "{}", "a", SIGNED),), provider_state=state)
    refusal = Reply("messages.0.reasoning_content: Extra inputs are not permitted", status=422)
    server = serve(lambda body: refusal if "reasoning_content" in json.dumps(body) else GOOD)
    assert ask(connect(server, server="openai"), turn).text == ask(connect(server), turn).text == GOOD
    at_openai, _, elsewhere = (json.dumps(body["messages"]) for body in server.requests)
    assert "reasoning" not in at_openai and "sig" not in at_openai
    assert "reasoning_details" in elsewhere and "sig" in elsewhere


def test_images_are_sent(serve, connect, ask, route):
    server, image = serve(GOOD), {"url": "data:image/png;base64,AA=="}
    ask(backend := connect(server, route), Message("user", "What is it?", images=(image,)))
    assert server.requests[0]["messages"][0]["content"][1] == {"type": "image_url", "image_url": image}
    assert Capability.IMAGES in backend.capabilities


def ollama(window, has_own_route):
    """It counts a word as a token, and cuts a prompt to its window unless its own route is told not to."""

    def script(body):
        length = sum(len(message["content"].split()) for message in body["messages"])
        if body.get("truncate") is not False:
            return Reply(GOOD, usage={"prompt_tokens": min(length, window), "total_tokens": None})
        if has_own_route and length > window:
            return as_json({"error": "the input length exceeds the context length"}, 400)
        return as_json({"done": True}) if has_own_route else Reply("not found", status=404)

    return script


@pytest.mark.parametrize(("has_own_route", "words"), [(True, 2049), (False, 3000)])
def test_a_prompt_that_ollama_would_cut_is_an_error(serve, connect, ask, has_own_route, words):
    server = serve(ollama(2048, has_own_route), owned_by="library")
    backend = connect(server)
    for length in (10, 2048, 2048):
        assert ask(backend, Message("user", "a " * length)).text == GOOD
    assert server.paths.count("/api/chat") == 1
    with pytest.raises(ContextError, match="OLLAMA_CONTEXT_LENGTH"):
        ask(backend, Message("user", "a " * words))


@pytest.mark.parametrize("tags", [5, 10], ids=["Qwen3", "gpt-oss"])
def test_ollama_gives_no_logprobs_for_the_tags_around_thinking(serve, connect, chain, tags):
    server = serve(Reply("So 4", reasoning="Two and two", usage={"completion_tokens": 5 + tags}), owned_by="library")
    assert chain(connect(server)).token_logprobs == [-0.1] * 5
