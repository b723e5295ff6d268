"""What a request asks for reaches the generator, and what comes back is what an OpenAI client expects."""

import json
import math

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

from orchestrator.backends import BackendError, Capability, Chunk, ConfigError, ContextError, ToolCall
from orchestrator.server import exchange

ESSAYS = [
    "Bananas are yellow and grow in large bunches in many warm countries.",
    "The sky looks blue because air scatters short wavelengths of sunlight the most.",
    "The sky looks blue because air scatters blue light more than red light.",
]


def test_system_prompts_earlier_turns_and_sampling_reach_the_generator_unchanged(server):
    turns = [("developer", "Be brief."), ("user", "I am Ada. ${oc.env:HOME}"), ("assistant", "Hi."), ("user", "Who?")]
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]
    server.ask(messages, temperature=0.2, top_p=0.9, max_completion_tokens=50, presence_penalty=1, extra={"top_k": 5})
    assert len(server.script.requests) == 3
    for request in server.script.requests:
        assert [(m.role, m.content) for m in request.messages] == [("system", "Be brief."), *turns[1:]]
        sampling = request.sampling
        assert (sampling.temperature, sampling.top_p, sampling.top_k, sampling.max_tokens) == (0.2, 0.9, 5, 50)
        assert sampling.extra == {"presence_penalty": 1}


def test_settings_do_not_outlive_their_request(server):
    server.ask(model="sc:1", temperature=0, stop="x", frequency_penalty=1)
    reply = server.ask()
    assert (reply.orchestrator["strategy"], reply.orchestrator["k"]) == ("default", 3)
    assert server.script.requests[-1].sampling == server.settings.sampling


def test_the_seed_is_fresh_unless_given(server):
    def seeds(**fields):
        server.script.reset()
        return server.ask(**fields).orchestrator["seed"], [request.seed for request in server.script.requests]

    drawn, chains = seeds()
    assert seeds()[1] != chains
    assert seeds(seed=drawn)[1] == chains
    assert seeds(seed=0) == seeds(seed=0)


@pytest.mark.parametrize(
    ("model", "extra", "strategy", "chains"),
    [("greedy", {}, "greedy", 1), ("sc:5", {}, "sc", 5), ("sc:5", {"strategy": "picsar", "k": 4}, "picsar", 4)],
)
def test_strategy_and_k_by_model_name_or_field(server, model, extra, strategy, chains):
    server.script.reset(*ESSAYS)
    reply = server.ask(model=model, extra=extra)
    assert (reply.model, reply.orchestrator["strategy"], len(server.script.requests)) == (model, strategy, chains)


@pytest.mark.parametrize("replies", [ESSAYS, ["Paris"], ["Sure!", *ESSAYS]])
def test_every_listed_model_answers(server, replies):
    server.script.reset(*replies)
    names = [model.id for model in server.client.models.list()]
    assert {"default", "greedy", "sc", "usc", "picsar", "prm"} <= set(names)
    for name in names:
        assert server.client.models.retrieve(name).id == name
        assert server.ask(model=name).choices[0].message.content in replies


def test_usage_counts_all_the_work_and_candidates_come_on_request(server):
    server.script.reset("It is Paris", "Paris", "It must be Lyon")
    assert "candidates" not in server.ask().orchestrator
    reply = server.ask(extra={"include_candidates": True})
    candidates = reply.orchestrator["candidates"]
    assert reply.choices[0].message.content == candidates[reply.orchestrator["selected"]]["text"] == "Paris"
    assert candidates[1]["scores"]["total"] == -1.5
    assert reply.usage.completion_tokens == sum(candidate["tokens"] for candidate in candidates) > 3
    assert reply.usage.prompt_tokens == 3 * 10 + 7 * reply.orchestrator["usage"]["evaluator_calls"] > 30


def test_ordinary_chat_says_which_rule_chose(server):
    server.script.reset(*ESSAYS)
    reply = server.ask()
    assert reply.choices[0].message.content in ESSAYS[1:]
    assert reply.orchestrator["reason"].startswith("free text: highest word overlap")
    assert reply.orchestrator["answer"] is None


def test_a_request_can_choose_the_kind_of_answer(server):
    server.script.reset(r"\boxed{3}", r"So \boxed{0.5}", r"\boxed{\frac12}")
    assert server.ask(model="sc", extra={"answer": "math"}).orchestrator["answer"] == "0.5"
    assert "boxed" in server.script.requests[0].messages[0].content


def test_replies_cut_by_max_tokens_are_returned_as_such(server):
    server.script.reset(*ESSAYS)
    choice = server.ask(max_tokens=3).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("The sky looks", "length")


def test_thinking_is_kept_apart_and_other_text_is_verbatim(server):
    server.script.reset("<think>hm, stop here</think> Yes stop no")
    message = server.ask(stop="stop").choices[0].message
    assert (message.content, message.reasoning_content) == ("Yes", "hm, stop here")
    server.script.reset("    return 'é\u2028😀'\n")
    assert server.ask().choices[0].message.content == "    return 'é\u2028😀'\n"


