"""The `hf` backend through the SDK: seeds, limits, loading and faults."""

import asyncio
import threading

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import TEMPLATE, save_model

from orchestrator import BackendError, ConfigError, ContextError, Orchestrator
from orchestrator.backends import HF
from orchestrator.backends.hf.weights import check_fit
from orchestrator.backends.once import Once


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


def orchestrator_of(source, max_tokens=12, **keys):
    return Orchestrator(
        HF(source, cache_gb=0.01), strategy="sc", prune=False, sampling={"max_tokens": max_tokens}, **keys
    )


def texts(result):
    return [candidate.text for candidate in result.candidates]


def test_a_chain_depends_on_seed_question_and_index_and_on_nothing_else(source):
    orchestrator = orchestrator_of(source)
    one, two = (texts(orchestrator.solve(question)) for question in ("One?", "Two?"))
    assert len({*one, *two}) == 12
    assert [texts(result)[:6] for result in orchestrator.replace(k=16).solve_many(["Two?", "One?"])] == [two, one]
    assert not set(one) & set(texts(orchestrator.replace(seed=1).solve("One?")))


def test_the_models_own_sampling_settings_are_ignored(source, tmp_path):
    opinionated = save_model(tmp_path, do_sample=True, temperature=0.01, top_k=1, repetition_penalty=3.0)
    assert texts(orchestrator_of(opinionated).solve("?")) == texts(orchestrator_of(source).solve("?"))


def test_every_end_token_of_the_generation_config_ends_a_chain(tmp_path):
    result = orchestrator_of(save_model(tmp_path, eos_token_id=list(range(261)))).solve("?")
    assert {(c.finish_reason, c.tokens, c.text) for c in result.candidates} == {("stop", 1, "")}


def test_a_chain_shows_the_thinking_that_its_template_opened(tmp_path):
    source = save_model(tmp_path, template=TEMPLATE.replace("assistant\n", "assistant\n<think>\n"))
    for chain in orchestrator_of(source, max_tokens=20).solve("?").candidates:
        assert (chain.text.count("<think>"), chain.text[:7]) == (1, "<think>")
        assert chain.visible_text == chain.text.partition("</think>")[2].strip()


def test_the_context_window_bounds_prompt_and_chain(source):
    orchestrator = orchestrator_of(source, max_tokens=4096, answer={"name": "math", "instruction": ""})
    result = orchestrator.solve("x" * 490)
    assert {(c.finish_reason, c.tokens) for c in result.candidates} == {("length", 2)}
    with pytest.raises(ContextError, match="reads at most 512"):
        orchestrator.solve("x" * 600)


def test_a_separate_evaluator_with_another_tokenizer_gives_only_the_second_term(source, small_model):
    chains = ["The answer is 4.", "\\boxed{5}"]
    alone = Orchestrator(HF(source, cache_gb=0.01), strategy="picsar", prune=False).select("2 + 2?", chains)
    paired = Orchestrator(HF(source, cache_gb=0.01), small_model, prune=False).select("2 + 2?", chains)
    for own, other in zip(alone.candidates, paired.candidates, strict=True):
        assert own.scores["reasoning_logprob"] == pytest.approx(other.scores["reasoning_logprob"], abs=1e-3)
        assert own.scores["answer_logprob"] != pytest.approx(other.scores["answer_logprob"], abs=0.1)


def test_a_broken_step_fails_its_chains_and_the_engine_goes_on(source, monkeypatch):
    orchestrator = orchestrator_of(source)
    before = texts(orchestrator.solve("?"))
    with monkeypatch.context() as patch:
        patch.setattr("orchestrator.backends.hf.runner.read_logits", lambda *_: torch.empty(2**60))
        with pytest.raises(BackendError, match="failed"):
            orchestrator.solve("?")
    assert texts(orchestrator.solve("?")) == before


def test_a_checkpoint_with_a_weight_missing_is_refused(tmp_path):
    save_model(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    save_file(
        {name: w.clone() for name, w in weights.items() if name != "lm_head.weight"}, tmp_path / "model.safetensors"
    )
    with pytest.raises(ConfigError, match="no weights for lm_head"):
        orchestrator_of(str(tmp_path)).solve("?")


def test_a_damaged_weights_file_is_refused(tmp_path):
    save_model(tmp_path)
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ConfigError, match="cannot load the model"):
        orchestrator_of(str(tmp_path)).solve("?")


async def test_a_load_that_fails_after_its_callers_have_left_prints_nothing():
    def load():
        is_left.wait()
        raise RuntimeError("cannot schedule new futures after interpreter shutdown")

    once, is_left = Once(), threading.Event()
    caller = asyncio.create_task(once.get(load))
    await asyncio.sleep(0)
    caller.cancel()
    await asyncio.wait([caller])
    is_left.set()
    await once.settle()
    assert not once._loading._log_traceback


def test_remote_code_is_not_run_unasked(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(ConfigError, match="trust_remote_code"):
        orchestrator_of(str(tmp_path)).solve("?")


def test_a_model_that_will_not_fit_is_refused_with_what_would():
    check_fit("m", 10**9, torch.float32, 5 * 10**9)
    with pytest.raises(ConfigError, match=r"needs 4\.4 GB in float32 and 3\.0 GB are free; set dtype=bfloat16"):
        check_fit("m", 10**9, torch.float32, 3 * 10**9)
    with pytest.raises(ConfigError, match="free; use a smaller model"):
        check_fit("m", 10**9, torch.float32, 10**9)
    with pytest.raises(ConfigError, match="generator=vllm"):
        check_fit("m", 10**9, torch.float32, 10**9, on_gpu=True)


@pytest.mark.parametrize(("keys", "message"), [({"device": "gpu9"}, "gpu9"), ({"cache_gb": 1e-6}, "cache_gb")])
def test_unusable_settings_are_named(source, keys, message):
    with pytest.raises(ConfigError, match=message):
        Orchestrator(HF(source, **keys)).solve("?")
