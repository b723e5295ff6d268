import json

import pytest
from loopback import MODEL, Reply

from orchestrator import BackendError, ConfigError, Sampling, config
from orchestrator.backends import VLLM, Capability, ToolCall
from orchestrator.backends.vllm.memory import GpuShares

GOOD = "It is \\boxed{4}"
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object", "properties": {}}}}


def test_each_chain_is_one_request_with_its_own_seed_and_every_setting(serve, connect, solve, route):
    server = serve(GOOD)
    sampling = Sampling(0.9, 0.8, max_tokens=77, extra={"presence_penalty": 0.5})
    solve(connect(server, route), k=4, prune=False, sampling=sampling)
    assert len({body["seed"] for body in server.requests}) == 4
    for body in server.requests:
        assert not body.keys() & {"n", "stop"}
        sent = [body[name] for name in ("model", "temperature", "top_p", "max_tokens", "presence_penalty")]
        assert sent == [MODEL, 0.9, 0.8, 77, 0.5]


@pytest.mark.parametrize(
    ("owner", "fields"),
    [
        ("vllm", {"top_k": 0, "min_p": 0, "repetition_penalty": 1}),
        ("sglang", {"top_k": -1, "min_p": 0, "repetition_penalty": 1}),
        ("llamacpp", {"top_k": 0, "min_p": 0, "repeat_penalty": 1}),
    ],
)
def test_an_engine_is_recognised_and_its_own_sampling_defaults_are_overridden(serve, connect, solve, owner, fields):
    server = serve(GOOD, owned_by=owner)
    solve(connect(server), sampling=Sampling(thinking=False, extra={"chat_template_kwargs": {"x": 1}}))
    assert fields.items() <= server.requests[0].items()
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": False, "thinking": False, "x": 1}


def test_an_unknown_server_gets_standard_fields_only_and_those_can_be_omitted(serve, connect, solve):
    server = serve(GOOD)
    assert solve(connect(server, omit=("seed", "stream_options"))).answer == "4"
    assert set(server.requests[0]) == {"model", "messages", "temperature", "top_p", "max_tokens", "stream"}


@pytest.mark.parametrize("route", ["openai", "litellm:openai"])
@pytest.mark.parametrize("model", ["gpt-6-luna", "gpt-5.4-mini", "gpt-5.5"])
def test_todays_openai_models_get_reasoning_off_so_that_they_give_logprobs(serve, connect, chain, route, model):
    server = serve(GOOD)
    assert chain(connect(server, route, model)).token_logprobs == [-0.1] * 3
    (body,) = server.requests
    assert (body["reasoning_effort"], body["temperature"], body["max_completion_tokens"]) == ("none", 0.7, 99)
    assert not {"n", "max_tokens", "top_p", "top_k", "stop", "chat_template_kwargs"} & set(body)


@pytest.mark.parametrize("route", ["openai", "litellm:openai"])
@pytest.mark.parametrize(("model", "thinking"), [("gpt-6.3-astra", None), ("gpt-6.2-sol", None), ("gpt-6-sol", True)])
def test_a_reasoning_model_does_greedy_and_refuses_picsar_unpaid(
    serve, connect, solve, small_model, route, model, thinking
):
    server, sampling = serve(Reply(GOOD, hidden_tokens=40)), Sampling(thinking=thinking)
    backend = connect(server, route, model)
    with pytest.raises(ConfigError, match=r"log-probs.*sc"):
        solve(backend, strategy="picsar", evaluator=small_model, sampling=sampling)
    assert server.count == 0
    result = solve(backend, strategy="greedy", sampling=sampling)
    assert (result.answer, result.usage.generated_tokens, result.candidates[0].tokens) == ("4", 43, 43)
    assert "temperature" not in server.requests[0]


def test_a_dropped_temperature_is_said_once(serve, connect, solve, caplog):
    solve(connect(serve(GOOD), model="gpt-6.9-astra"), k=3)
    assert [record.message.split(" in ")[0] for record in caplog.records] == [
        "gpt-6.9-astra takes no temperature or top_p"
    ]


@pytest.mark.parametrize("sampling", [Sampling(top_k=5), Sampling(extra={"n": 4})])
def test_a_setting_that_cannot_be_honoured_is_refused(serve, connect, solve, route, sampling):
    server = serve(GOOD)
    with pytest.raises(ConfigError, match=r"sampling\.(top_k|extra\.n)"):
        solve(connect(server, route.replace("hosted_vllm", "openai"), "gpt-6-luna"), sampling=sampling)
    assert server.count == 0


