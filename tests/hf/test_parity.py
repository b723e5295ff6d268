"""The engine against a plain teacher-forced transformers pass. Runs on the accelerator where there is one."""

import asyncio
import math
from dataclasses import replace
from functools import cache
from unittest.mock import Mock

import pytest
import torch
from tiny import ARCHITECTURES, save_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from orchestrator import Orchestrator, prompts, runtime
from orchestrator.backends import HF, ChoiceRequest, Message, Request, Sampling, ScoreRequest, Steering
from orchestrator.backends.hf import blocks
from orchestrator.backends.hf.sequences import ChainSeq


@cache
def plain(source):
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
    return AutoTokenizer.from_pretrained(source), model.eval()


@torch.inference_mode()
def distributions(source, ids, start):
    return plain(source)[1](torch.tensor([ids])).logits[0, start - 1 : -1].log_softmax(-1)


def forced(source, ids, start):
    return distributions(source, ids, start).gather(1, torch.tensor(ids[start:])[:, None])[:, 0].tolist()


def prompt_ids(source, *turns):
    messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
    return plain(source)[0].apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


async def sample(backend, question, seed, steering=None, **sampling):
    """The prompt's ids and the chain's readings, which unlike chunks hold token ids."""
    request = Request(
        (Message("user", question),), Sampling(**sampling), seed, statistics=True, steering=steering or Steering()
    )
    chat = await backend.engine.chat()
    prompt, _ = chat.prompt(request)
    seq = ChainSeq(prompt, request, request.sampling.max_tokens, chat.end_ids)
    return prompt, [reading async for readings, _ in backend.engine.run(seq) for reading in readings]


def together(*work):
    async def gather():
        return await asyncio.gather(*work)

    return runtime.run(gather())


def assert_raw(source, prompt, readings):
    ids = prompt + [reading.token for reading in readings]
    expected = distributions(source, ids, len(prompt))
    assert [r.logprob for r in readings] == pytest.approx(
        [expected[at, r.token].item() for at, r in enumerate(readings)], abs=1e-3
    )
    assert [r.confidence for r in readings] == pytest.approx((-expected.topk(20).values.mean(-1)).tolist(), abs=1e-3)
    uniform = -math.log(expected.shape[1])
    assert [r.certainty for r in readings] == pytest.approx((uniform - expected).mean(-1).tolist(), abs=1e-3)


def tokens(chain):
    return [reading.token for reading in chain[1]]


def test_real_log_probs_are_raw_at_any_temperature_batched_or_alone(small_model):
    cases = [
        ("What is 2 + 3?", 1, {"temperature": 0.0}),
        ("What is 2 + 3?", 2, {"temperature": 0.3}),
        ("Name three rivers of Europe, and say where each one ends.", 3, {"temperature": 1.5, "top_k": 20}),
        ("Why?", 4, {"temperature": 1.0, "top_p": 0.8}),
    ]
    batched = together(*(sample(small_model, q, seed, max_tokens=16, **sampling) for q, seed, sampling in cases))
    for (question, seed, sampling), chain in zip(cases, batched, strict=True):
        assert chain[0] == prompt_ids(small_model.model, question)
        assert_raw(small_model.model, *chain)
        alone = runtime.run(sample(small_model, question, seed, max_tokens=16, **sampling))
        assert tokens(alone) == tokens(chain)
        assert [r.logprob for r in alone[1]] == pytest.approx([r.logprob for r in chain[1]], abs=1e-3)


def with_and_without_drafts(backend, question, monkeypatch, **sampling):
    """Two sibling chains each way, and the steps that they took."""
    runtime.run(sample(backend, "Load.", 0, max_tokens=1))
    scheduler, outcomes = backend.engine.scheduler, []
    steps = Mock(wraps=scheduler.next_step)
    monkeypatch.setattr(scheduler, "next_step", steps)
    for drafts in (True, False):
        monkeypatch.setattr(scheduler, "limits", replace(scheduler.limits, drafts=drafts))
        steps.reset_mock()
        steering = Steering()
        outcomes += together(*(sample(backend, question, s, steering, **sampling) for s in (1, 2))), steps.call_count
    return outcomes