def test_a_stream_holds_the_same_reply_in_valid_chunks(server):
    server.script.reset(*ESSAYS)
    whole = server.ask()
    ChatCompletion.model_validate(whole.to_dict())
    chunks = list(server.ask(stream=True, stream_options={"include_usage": True}))
    assert len({ChatCompletionChunk.model_validate(chunk.to_dict()).id for chunk in chunks}) == 1
    *deltas, last = chunks
    assert "".join(chunk.choices[0].delta.content or "" for chunk in deltas) == whole.choices[0].message.content
    assert [chunk.choices[0].finish_reason for chunk in deltas] == [None, None, "stop"]
    assert (last.choices, last.usage) == ([], whole.usage)
    assert all(chunk.choices for chunk in server.ask(stream=True))


def test_a_slow_stream_is_kept_alive_and_a_late_failure_is_an_event(server, monkeypatch):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.01)
    server.script.reset(BackendError("the provider is down")).is_held = True
    stream = server.ask(stream=True)
    server.script.is_held = False
    with pytest.raises(openai.APIError, match="the provider is down"):
        list(stream)


def test_an_infinite_score_is_still_json(server):
    server.script.reset([Chunk("Yes", [-math.inf], "stop")])
    body = {"model": "sc", "messages": [{"role": "user", "content": "Hi"}], "include_candidates": True}
    text = httpx2.post(f"{server.url}/v1/chat/completions", json=body).text
    assert json.loads(text)["orchestrator"]["candidates"][0]["scores"]["reasoning_logprob"] is None


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (ContextError("too long"), 400, "context_length_exceeded"),
        (BackendError("down"), 502, "backend_error"),
        (ConfigError("the provider refuses the key"), 502, "backend_error"),
        (ConfigError("the provider refuses this temperature"), 400, "unsupported_parameter"),
        (KeyError("SECRET"), 500, "internal_error"),
    ],
)
def test_failures_have_their_status_and_log_no_request_text(server, caplog, stream, error, status, code):
    server.script.reset(error)
    with pytest.raises(openai.APIStatusError) as raised:
        server.ask("SECRET", stream=stream, temperature=1)
    assert (raised.value.status_code, raised.value.code) == (status, code)
    assert ("x-should-retry" in raised.value.response.headers) == (status == 502)
    assert "SECRET" not in caplog.text + raised.value.response.text
    assert ("KeyError" in caplog.text) == (status == 500)


class City(BaseModel):
    name: str
    people: int


def test_equal_json_is_the_same_answer_and_only_the_json_is_returned(server):
    lyon, paris = '{"name": "Lyon", "people": 1}', 'Here:\n```json\n{"name": "Paris", "people": 2}\n```'
    server.script.reset(lyon, '{"name": 5}', '{"name": 5}', paris, '{"people":2,"name":"Paris"}')
    messages = [{"role": "user", "content": "A city"}]
    reply = server.client.chat.completions.parse(model="sc:5", messages=messages, response_format=City)
    assert reply.choices[0].message.parsed == City(name="Paris", people=2)
    request = server.script.requests[0]
    assert request.response_format is None and '{"name": ..., "people": ...}' in request.messages[0].content


def test_a_generator_that_enforces_the_format_is_given_it(serve, script):
    script.reset("{}").capabilities.add(Capability.RESPONSE_FORMAT)
    serve(script).ask(response_format={"type": "json_object"})
    assert script.requests[0].response_format == {"type": "json_object"}
    assert script.requests[0].messages[0].content == "Hi"


@pytest.mark.parametrize("model", ["sc", "usc", "picsar"])
def test_what_is_not_json_is_never_returned_as_json(server, model):
    server.script.reset("I cannot.", '{"a": 1}', "[1]")
    assert server.ask(model=model, response_format={"type": "json_object"}).choices[0].message.content == '{"a": 1}'
    server.script.reset("I cannot.", "[1]")
    with pytest.raises(openai.InternalServerError, match="none of the 3 complete replies was JSON"):
        server.ask(model=model, response_format={"type": "json_object"})


def call(arguments, name="get_weather"):
    return ToolCall(name, arguments)