@pytest.mark.parametrize("logprobs", [False, True])
def test_tools_and_formats_go_out_and_whole_calls_come_back(serve, connect, chain, route, logprobs):
    server = serve(Reply("I will add.", tool_calls=[("add", '{"a": 1}'), ("add", '{"a": 2}')]))
    fields = {"tools": (TOOL,), "tool_choice": "required", "response_format": {"type": "json_object"}}
    result = chain(connect(server, route), logprobs=logprobs, **fields)
    assert result.tool_calls == [ToolCall("add", '{"a": 1}', "call_0"), ToolCall("add", '{"a": 2}', "call_1")]
    assert result.finish_reason == "stop"
    assert {name: server.requests[0][name] for name in fields} == fields | {"tools": [TOOL]}


def test_a_chain_that_loops_ends_by_length(serve, connect, chain, route):
    server = serve("again " * 200)
    result = chain(connect(server, route), logprobs=False, max_tokens=120)
    assert (result.finish_reason, result.tokens, server.count) == ("length", 120, 1)


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        (Reply(GOOD, finish_reason="content_filter"), BackendError, "content filter"),
        (Reply(raw=b"<html>", headers={"Content-Type": "text/html"}), ConfigError, "web page"),
        (Reply(raw=b"data: [1]\n\n"), BackendError, "not in OpenAI's chat format"),
        (Reply(raw=b'data: {"choices": [{"delta": {"content": 5}}]}\n\n'), BackendError, "not in OpenAI's"),
        (Reply(raw=b'data: {"cho'), BackendError, "broken JSON"),
        (Reply(raw=b""), BackendError, "no finish reason"),
    ],
)
def test_a_strange_reply_is_one_clear_error(serve, connect, chain, reply, kind, message):
    with pytest.raises(kind, match=message):
        chain(connect(serve(reply), retries=0), logprobs=False)


def claude(body):
    usage = {"input_tokens": 1000, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": GOOD}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


@pytest.mark.parametrize(("model", "temperature"), [("claude-haiku-4-5", 0), ("claude-opus-5", None)])
def test_claude_does_greedy_and_a_stream_of_its_that_ends_early_is_retried(serve, connect, solve, model, temperature):
    server = serve(lambda body: Reply(raw=b"".join(claude(body)[:3])), lambda body: Reply(raw=b"".join(claude(body))))
    backend = connect(server, "litellm:anthropic", model)
    result = solve(backend, strategy="greedy")
    assert (result.text, server.count) == (GOOD, 2) and result.usage.cost >= backend.price(1000, 9) > 0
    assert server.requests[0].get("temperature") == temperature and not {"seed", "top_p"} & set(server.requests[0])
    assert Capability.LOGPROBS not in backend.capabilities


@pytest.mark.parametrize("role", ["generator", "evaluator"])
@pytest.mark.parametrize(
    ("name", "scores"),
    {"openai": 0, "vllm_server": 1, "sglang": 1, "llamacpp": 0, "ollama": 0, "fireworks": 1, "openrouter": 0}.items(),
)
def test_every_preset_fills_either_role(role, name, scores):
    backend = getattr(config.load([f"{role}={name}:org/model:tag"]), role)
    assert backend.model == "org/model:tag" and backend.address.endswith("/v1")
    assert (Capability.SCORE in backend.capabilities) == scores


def test_vllm_engines_share_a_gpu_or_are_refused():
    ledger = GpuShares()
    assert ledger.claim("generator", "big", [0, 1], None) == 0.65
    assert ledger.claim("evaluator", "small", [1], None) == 0.27
    assert ledger.claim("other", "small", [2], 0.9) == 0.9
    for devices, share in (([1], None), ([0], 0.5)):
        with pytest.raises(ConfigError, match="its own devices"):
            ledger.claim("third", "small", devices, share)
    ledger.release("generator")
    assert ledger.claim("third", "small", [0], 0.5) == 0.5


def test_vllm_devices_and_engine_arguments():
    overrides = ["generator=vllm", "generator.devices=[2,3]", "evaluator=vllm:m", "evaluator.memory=0.2"]
    settings = config.load([*overrides, "generator.engine_args.max_model_len=4096"])
    assert settings.generator.placement == {"device_ids": [2, 3], "tensor_parallel_size": 2}
    assert settings.generator.engine_args == {"max_model_len": 4096} and settings.evaluator.memory == 0.2
    assert list(VLLM(engine_args={"tensor_parallel_size": 2}).gpus) == [0, 1]
    with pytest.raises(ConfigError, match="logprobs_mode cannot"):
        config.load(["generator=vllm", "generator.engine_args.logprobs_mode=processed_logprobs"])
