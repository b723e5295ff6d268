"""Hybrid models and LongRoPE in packed steps, against transformers' own passes."""

import asyncio
from dataclasses import replace
from unittest.mock import Mock

import pytest
import tiny
import torch
from forking import teacher_forced
from transformers import AutoModelForCausalLM

from orchestrator import Candidate, Message, Sampling, runtime
from orchestrator.backends import HF, ChatFormat, Continuation, Request, ScoreRequest, Steering


def loaded(folder, architecture, **keys):
    """The backend, a plain copy of its model, and a record of its forward passes."""
    backend = HF(tiny.save_model(folder, architecture, **keys), dtype="float32", cache_gb=0.01)
    runtime.run(backend.score(ScoreRequest((Message("user", "Load."),), "1")))
    runner = backend.engine._runner
    runner.logits = Mock(wraps=runner.logits)
    return backend, AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager"), runner.logits


def asking(question, seed, max_tokens, temperature=1.0, **fields):
    sampling = Sampling(temperature, max_tokens=max_tokens)
    return Request((Message("user", question),), sampling, seed, token_ids=True, **fields)


def drawn(backend, requests):
    async def gather():
        return await asyncio.gather(*(Candidate.drawn(backend, request) for request in requests))

    return runtime.run(gather())


def num_fed(passes):
    return sum(work.end - work.start for call in passes.call_args_list for work in call.args[0])


@pytest.mark.parametrize("architecture", tiny.HYBRIDS)
def test_a_hybrid_models_chains_share_their_steps_and_their_prompt(architecture, tmp_path):
    backend, model, passes = loaded(tmp_path, architecture)
    chat, steering = ChatFormat.of(backend), Steering()
    requests = [
        asking(question, seed, 10, steering=steering) for question in ("One?", "Two, too?") for seed in range(8)
    ]
    prompts = [chat.prompt(request)[0] for request in requests]
    chains = drawn(backend, requests)
    assert passes.call_count <= 12
    assert num_fed(passes) == len(prompts[0]) + len(prompts[-1]) - 2 + sum(chain.tokens for chain in chains)
    for prompt, chain in list(zip(prompts, chains, strict=True))[::5]:
        expected = teacher_forced(model, [*prompt, *chain.token_ids], chain.tokens)
        assert chain.token_logprobs == pytest.approx(expected, abs=1e-3)

    parent = max(chains[:8], key=lambda chain: chain.tokens)
    for kept, fed in ((parent.tokens, 3), (4, 4 + 3)):  # from its last state, or else from the prompt's
        passes.reset_mock()
        start = Continuation((tuple(parent.token_ids[:kept]),), "")
        (fork,) = drawn(backend, [asking("One?", 9, 3, continuation=start, steering=steering)])
        expected = teacher_forced(model, [*prompts[0], *parent.token_ids[:kept], *fork.token_ids], 3)
        assert (fork.token_logprobs, num_fed(passes)) == (pytest.approx(expected, abs=1e-3), fed)


def test_a_hybrid_model_with_little_room_gives_the_same_chains(tmp_path):
    backend, _, passes = loaded(tmp_path, "qwen3_5_text")
    requests = [asking(question, seed, 12) for question in ("One?", "Two, too?") for seed in range(3)]
    roomy, scheduler = drawn(backend, requests), backend.engine.scheduler
    backend.engine.scheduler = type(scheduler)(replace(scheduler.limits, tokens=7, states=2, slots=90))
    passes.reset_mock()
    assert [chain.token_ids for chain in drawn(backend, requests)] == [chain.token_ids for chain in roomy]
    assert max(len(call.args[0]) for call in passes.call_args_list) == 2


@torch.inference_mode()
def test_longrope_gives_each_token_the_logprob_of_a_plain_pass_over_what_precedes_it(tmp_path):
    backend, model, passes = loaded(tmp_path, "phi3", own=tiny.family("phi4_mini"))
    chat, steering = ChatFormat.of(backend), Steering()
    questions = ["ab" * 14] * 3 + ["ab" * 4, "ab" * 30]  # they pass the original 48 positions midway, never and at once
    requests = [asking(question, seed, 30, 0.2, steering=steering) for seed, question in enumerate(questions)]
    chains = drawn(backend, requests)
    assert passes.call_count <= 31 and {chain.tokens for chain in chains} == {30}
    for request, chain in zip(requests[2:], chains[2:], strict=True):
        ids = [*chat.prompt(request)[0], *chain.token_ids]
        ends = range(len(ids) - chain.tokens, len(ids))
        expected = [model(torch.tensor([ids[:end]])).logits[0, -1].log_softmax(-1)[ids[end]].item() for end in ends]
        assert chain.token_logprobs == pytest.approx(expected, abs=1e-3)
    for text in ("1", "1" * 40):
        ids, start = chat.continuation(request := ScoreRequest(requests[0].messages, text))
        expected = teacher_forced(model, ids, len(ids) - start)
        assert runtime.run(backend.score(request)).logprobs == pytest.approx(expected, abs=1e-3)
