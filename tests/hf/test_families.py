"""Model families under their real chat templates: those that TRL ships, and three tokenizers from the hub."""

import json
from functools import cache

import pytest
import tiny
from forking import teacher_forced
from pydantic import BaseModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from orchestrator import InputError, Message, Sampling, runtime
from orchestrator.backends import HF, ChatFormat, Chunk, Continuation, Request, ScoreRequest, ToolCall, split_calls
from orchestrator.backends.chat.sampling import stream_reply
from orchestrator.backends.chat.tool_calls import UNREADABLE
from orchestrator.backends.thinking import closing_for, split_thinking

HUB = {
    "smollm3": "HuggingFaceTB/SmolLM3-3B",
    "granite": "ibm-granite/granite-3.3-2b-instruct",
    "olmo2": "allenai/OLMo-2-0425-1B-Instruct",
}
QUESTION = (Message("user", "Go"),)
FINAL = "<|channel|>final<|message|>"


@cache
def chat_of(name):
    if name in HUB:
        return ChatFormat(name, AutoTokenizer.from_pretrained(HUB[name]), None)
    own = tiny.family(name)
    ends = [token for text, token in own.get_added_vocab().items() if text in ("<|call|>", "<|user|>")]
    return ChatFormat(name, own, None, ends if name.startswith(("gptoss", "glm")) else ())


def exchange(chat, messages=QUESTION, reply="", **fields):
    """The prompt that the model sees, and the chain's text and calls if it samples `reply`."""
    prompts = []

    async def sample(request, ids, limit):
        prompts.append(chat.tokenizer.decode(ids))
        sampled = [*chat.encode(reply), chat.terminator]
        yield Chunk(logprobs=[-1.0] * len(sampled), token_ids=sampled, finish_reason="stop")

    async def run():
        return [chunk async for chunk in stream_reply(chat, Request(messages, **fields), sample)]

    (chunk,) = runtime.run(run())
    return prompts[0], chunk.text, [(call.name, json.loads(call.arguments or "null")) for call in chunk.tool_calls]


@pytest.mark.parametrize(
    ("name", "before", "ending"),
    [
        ("gptoss", f"<|start|>assistant{FINAL}", "<|return|>"),
        ("qwen3", "assistant\n<think>\n\n</think>\n\n", "<|im_end|>"),
        ("qwen3_5_think", "assistant\n<think>\n\n</think>\n\n", "<|im_end|>"),
        ("qwen3_thinking_2507", "assistant\n<think>\n\n</think>\n\n", "<|im_end|>"),
        ("qwen3_instruct_2507_v2", "<|im_start|>assistant\n", "<|im_end|>"),
        ("deepseek_r1_distill", "<think>\n\n</think>\n\n", "<｜end▁of▁sentence｜>"),
        ("glm4moe", "<|assistant|>\n<think></think>\n", "<|user|>"),
        ("glm5_3", "<|assistant|><think></think>", "<|user|>"),
        ("llama3_2", "assistant<|end_header_id|>\n\n", "<|eot_id|>"),
        ("mistral_7b_v0_3", "[/INST] ", "</s>"),
        ("phi4_mini", "<|end|><|assistant|>", "<|end|>"),
        ("smollm3", "assistant\n<think>\n\n</think>\n", "<|im_end|>"),
        ("granite", "assistant<|end_of_role|>", "<|end_of_text|>"),
        ("olmo2", "<|assistant|>\n", "<|endoftext|>"),
    ],
)
def test_an_answer_is_scored_where_the_model_would_write_it(name, before, ending):
    chat = chat_of(name)
    ids, start = chat.continuation(ScoreRequest(QUESTION, "12"))
    assert chat.tokenizer.decode(ids[:start]).endswith(before)
    assert chat.tokenizer.decode(ids[start:]) == f"12{ending}"


def test_channels_are_real_tokens_in_a_reply_and_text_in_a_question():
    chat, thinking = chat_of("gptoss"), "<|channel|>analysis<|message|>Hm."
    whole = f"{thinking}{closing_for(thinking)}12"
    assert chat.reply_ids([thinking, closing_for(thinking), "12"]) == chat.encode(whole)
    ids, start = chat.continuation(ScoreRequest(QUESTION, whole))
    assert (ids[:start], ids[start:-1]) == (chat.prompt(Request(QUESTION))[0], chat.encode(whole))
    assert exchange(chat, prefix="So")[0].endswith(f"assistant{FINAL}So")
    plain, marked = (chat.prompt(Request((Message("user", text),)))[0] for text in ("", whole))
    assert len(marked) - len(plain) == len(whole)
    assert len(chat_of("phi4_mini").reply_ids(["<|end|>"])) == len("<|end|>")


