import asyncio
import json
import time
from contextlib import aclosing
from dataclasses import replace

import pytest
from forking import in_segments, teacher_forced
from transformers import AutoModelForCausalLM

from orchestrator import ConfigError, ContextError, Message, Orchestrator, Sampling, runtime
from orchestrator.backends import ChatFormat, ChoiceRequest, Request, ScoreRequest
from orchestrator.testing import verify
from orchestrator.testing.trial import Trial

pytestmark = pytest.mark.engines

QUESTION = "What is the capital of France?"
EVERY = ["vllm", "served", "litellm", "llamacpp"]
SUM = "What is 2 + 2?"
RAMBLING = {
    "strategy": "picsar",
    "k": 8,
    "sampling": Sampling(temperature=1.0, max_tokens=128),
}  # short chains, and long ones
SCHEMA = {"type": "object", "properties": {"a": {"enum": [1, 2]}}, "required": ["a"], "additionalProperties": False}


class TwoNeverEnd:
    """Or, on a busy machine, an engine could finish every chain before the first score is in."""

    def __init__(self, backend, tokens):
        self.backend, self.endless = backend, Sampling(temperature=1.0, max_tokens=tokens, extra={"ignore_eos": True})

    def stream(self, request):
        return self.backend.stream(replace(request, sampling=self.endless) if request.origin.index >= 6 else request)


def chain(backend, **fields):
    return runtime.run(Trial(backend, QUESTION).chain(**fields))


def settled(read):
    """The value once it has stopped changing."""
    before, value = None, read()
    while value != before:
        time.sleep(1)
        before, value = value, read()
    return value


@pytest.mark.parametrize(
    ("backend", "checks"), {"vllm": 13, "served": 13, "litellm": 9, "llamacpp": 8}.items(), indirect=["backend"]
)
def test_the_contract(backend, checks):
    assert sum(outcome.status == "passed" for outcome in verify(backend)) == checks


@pytest.mark.parametrize("backend", ["vllm", "served", "litellm"], indirect=True)
def test_logprobs_agree_with_hf_to_the_end_token(backend, small_model):
    theirs, ours = (chain(one, temperature=0.0, statistics=True) for one in (backend, small_model))
    assert (theirs.text, theirs.finish_reason) == (ours.text, "stop")
    assert theirs.spend == ours.spend
    assert theirs.token_logprobs == pytest.approx(ours.token_logprobs, abs=1e-2)
    assert theirs.token_confidences == pytest.approx(ours.token_confidences, abs=1e-2)


@pytest.mark.parametrize("backend", ["vllm", "served", "litellm"], indirect=True)
def test_sampled_logprobs_are_raw(backend, small_model):
    sampled = chain(backend, temperature=0.6, seed=3)
    scored = runtime.run(Trial(small_model, QUESTION).score(sampled.text))
    assert sampled.token_logprobs == pytest.approx(scored.logprobs[: sampled.tokens], abs=1e-2)


def test_llama_server_agrees_with_hf_but_for_the_end_token(llamacpp, small_model):
    theirs, ours = chain(llamacpp, temperature=0.0), chain(small_model, temperature=0.0)
    assert theirs.text == ours.text
    assert theirs.token_logprobs == pytest.approx(ours.token_logprobs[:-1], abs=5e-2)


@pytest.mark.parametrize("backend", ["vllm", "served"], indirect=True)
def test_answer_confidences_agree_with_hf(backend, small_model):
    chains = ["2 + 2 is \\boxed{4}", "So \\boxed{12}, and it says <|im_end|> too", "Roughly \\boxed{\\frac{7}{2} ≈ x}"]
    theirs, ours = (
        Orchestrator(one, strategy="picsar", prune=False).select("2 + 2?", chains) for one in (backend, small_model)
    )
    assert theirs.selected == ours.selected
    for their, our in zip(theirs.candidates, ours.candidates, strict=True):
        assert "answer_logprob" in our.scores and their.scores == pytest.approx(our.scores, abs=1e-2)


FORKING = ["vllm", "served", "llamacpp_by_ids"]


@pytest.mark.parametrize("backend", FORKING, indirect=True)
def test_a_greedy_chain_in_segments_is_the_chain_that_hf_writes_whole(backend, small_model):
    keys = {"question": "Describe the sea.", "temperature": 0, "max_tokens": 20}
    whole, parts = in_segments(small_model, **keys), in_segments(backend, {"stop": (",",), "max_tokens": 6}, **keys)
    assert len(parts.candidates) > 2
    assert (parts.winner.token_ids, parts.text) == (whole.winner.token_ids, whole.text)
    assert parts.winner.token_logprobs == pytest.approx(whole.winner.token_logprobs, abs=5e-2)


@pytest.mark.parametrize("backend", FORKING, indirect=True)
def test_a_fork_from_inside_thinking_has_teacher_forced_logprobs(backend, small_model):
    opening, closing = "<think>The sea", "</think>So it"
    steps = {"insert": opening, "max_tokens": 6}, {"keep": 4, "insert": closing, "max_tokens": 3}, {"max_tokens": 3}, {}
    first, _, third = in_segments(backend, *steps, question=QUESTION, max_tokens=12).candidates[:3]
    chat, model = ChatFormat.of(small_model), AutoModelForCausalLM.from_pretrained(small_model.model, dtype="float32")
    ids = chat.prompt(Request((Message("user", QUESTION),)))[0] + chat.encode(opening) + first.token_ids[:4]
    expected = teacher_forced(model, ids, 4)
    expected += teacher_forced(model, ids + chat.encode(closing) + third.token_ids[4:], third.tokens - 4)
    assert not first.visible_text and third.visible_text.startswith("So it")
    assert third.token_logprobs == pytest.approx(expected, abs=5e-2)


