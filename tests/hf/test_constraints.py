"""Response formats on the `hf` engine."""

import asyncio
import json
from dataclasses import replace

import jsonschema
import pytest
import tiny
from forking import teacher_forced
from transformers import AutoModelForCausalLM

from orchestrator import Candidate, Message, Sampling, runtime
from orchestrator.backends import HF, ChatFormat, Continuation, Request, Steering
from orchestrator.backends.hf.constraints import Constraints
from orchestrator.backends.thinking import closing_for

SCHEMA = {
    "type": "object",
    "properties": {"tags": {"type": "array", "items": {"enum": ["red", "é"]}, "minItems": 6, "maxItems": 9}},
    "required": ["tags"],
    "additionalProperties": False,
}
VALID = json.dumps({"tags": ["red"] * 6})


def asking(schema=SCHEMA, seed=0, max_tokens=400, temperature=1.0, **fields):
    wrapped = None if schema is None else {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    sampling = Sampling(temperature, max_tokens=max_tokens)
    return Request((Message("user", "Go"),), sampling, seed, response_format=wrapped, token_ids=True, **fields)


def drawn(backend, *requests):
    async def gather():
        return await asyncio.gather(*(Candidate.drawn(backend, request) for request in requests))

    return runtime.run(gather())


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    """It writes random bytes."""
    return HF(tiny.save_model(tmp_path_factory.mktemp("model")), dtype="float32", cache_gb=0.01)


def test_replies_fit_with_raw_logprobs_whatever_is_drafted_or_batched(backend, monkeypatch):
    steering = Steering()
    requests = [asking(seed=seed, temperature=heat, steering=steering) for seed, heat in enumerate((0, 0.3, 1, 1))]
    *chains, free = drawn(backend, *requests, asking(None, max_tokens=30))
    model, prompt = AutoModelForCausalLM.from_pretrained(backend.model), ChatFormat.of(backend).prompt(asking(None))[0]
    for chain in chains:
        jsonschema.validate(json.loads(chain.text), SCHEMA)
        expected = teacher_forced(model, [*prompt, *chain.token_ids], chain.tokens)
        assert chain.token_logprobs == pytest.approx(expected, abs=1e-3)
    scheduler = backend.engine.scheduler
    monkeypatch.setattr(scheduler, "limits", replace(scheduler.limits, drafts=False))
    assert [drawn(backend, request)[0].text for request in requests[1:3]] == [chain.text for chain in chains[1:3]]
    assert drawn(backend, asking(None, max_tokens=30))[0].text == free.text


def test_a_prefix_and_a_fork_go_on_within_the_format(backend):
    (begun,) = drawn(backend, asking(prefix='{"tags": ["r'))
    jsonschema.validate(json.loads('{"tags": ["r' + begun.text), SCHEMA)
    start = Continuation((tuple(begun.token_ids[:2]),), "ed", '", "')
    (fork,) = drawn(backend, asking(prefix='{"tags": ["r', continuation=start))
    jsonschema.validate(json.loads('{"tags": ["red' + fork.text), SCHEMA)
    (astray,) = drawn(backend, asking(prefix="No JSON", max_tokens=9))
    assert astray.text == drawn(backend, asking(None, prefix="No JSON", max_tokens=9))[0].text


def nested(depth):
    return {"type": "object", "properties": {"a": nested(depth - 1)} if depth else {}}


@pytest.mark.parametrize("part", [{"type": "string", "pattern": "(?=a)b"}, {"$ref": "#/absent"}, nested(200)])
def test_a_schema_that_cannot_be_compiled_still_gives_json(backend, caplog, part):
    schema = {"type": "object", "properties": {"a": part}, "required": ["a"]}
    chains = drawn(backend, *(asking(schema, seed, max_tokens=6) for seed in range(2)))
    assert all(chain.text.lstrip().startswith("{") and not chain.error for chain in chains)
    assert "checked afterwards" in caplog.text


def accepts(chat, reply, may_call=False, thinking=None):
    """Whether the model may write `reply` and end there."""
    request = Request((Message("user", "Go"),), Sampling(thinking=thinking))
    ids = chat.prompt(request)[0]
    constraint = Constraints(chat).of(request, ids, SCHEMA, may_call)
    reply_ids = [*chat.encode(reply), chat.terminator]
    masks = constraint.masks(ids + reply_ids[:-1], len(ids))
    return len(masks) == len(reply_ids) and all(mask[token] for mask, token in zip(masks, reply_ids, strict=True))


def chat_of(name):
    return ChatFormat(name, tiny.family(name), None)


@pytest.mark.parametrize(
    ("name", "opener"),
    [("qwen3", "<think>"), ("qwen3_5_think", ""), ("gptoss", "<|channel|>analysis<|message|>"), (None, "<think>")],
)
def test_thinking_is_free_and_the_reply_after_it_is_not(name, opener):
    told = tiny.tokenizer(f"Use <think> tags.{tiny.TEMPLATE}")  # as Granite is, which has no tokens for them
    chat = chat_of(name) if name else ChatFormat("told", told, None)
    thinking = f"{opener}Is {{it}} < 3?"
    closed = thinking + closing_for(thinking if opener else f"<think>{thinking}")
    assert accepts(chat, closed + VALID)
    assert not any(accepts(chat, reply) for reply in (thinking, closed, f"{closed}Sure.", f"{closed}{{}}"))
    assert accepts(chat, VALID) == bool(opener)


def test_a_model_whose_thinking_is_off_cannot_think():
    assert not accepts(chat_of("qwen3"), f"<think>Hm.</think>{VALID}", thinking=False)
    assert accepts(chat_of("qwen3"), VALID, thinking=False)


@pytest.mark.parametrize("name", ["qwen3", "mistral_nemo", "phi4_mini"])
def test_a_tool_may_be_called_instead(name):
    chat = chat_of(name)
    assert accepts(chat, chat.dialect.sample, may_call=True) and accepts(chat, VALID, may_call=True)
    assert not accepts(chat, chat.dialect.sample) and not accepts(chat, "Sure.", may_call=True)


def test_a_real_model_fills_a_schema(small_model):
    schema = SCHEMA | {"properties": {"tags": {"type": "integer", "minimum": 10, "maximum": 99}}}
    for chain in drawn(small_model, *(asking(schema, seed, max_tokens=24) for seed in range(3))):
        jsonschema.validate(json.loads(chain.text), schema)