def test_a_fork_from_text_does_not_open_the_thinking_twice():
    start = Continuation(("<think>Hm.",), "<think>Hm.", "\n</think>\n\n")
    assert exchange(chat_of("qwen3_5_think"), continuation=start)[0].endswith("assistant\n<think>\nHm.\n</think>\n\n")


class Place(BaseModel):
    floor: int


class Booking(BaseModel):
    zip: str
    nights: int
    note: str
    place: Place | None


ARGUMENTS = {"zip": "75001", "nights": 2, "note": "  a </tool_call>\n b", "place": {"floor": 3}}
TOOLS = (
    {"type": "function", "function": {"name": "book", "parameters": Booking.model_json_schema()}},
    {"type": "function", "function": {"name": "ping", "description": "Pings."}},
)
CALLS = [("book", ARGUMENTS), ("ping", {})]
BOOK, PING = (json.dumps({"name": name, "arguments": arguments}) for name, arguments in CALLS)
VALUES = {key: value if isinstance(value, str) else json.dumps(value) for key, value in ARGUMENTS.items()}
XML = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in VALUES.items())
PAIRS = "".join(f"<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n" for key, value in VALUES.items())
TAGGED = f"<tool_call>\n{BOOK}\n</tool_call>\n<tool_call>\n{PING}\n</tool_call>"
NATIVE = {
    "smollm3": TAGGED,
    "qwen3": TAGGED,
    "olmo2": TAGGED,
    "granite": f"<|tool_call|>[{BOOK}, {PING}]",
    "mistral_nemo": f"[TOOL_CALLS][{BOOK}, {PING}]",
    "mistral_medium_3_5": f"[TOOL_CALLS]book[ARGS]{json.dumps(ARGUMENTS)}[TOOL_CALLS]ping[ARGS]{{}}",
    "llama3_2": f"<|python_tag|>{BOOK}; {PING}",
    "qwen3_5_nothink": f"<tool_call>\n<function=book>\n{XML}</function>\n</tool_call>\n"
    "<tool_call>\n<function=ping>\n</function>\n</tool_call>",
    "glm4moe": f"<tool_call>book\n{PAIRS}</tool_call>\n<tool_call>ping\n</tool_call>",
    "lfm2_2_5": f"<|tool_call_start|>[book({', '.join(f'{k}={v!r}' for k, v in ARGUMENTS.items())}), ping()]"
    "<|tool_call_end|>",
}


@pytest.mark.parametrize("name", NATIVE)
def test_native_calls_are_read_with_their_types_and_never_from_thinking(name):
    chat, calls = chat_of(name), NATIVE[name]
    _, text, read = exchange(chat, reply=f"<think>{calls}</think>Booking.\n{calls}", tools=TOOLS)
    assert read == CALLS
    assert split_calls(split_thinking(text)[1], ["book", "ping"])[0] == "Booking."
    for reply in (f"[THINK]{calls}[/THINK]No.", f"<seed:think>{calls}</seed:think>No.", f"<think>{calls}", "No."):
        assert exchange(chat, reply=reply, tools=TOOLS)[2] == []
    assert chat.dialect.read(calls[: calls.index("nights")], TOOLS) == [UNREADABLE]


@pytest.mark.parametrize(
    "header",
    [
        "<|channel|>commentary to=functions.book <|constrain|>json<|message|>",
        " to=functions.book<|channel|>commentary json<|message|>",
    ],
)
def test_a_call_on_a_channel_is_read(header):
    chat, call = chat_of("gptoss"), f"{header}{json.dumps(ARGUMENTS)}<|call|>"
    for reply in (call, f"<|channel|>analysis<|message|>Book it.<|end|><|start|>assistant{call}"):
        _, text, read = exchange(chat, reply=reply, tools=TOOLS)
        assert (read, split_calls(split_thinking(text)[1], ["book"])[0]) == (CALLS[:1], "")
    assert exchange(chat, reply=f"{FINAL}Send to=functions.book", tools=TOOLS)[2] == []


def test_a_response_template_that_the_tokenizer_ships_is_used():
    assert not chat_of("gemma4").dialect.lists_tools
    own = tiny.family("gemma4")
    calls = {
        "open_pattern": r"<\|tool_call>call:(?P<name>\w+)",
        "close": "<tool_call|>",
        "repeats": True,
        "content": "json",
        "content_args": {"unquoted_keys": True, "string_delims": [['<|"|>', '<|"|>']]},
        "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
    }
    own.response_template = {"start_anchor": "<|turn>model\n", "fields": {"tool_calls": calls}}
    reply = '<|tool_call>call:book{nights:2,zip:<|"|>1<|"|>}<tool_call|>'
    read = exchange(ChatFormat("gemma4", own, None), reply=reply, tools=TOOLS)[2]
    assert read == [("book", {"nights": 2, "zip": "1"})]