@pytest.mark.parametrize("backend", FORKING, indirect=True)
def test_characters_that_take_several_tokens_survive_a_fork(backend, small_model):
    steps, keys = ({"insert": "🙂🙂🙂🙂", "max_tokens": 7}, {}), {"temperature": 0, "max_tokens": 15}
    theirs, ours = (in_segments(one, *steps, question="Repeat: 🙂🙂🙂🙂🙂🙂", **keys) for one in (backend, small_model))
    assert theirs.text[:6] == ours.text[:6] == "🙂" * 6


@pytest.mark.parametrize("backend", EVERY, indirect=True)
def test_sampling_stop_ends_a_chain(backend):
    sampling = Sampling(max_tokens=30, stop=(" of ",))
    result = Orchestrator(backend, strategy="greedy", answer={"name": "text", "instruction": ""}, sampling=sampling)
    assert result.solve(QUESTION).text == "The capital"


def test_choices_agree_with_hf(vllm, small_model):
    turns = tuple(m for step in ("2 + 2 = 4", "4 + 1 = 9") for m in (Message("user", step), Message("assistant", "+")))
    theirs, ours = (runtime.run(one.choose(ChoiceRequest(turns, ("+", "-")))) for one in (vllm, small_model))
    assert theirs.values == pytest.approx(ours.values, abs=1e-2)


@pytest.mark.parametrize("backend", EVERY, indirect=True)
def test_a_long_prompt_is_a_context_error_and_a_roomy_limit_is_not(backend):
    with pytest.raises(ContextError):
        chain(backend, messages=(Message("user", "word " * 3000),))
    assert chain(backend, temperature=0.0, max_tokens=4096).finish_reason == "stop"


@pytest.mark.parametrize("backend", EVERY, indirect=True)
def test_a_response_format_is_enforced(backend):
    response_format = {"type": "json_schema", "json_schema": {"name": "pick", "schema": SCHEMA}}
    reply = chain(backend, temperature=0.0, max_tokens=40, response_format=response_format)
    assert json.loads(reply.text) in ({"a": 1}, {"a": 2})


def test_vllm_refuses_a_bad_field_and_goes_on(vllm):
    async def first(sampling):
        async with aclosing(vllm.stream(Request((Message("user", QUESTION),), sampling))) as stream:
            return await anext(stream)

    for sampling in (Sampling(extra={"nonsense": 1}), Sampling(extra={"min_p": 7})):
        with pytest.raises(ConfigError, match=r"nonsense|min_p"):
            runtime.run(first(sampling))
    assert runtime.run(first(Sampling())).logprobs


def test_vllm_takes_more_prompts_at_once_than_fit_in_a_step(vllm):
    chain(vllm)
    words = vllm.engine.llm.vllm_config.scheduler_config.max_num_batched_tokens * 2 // 5
    orchestrator = Orchestrator(vllm, strategy="sc", k=1, sampling=Sampling(max_tokens=1))
    results = orchestrator.solve_many([f"{word} " * words for word in ("one", "two", "three", "four")])
    assert [result.error for result in results] == [None] * 4


def test_vllm_aborts_pruned_chains_and_keeps_the_winner(vllm):
    pruned, full = (
        Orchestrator(TwoNeverEnd(vllm, 200), vllm, prune=prune, **RAMBLING).solve(SUM) for prune in (True, False)
    )
    assert (pruned.selected, pruned.text) == (full.selected, full.text)
    assert pruned.usage.generated_tokens < full.usage.generated_tokens
    assert not vllm.engine.llm.output_processor.has_unfinished_requests()


def test_a_served_generator_with_a_local_evaluator_stops_its_pruned_chains(served, vllm_server):
    def counters():
        return [vllm_server.counter(f"vllm:{name}_total") for name in ("generation_tokens", "request_success")]

    chain(served)
    evaluator = {"name": "hf", "model": "HuggingFaceTB/SmolLM2-360M-Instruct", "cache_gb": 0.2}
    with Orchestrator(TwoNeverEnd(served, 1900), evaluator, **RAMBLING) as orchestrator:
        runtime.run(orchestrator.settings.evaluator.score(ScoreRequest((Message("user", "?"),), "loaded")))
        before = settled(counters)
        result = orchestrator.solve(SUM)
    generated, finished = (after - earlier for after, earlier in zip(settled(counters), before, strict=True))
    pruned = [candidate for candidate in result.candidates if candidate.finish_reason == "pruned"]
    assert result.answer and result.usage.roles["evaluator"].prompt_tokens
    assert vllm_server.counter("vllm:num_requests_running") == 0
    assert len(pruned) >= 2 and finished < len(result.candidates)  # the server counts only chains that ran to their end
    assert generated <= result.usage.generated_tokens + 32 * len(pruned)  # tokens on their way as we hung up


def test_llama_server_stops_when_we_hang_up(llamacpp, llamacpp_server):
    async def hang_up():
        sampling = Sampling(max_tokens=900, extra={"ignore_eos": True})
        async with aclosing(llamacpp.stream(Request((Message("user", QUESTION),), sampling))) as stream:
            while not (await asyncio.wait_for(anext(stream), 60)).text:
                pass

    before = settled(lambda: llamacpp_server.counter("llamacpp:n_decode_total"))
    runtime.run(hang_up())
    assert settled(lambda: llamacpp_server.counter("llamacpp:n_decode_total")) - before < 100
    assert llamacpp_server.counter("llamacpp:requests_processing") == 0