@pytest.mark.parametrize("temperature", [0.0, 0.8])
def test_real_drafts_save_steps_and_change_no_token(small_model, monkeypatch, temperature):
    question = "A farmer has 12 brown cows and 15 white cows. How many cows does the farmer have? Reason step by step."
    drafted, fewer, stepwise, steps = with_and_without_drafts(
        small_model, question, monkeypatch, max_tokens=48, temperature=temperature
    )
    assert list(map(tokens, drafted)) == list(map(tokens, stepwise))
    assert fewer < 0.9 * steps
    assert_raw(small_model.model, *drafted[0])


def test_real_picsar_terms_equal_a_plain_pass(small_model):
    source, question = small_model.model, "What is 6 times 2?"
    chains = ["6 times 2 is 12.\n\nThe answer is 12.", "It is \\boxed{1}", "Answer: 8"]
    orchestrator = Orchestrator(small_model, strategy="picsar", prune=False)
    result, tokenizer = orchestrator.select(question, chains), plain(source)[0]

    def score(prompt, reply):
        context = prompt_ids(source, prompt)
        return sum(forced(source, context + tokenizer.encode(reply + "<|im_end|>"), len(context)))

    for chain, answer, candidate in zip(chains, ["12", "1", "8"], result.candidates, strict=True):
        asked = f"{question}\n\n{orchestrator.settings.answer.instruction}"
        evaluated = prompts.ANSWER_CONFIDENCE.format(question=question, reasoning=chain)
        assert candidate.scores["reasoning_logprob"] == pytest.approx(score(asked, chain), abs=1e-3)
        assert candidate.scores["answer_logprob"] == pytest.approx(score(evaluated, answer), abs=1e-3)


def test_the_real_judges_one_pass_equals_a_pass_per_step(small_model):
    source, steps = small_model.model, ["2 + 2 = 4", "4 - 1 = 9", "The answer is 9."]
    orchestrator = Orchestrator(small_model, strategy="prm", prm={"instruction": ""})
    scores = orchestrator.select("Q?", ["\n\n".join(steps)]).winner.step_scores
    turns = [f"Q? {steps[0]}", "+", steps[1], "+", steps[2]]
    options = plain(source)[0].convert_tokens_to_ids(["+", "-"])
    for step, score in enumerate(scores):
        ids = prompt_ids(source, *turns[: 2 * step + 1])
        assert score == pytest.approx(
            distributions(source, [*ids, 0], len(ids))[0, options].softmax(0)[0].item(), abs=1e-3
        )
    assert len(scores) == 3


@pytest.fixture(scope="module", params=ARCHITECTURES)
def tiny(request, tmp_path_factory):
    return request.param, save_model(tmp_path_factory.mktemp(request.param), request.param)


QUESTIONS = ["Hi", "A rather longer question, to make the rows ragged?", "Third é"]


def nine_chains(backend, best_first):
    steerings = [Steering(best_first=best_first) for _ in QUESTIONS]
    pairs = list(zip(QUESTIONS, steerings, strict=True))
    return together(
        *(sample(backend, q, s, steering, max_tokens=40, temperature=1.3) for q, steering in pairs for s in range(3))
    )


def test_tiny_chains_are_raw_and_the_same_when_paused_and_resumed(tiny):
    architecture, source = tiny
    backend = HF(source, dtype="float32", batch_size=4, cache_gb=0.01)
    paused = nine_chains(backend, best_first=True)
    assert backend.engine.scheduler.limits.packed == (architecture != "bloom")
    for chain in paused:
        assert_raw(source, *chain)
    assert max(len(readings) for _, readings in paused) == 40
    assert list(map(tokens, nine_chains(backend, best_first=False))) == list(map(tokens, paused))