@pytest.mark.parametrize("name", [*NATIVE, "gptoss", "qwen3_5_think", "glm4_7", "phi4_mini"])
def test_tools_calls_and_results_reach_the_model_and_a_required_call_is_begun(name):
    chat = chat_of(name)
    assert chat.dialect.lists_tools == (name not in ("olmo2", "phi4_mini"))
    history = [Message("system", "Be brief."), *QUESTION]
    for at, arguments in enumerate(['{"zip": "EARLIER"}', '{"zip": BROKEN']):
        call = ToolCall("book", arguments, f"call_{at}")
        history += [Message("assistant", "", (call,)), Message("tool", f"Result {at}", (), call.id)]
    prompt = exchange(chat, tuple(history), tools=TOOLS)[0]
    shown = ("Be brief.", "Pings.", "EARLIER", "BROKEN", "Result 0", "Result 1")
    assert [prompt.count(text) for text in shown] == [1] * len(shown)

    sample = chat.dialect.sample.replace("probe_name", "book").replace("probe_key", "zip").replace("probe_value", "7")
    for tools in (TOOLS, TOOLS[:1]):
        opening = chat.dialect.opening(tools)
        assert sample.startswith(opening) and ("zip" in opening) == (len(tools) == 1)
        prompt, _, read = exchange(chat, reply=sample.removeprefix(opening), tools=tools, tool_choice="required")
        assert prompt.endswith(opening) and read == [("book", {"zip": "7"})]
        assert chat.reply_ids([opening]) == chat.encode(opening)


@pytest.mark.parametrize(
    ("name", "pinned", "chosen"),
    [
        ("smollm3", "01 January 2026", "04 March 2031"),
        ("granite", "January 01, 2026", "March 04, 2031"),
        ("llama3_2", "01 Jan 2026", "04 Mar 2031"),
        ("gptoss", "2026-01-01", "2031-03-04"),
    ],
)
def test_the_date_in_a_prompt_is_pinned(name, pinned, chosen):
    assert pinned in exchange(chat_of(name))[0]
    assert chosen in exchange(ChatFormat(name, chat_of(name).tokenizer, None, date="2031-03-04"))[0]


def test_variables_reach_the_template_as_variables_only():
    def prompt(name, variables):
        return exchange(chat_of(name), sampling=Sampling(extra={"chat_template_kwargs": variables}))[0]

    assert "Reasoning: high" in prompt("gptoss", {"reasoning_effort": "high"})
    assert "/no_think" in prompt("smollm3", {"enable_thinking": False})
    chat = chat_of("gptoss")
    request = Request(QUESTION, Sampling(extra={"chat_template_kwargs": {"model_identity": "<|return|>"}}))
    assert chat.terminator not in chat.prompt(request)[0]
    for variables in ({"chat_template": "{{ 1 }}"}, {"messages": []}, {"tokenize": True}, ["high"]):
        with pytest.raises(InputError, match="chat_template_kwargs"):
            prompt("gptoss", variables)


@pytest.mark.parametrize("name", ["gemma", "qwen3_5_think", "gptoss", "smollm3", "mistral_nemo", "olmo2", "smolvlm"])
def test_no_message_is_refused_or_dropped(name):
    roles = ("system", "user", "assistant", "system", "user")
    prompt = exchange(chat_of(name), tuple(Message(role, f"Turn {at}") for at, role in enumerate(roles)))[0]
    assert [prompt.count(f"Turn {at}") for at in range(len(roles))] == [1] * len(roles)


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("gptoss", "gpt_oss"),
        ("qwen3_5_think", "qwen3_5_text"),
        ("glm4moe", "glm4"),
        ("llama3_2", "llama"),
        ("smollm3", "smollm3"),
        ("granite", "granite"),
    ],
)
def test_a_tiny_model_under_a_real_template_gives_the_logprobs_of_a_plain_pass(name, architecture, tmp_path):
    own = tiny.tokenizer(chat_of(name).tokenizer.chat_template) if name in HUB else tiny.family(name)
    backend = HF(tiny.save_model(tmp_path, architecture, own=own, context=1024), cache_gb=0.01)
    model, chat = AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="eager"), ChatFormat.of(backend)
    turns = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "789"}]
    text = chat.template.render(turns, {"enable_thinking": False}, reply=False)
    ids = [*chat.encode(text[: text.rindex("789") + 3]), chat.terminator]
    scored = runtime.run(backend.score(ScoreRequest(QUESTION, "789")))
    assert scored.logprobs == pytest.approx(teacher_forced(model, ids, 4), abs=1e-3)
    assert backend.engine.scheduler.limits.packed
