"""Forks on the `hf` engine."""

import pytest
import tiny
from forking import in_segments, teacher_forced
from transformers import AutoModelForCausalLM

from orchestrator import Message, Orchestrator, runtime
from orchestrator.backends import HF, Capability, ChatFormat, Request
from orchestrator.backends.hf.runner import PackedRunner
from orchestrator.strategies import Decision, Fork, Needs, Plan

THINKING = tiny.TEMPLATE.replace("assistant\n{% endif %}", "assistant\n<think>\n{% endif %}")


@pytest.fixture(scope="module", params=["qwen3", "mistral", "lfm2"])
def thinker(request, tmp_path_factory):
    """It writes random bytes inside a thinking block, whose closing tag is a special token."""
    folder = tiny.save_model(tmp_path_factory.mktemp("model"), request.param, THINKING, special=["</think>"])
    yield (backend := HF(folder, cache_gb=0.01))
    runtime.run(backend.aclose())


@pytest.mark.parametrize("step", [{"max_tokens": 7}, {"stop": (",", " the")}, {"max_tokens": 1}])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_chain_in_segments_is_the_chain_sampled_whole(small_model, step, seed):
    keys = {"seed": seed, "question": "Describe the sea."}
    whole, parts = in_segments(small_model, **keys), in_segments(small_model, step, **keys)
    assert len(parts.candidates) > 2
    assert (parts.winner.token_ids, parts.text) == (whole.winner.token_ids, whole.text)
    assert parts.winner.token_logprobs == pytest.approx(whole.winner.token_logprobs, abs=1e-3)
    assert parts.usage.generated_tokens == whole.usage.generated_tokens == parts.winner.tokens


def test_so_is_one_inside_thinking_whose_segments_split_characters(thinker):
    for seed in range(4):
        whole, parts = in_segments(thinker, seed=seed).winner, in_segments(thinker, {"max_tokens": 1}, seed=seed).winner
        assert parts.token_ids == whole.token_ids
        assert parts.token_logprobs == pytest.approx(whole.token_logprobs, abs=1e-3)
        assert parts.text.startswith("<think>")
        assert parts.text.replace("\ufffd", "") == whole.text.replace("\ufffd", "")


def test_a_fork_that_closes_the_thinking_has_teacher_forced_logprobs(thinker):
    steps = {"max_tokens": 9}, {"keep": 6, "insert": "</think>So", "max_tokens": 5}, {"branch": 3, "max_tokens": 4}, {}
    first, second, third = in_segments(thinker, *steps, question="Q", temperature=1.0).candidates[:3]
    chat, model = ChatFormat.of(thinker), AutoModelForCausalLM.from_pretrained(thinker.model)
    prompt, insert = chat.prompt(Request((Message("user", "Q"),)))[0], chat.encode("</think>So")
    ids = [*prompt, *first.token_ids[:6], *insert, *third.token_ids[6:]]
    assert (len(insert), third.tokens, third.token_ids[:11]) == (3, 15, second.token_ids)
    assert third.token_logprobs[:6] == first.token_logprobs[:6]
    assert third.token_logprobs[6:] == pytest.approx(teacher_forced(model, ids, 9), abs=1e-3)
    assert third.logprob == pytest.approx(sum(third.token_logprobs))
    assert third.visible_text.startswith("So")


def test_a_roots_insert_follows_the_templates_opening_of_thinking(thinker):
    assert in_segments(thinker, {"insert": "Well,", "stop": (",", "<")}, {}).text.startswith("<think>Well,")


def test_a_finished_chain_goes_on_without_its_end_token(small_model):
    first, second = in_segments(small_model, {}, {"insert": " Also,"}, question="Say hi.", temperature=0).candidates
    assert first.is_complete and second.num_kept == first.tokens - 1
    assert second.text.startswith(first.text + " Also,")


def test_sampling_stop_ends_a_chain_and_costs_no_more_tokens(small_model):
    whole = in_segments(small_model).winner
    stop = whole.token_texts[9] + whole.token_texts[10][0]
    cut = in_segments(small_model, stop=[stop])
    assert (cut.text, cut.winner.finish_reason) == (whole.text.partition(stop)[0], "stop")
    assert cut.usage.generated_tokens == cut.winner.tokens <= 11


class Siblings:
    needs = Needs(generator=[Capability.FORK])

    def plan(self, pool):
        if not pool.candidates:
            return Plan(forks=[Fork(None, max_tokens=2000)])
        if len(pool.candidates) == 1 or any(chain.is_live for chain in pool.candidates):
            return Plan(forks=[Fork(pool.candidates[0], branch, max_tokens=3) for branch in range(16)])
        return Decision(None)


def test_sixteen_siblings_of_a_long_parent_cost_no_second_prefill(tmp_path, monkeypatch):
    """The parent fills most of the cache, so it could neither be held twice nor fit the share for spare prompts."""
    backend = HF(tiny.save_model(tmp_path, context=4096), cache_gb=3000 * 256 / 1e9)
    runtime.run(backend.engine.chat()).end_ids.clear()
    fed, logits = [], PackedRunner.logits

    def counted(runner, works):
        fed.extend(works)
        return logits(runner, works)

    monkeypatch.setattr(PackedRunner, "logits", counted)
    with Orchestrator(backend, strategy=Siblings(), sampling={"temperature": 5}) as orchestrator:
        result = orchestrator.solve("Q")
        assert [chain.tokens for chain in result.candidates] == [2000] + [2003] * 16
        assert len({tuple(chain.token_ids) for chain in result.candidates}) == 17
        assert result.usage.generated_tokens == 2000 + 16 * 3
        of_forks = [work for work in fed if getattr(work.seq, "is_fork", False)]
        assert min(work.start for work in of_forks) > 2000
        assert sum(work.end - work.start for work in of_forks) == 16 * 3
        in_segments(backend, max_tokens=2)
        assert backend.engine.scheduler.pool.num_idle < 500  # the first question's chains were let go
    runtime.run(backend.aclose())


@pytest.mark.parametrize("budget", [None, 9])
def test_a_forced_answer_closes_the_thinking_with_the_models_own_token(thinker, budget):
    sampling = {"max_tokens": 16, "thinking_budget": budget, "temperature": 0}
    orchestrator = Orchestrator(thinker, k=1, answer={"name": "math", "instruction": ""}, sampling=sampling)
    [chain] = orchestrator.solve("Q").candidates
    chat, model = ChatFormat.of(thinker), AutoModelForCausalLM.from_pretrained(thinker.model)
    kept, insert = budget or 12, chat.encode(chain.lineage.path[-1].insert)
    ids = [*chat.prompt(Request((Message("user", "Q"),)))[0], *chain.token_ids[:kept], *insert, *chain.token_ids[kept:]]
    assert chain.is_forced and chain.visible_text.startswith("The final answer is")
    assert chat.tokenizer.convert_tokens_to_ids("</think>") in insert and kept < chain.tokens <= 16
    assert chain.token_logprobs[kept:] == pytest.approx(teacher_forced(model, ids, chain.tokens - kept), abs=1e-3)