@pytest.mark.parametrize("architecture", ["qwen3", "gemma2", "gpt2"])
def test_tiny_drafts_are_raw_and_change_no_token(architecture, tmp_path, monkeypatch):
    backend = HF(save_model(tmp_path, architecture), dtype="float32", cache_gb=0.01)
    drafted, fewer, stepwise, steps = with_and_without_drafts(
        backend, QUESTIONS[1], monkeypatch, max_tokens=200, temperature=0.3, top_k=2
    )
    assert list(map(tokens, drafted)) == list(map(tokens, stepwise))
    assert fewer < steps
    for chain in drafted:
        assert_raw(backend.model, *chain)


def test_tiny_chains_that_share_a_long_prompt_are_raw_and_the_same_as_alone(tiny, monkeypatch):
    architecture, source = tiny
    backend, dense = HF(source, dtype="float32", cache_gb=0.01), Mock(wraps=blocks._by_key_head)
    monkeypatch.setattr(blocks, "_by_key_head", dense)
    cases = [(question, seed) for seed in range(7) for question in ("ab" * 150, "ab" * 140 + "c", f"Short {seed}")]
    chains = together(*(sample(backend, *case, max_tokens=12, temperature=1.3) for case in cases))
    if torch.accelerator.current_accelerator(check_available=True) is None:
        assert dense.called == (
            architecture in ("qwen3", "gemma2", "gpt2", "gpt_oss", "lfm2")
        )  # some layer sees the prompt
    for chain in chains:
        assert_raw(source, *chain)
    assert tokens(runtime.run(sample(backend, *cases[0], max_tokens=12, temperature=1.3))) == tokens(chains[0])


def test_tiny_scores_in_a_batch_equal_a_plain_pass(tiny):
    source = tiny[1]
    backend, tokenizer = HF(source, dtype="float32", cache_gb=0.01), plain(source)[0]
    cases = [(question, text) for question in (*QUESTIONS, "x" * 400, "y" * 300) for text in ("12", "1")]
    scored = together(*(backend.score(ScoreRequest((Message("user", q),), text)) for q, text in cases))
    for (question, text), chunk in zip(cases, scored, strict=True):
        context = prompt_ids(source, question)
        ids = context + tokenizer.encode(text + "<|end|>", add_special_tokens=False)
        assert chunk.logprobs == pytest.approx(forced(source, ids, len(context)), abs=1e-3)
    turns = (Message("user", "a"), Message("assistant", "+"), Message("user", "b"), Message("assistant", "+"))
    ids, options = prompt_ids(source, "a", "+", "b"), tokenizer.convert_tokens_to_ids(["+", "-"])
    expected = distributions(source, [*ids, 0], len(ids))[0, options].softmax(0)[0].item()
    assert runtime.run(backend.choose(ChoiceRequest(turns, ("+", "-")))).values[1] == pytest.approx(expected, abs=1e-3)


def test_a_cache_too_small_for_all_chains_changes_nothing(tmp_path):
    source = save_model(tmp_path, "gemma2")
    roomy, tight = (HF(source, dtype="float32", cache_gb=size) for size in (0.01, 120 * 256 / 1e9))
    chains = nine_chains(tight, best_first=True)
    assert tight.engine.scheduler.pool.capacity <= 120
    assert list(map(tokens, chains)) == list(map(tokens, nine_chains(roomy, best_first=True)))
    for chain in chains:
        assert_raw(source, *chain)


def test_the_gathering_path_that_accelerators_take_equals_a_plain_pass(tiny, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    backend = HF(tiny[1], dtype="float32", batch_size=4, cache_gb=0.01)
    for chain in nine_chains(backend, best_first=True):
        assert_raw(tiny[1], *chain)
    assert backend.engine.scheduler.limits.packed == (tiny[0] != "bloom")
