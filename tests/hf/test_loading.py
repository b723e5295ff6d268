"""Checkpoints that are not a plain chat model: adapters, multimodal classes and base models."""

import json

import pytest
import tiny
from forking import teacher_forced
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from orchestrator import ConfigError, Message, Sampling, runtime
from orchestrator.backends import HF, ChatFormat, Chunk, Continuation, Request, ScoreRequest
from orchestrator.backends.chat.sampling import stream_reply

QUESTION = (Message("user", "Go"),)


def assert_scores_as(backend, model, tolerance=1e-3):
    ids, start = ChatFormat.of(backend).continuation(ScoreRequest(QUESTION, "1234"))
    scored = runtime.run(backend.score(ScoreRequest(QUESTION, "1234")))
    assert scored.logprobs == pytest.approx(teacher_forced(model.eval(), ids, len(ids) - start), abs=tolerance)
    assert backend.engine.scheduler.limits.packed


@pytest.fixture
def adapted(tmp_path):
    base = AutoModelForCausalLM.from_pretrained(tiny.save_model(tmp_path / "base"))
    model = get_peft_model(base, LoraConfig(target_modules="all-linear", lora_alpha=32, init_lora_weights=False))
    model.save_pretrained(tmp_path / "adapter")
    return model, tmp_path / "adapter"


def test_an_adapter_runs_on_its_base_with_its_own_tokenizer_if_it_has_one(adapted):
    model, folder = adapted
    assert_scores_as(HF(str(folder), cache_gb=0.01), model)
    assert_scores_as(HF(str(folder), dtype="float16", cache_gb=0.01), model, tolerance=0.1)
    tiny.tokenizer(f"Own{tiny.TEMPLATE}").save_pretrained(folder)
    chat = ChatFormat.of(HF(str(folder)))
    assert chat.tokenizer.decode(chat.prompt(Request(QUESTION))[0]).startswith("Own")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target_modules": ["q_proj"]}, "does not match its base"),
        ({"r": 2}, "cannot load the adapter"),
        ({"base_model_name_or_path": "/absent/base"}, "/absent/base"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(adapted, change, message):
    settings = adapted[1] / "adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    with pytest.raises(ConfigError, match=message):
        runtime.run(HF(str(adapted[1])).score(ScoreRequest(QUESTION, "1")))


ROPE = {"rope_type": "default", "partial_rotary_factor": 1.0, "mrope_section": [2, 1, 1]}


@pytest.mark.parametrize(
    ("architecture", "template", "text", "vision"),
    [
        ("mistral3", "mistral_medium_3_5", {"model_type": "mistral"}, {}),
        (
            "qwen3_5",
            "qwen3_5_think",
            tiny.HYBRIDS["qwen3_5_text"] | {"rope_parameters": ROPE},
            {"depth": 1, "num_heads": 4},
        ),
    ],
)
def test_a_multimodal_checkpoint_reads_text_under_its_processors_template(
    tmp_path, architecture, template, text, vision
):
    own = tiny.family(template)
    size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48, "head_dim": 8}
    text = size | text | {"vocab_size": len(own), "num_key_value_heads": 2, "initializer_range": 0.3}
    model = AutoModelForImageTextToText.from_config(
        AutoConfig.for_model(architecture, text_config=text, vision_config=size | vision)
    )
    model.save_pretrained(tmp_path)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": own.chat_template}))
    own.chat_template = None
    own.save_pretrained(tmp_path)
    backend = HF(str(tmp_path), cache_gb=0.01)
    assert not ChatFormat.of(backend).template.is_plain_text
    assert_scores_as(backend, model)


def test_the_printed_date_is_known_before_loading(tmp_path):
    plain, dated = tmp_path / "plain", tmp_path / "dated"
    tiny.tokenizer().save_pretrained(plain)
    tiny.family("llama3_2").save_pretrained(dated)
    assert HF(str(plain), date="2031-03-04").prompt_date is None
    assert [HF(str(dated), date=date).prompt_date for date in (None, "2031-03-04")] == ["2026-01-01", "2031-03-04"]
    assert HF(date="today").date[:2] == "20"
    with pytest.raises(ValueError, match="date"):
        HF(date="March")


BASE = ChatFormat("base", tiny.tokenizer(None), None)


def test_a_base_model_reads_plain_text_and_is_scored_with_the_line_break_after_its_answer():
    turns = (Message("system", "Add."), Message("user", "1+1?"), Message("assistant", "2"), Message("user", "2+2?"))
    prompt = "<s>Add.\n\nQuestion: 1+1?\nAnswer: 2\n\nQuestion: 2+2?\nAnswer:"
    assert BASE.tokenizer.decode(BASE.prompt(Request(turns))[0]) == prompt
    ids, start = BASE.continuation(ScoreRequest(turns, "4"))
    assert (BASE.tokenizer.decode(ids[:start]), BASE.tokenizer.decode(ids[start:])) == (f"{prompt} ", "4\n")


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("kept", "sampled", "text", "unread"),
    [
        ("", " So\n\nQuite 4.\n\nQuestion: 3+3?", " So\n\nQuite 4.\n", " 3+3?"),
        ("", " The Question: 4\nQues", " The Question: 4\nQues", ""),
        ("4.\n", "Question: 3+3?", "", " 3+3?"),
    ],
)
def test_a_base_model_stops_where_it_would_invent_the_next_question(size, kept, sampled, text, unread):
    async def sample(request, prompt, limit):
        ids = BASE.encode(sampled)
        for at in range(0, len(ids), size):
            own = ids[at : at + size]
            yield Chunk(
                logprobs=[-1.0] * len(own), token_ids=own, finish_reason="length" if not ids[at + size :] else None
            )

    async def run():
        request = Request(QUESTION, Sampling(), continuation=Continuation((kept,), kept) if kept else None)
        return [chunk async for chunk in stream_reply(BASE, request, sample)]

    chunks = runtime.run(run())
    assert "".join(chunk.text for chunk in chunks) == "".join(p for chunk in chunks for p in chunk.pieces) == text
    assert sum(chunk.num_tokens for chunk in chunks) == len(sampled) - len(unread)
    assert chunks[-1].finish_reason == ("stop" if unread else "length")


def test_a_lone_surrogate_is_read_as_a_replacement_character():
    assert BASE.encode("a\ud83d b\udcff 🙂") == BASE.encode("a\ufffd b\ufffd 🙂")