def test_a_tool_calling_exchange(server, weather):
    server.script.reset([call('{"city": "Lyon"}')], [call('{"city":"Paris"}')], [call('{ "city": "Paris" }')])
    messages = [{"role": "user", "content": "Weather in Paris?"}]
    with server.client.chat.completions.stream(model="sc", messages=messages, tools=[weather]) as stream:
        choice = stream.get_final_completion().choices[0]
    (made,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert (made.function.name, made.function.arguments) == ("get_weather", '{"city":"Paris"}')
    assert server.script.requests[0].tools == (weather,)

    server.script.reset("Sunny.")
    messages += [choice.message, {"role": "tool", "tool_call_id": made.id, "content": "sunny"}]
    choice = server.ask(messages, tools=[weather]).choices[0]
    assert (choice.finish_reason, choice.message.content, choice.message.tool_calls) == ("stop", "Sunny.", None)
    _, asked, told = server.script.requests[0].messages
    assert asked.tool_calls == (ToolCall("get_weather", '{"city":"Paris"}', told.tool_call_id),)


@pytest.mark.parametrize("model", ["sc", "usc", "picsar"])
def test_an_invalid_call_is_passed_on_only_for_want_of_a_valid_one(server, weather, model):
    def called(**fields):
        return server.ask(model=model, tools=[weather], **fields).choices[0].message.tool_calls[0].function.arguments

    server.script.reset([call("{}")], [call("{}")], [call('{"city": "Oslo"}')])
    assert "Oslo" in called()
    server.script.reset([call('{"city": "Oslo"}', "other")], "Sunny.", [call('{"town": "Oslo"}')])
    assert called(tool_choice="required") == '{"town": "Oslo"}'


def test_words_never_pass_for_a_call(server, weather):
    for replies, choice in ((["Sunny."], "required"), ([[call("", "")], [call("", "")], "Done."], "auto")):
        server.script.reset(*replies)
        with pytest.raises(openai.InternalServerError, match="a valid tool call") as raised:
            server.ask(tools=[weather], tool_choice=choice)
        assert raised.value.response.headers["x-should-retry"] == "false"
    cut_off = [Chunk('<tool_call>{"name": "get', [-1.0], "length")]
    server.script.reset("Done.", cut_off, cut_off)
    assert server.ask(tools=[weather]).choices[0].finish_reason == "length"


def test_several_hundred_tools_and_a_choice_among_them(server, weather):
    tools = [{"type": "function", "function": weather["function"] | {"name": f"f{at}"}} for at in range(300)]
    server.script.reset([call('{"city": "Oslo"}', "f299")])
    assert server.ask(tools=tools).choices[0].message.tool_calls[0].function.name == "f299"
    server.ask(
        tools=tools, tool_choice={"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools[-2:]}}
    )
    assert server.script.requests[-1].tools == tuple(tools[-2:])
    tools[-1]["function"]["parameters"] = {"type": "text"}
    with pytest.raises(openai.BadRequestError, match="the parameters of the tool f299"):
        server.ask(tools=tools)


def test_parallel_calls_can_be_turned_off(server, weather):
    server.script.reset([call('{"city": "Oslo"}'), call('{"city": "Rome"}')])
    assert len({made.id for made in server.ask(tools=[weather]).choices[0].message.tool_calls}) == 2
    assert len(server.ask(tools=[weather], parallel_tool_calls=False).choices[0].message.tool_calls) == 1


def test_a_token_limit_is_a_ceiling(server):
    server.ask(max_completion_tokens=128_000)
    assert server.script.requests[0].sampling.max_tokens == server.settings.limits.max_tokens


def test_template_variables_join_the_servers_own(serve, script):
    server = serve(script, sampling={"extra": {"chat_template_kwargs": {"a": 1}}})
    server.ask(extra={"chat_template_kwargs": {"enable_thinking": False, "b": 2}})
    sampling = script.requests[0].sampling
    assert (sampling.thinking, sampling.extra) == (False, {"chat_template_kwargs": {"a": 1, "b": 2}})


def test_a_prefill_is_continued_and_not_repeated(serve, script):
    script.reset('"Oslo"}').capabilities.add(Capability.PREFIX)
    messages = [{"role": "user", "content": "A city"}, {"role": "assistant", "content": '{"name": '}]
    reply = serve(script).ask(messages, response_format={"type": "json_object"})
    assert (script.requests[0].prefix, reply.choices[0].message.content) == ('{"name": ', '"Oslo"}')
    assert reply.orchestrator["answer"] == '{"name": "Oslo"}'


def test_aliases(serve, script):
    server = serve(script, strategies=["sc", "greedy"], aliases={"gpt-4o": "sc:5", "g*": "default"})
    assert [model.id for model in server.client.models.list()] == ["default", "sc", "greedy", "gpt-4o"]
    for name, meant in {"gpt-4o": ("sc", 5), "gpt-5.6": ("default", 6), "greedy:2": ("greedy", 2)}.items():
        reply = server.ask(model=name)
        assert (reply.model, reply.orchestrator["strategy"], reply.orchestrator["k"]) == (name, *meant)
    with pytest.raises(openai.NotFoundError, match="aliases="):
        server.ask(model="o3")
    for target in ("nope", "default:99"):
        with pytest.raises(ConfigError, match="aliases: gpt-4o should name one of default"):
            serve(script, aliases={"gpt-4o": target})
