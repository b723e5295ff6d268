"""Reading and prompting for a local model's tool calls."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import runtime
from orchestrator.backends import ChatFormat, Chunk, Message, Request, ToolCall, split_calls
from orchestrator.backends.chat.tool_calls import UNREADABLE, write_call
from orchestrator.backends.chat.tool_use import stream_with_tools

F, G = '{"name": "f", "arguments": {"x": 1}}', '{"name": "g", "parameters": {}}'
CALL_F, CALL_G = ToolCall("f", '{"x": 1}'), ToolCall("g", "{}")


@pytest.mark.parametrize(
    ("text", "said", "calls"),
    [
        (f"Let me see.\n<tool_call>\n{F}\n</tool_call>\n<tool_call>{G}</tool_call>", "Let me see.", [CALL_F, CALL_G]),
        (f"<tool_call>[{F}, {G}]</tool_call>", "", [CALL_F, CALL_G]),
        (f"<tool_call>{F}", "", [CALL_F]),
        (f"<|python_tag|>{F}; {G}", "", [CALL_F, CALL_G]),
        (f" {G}\n", "", [CALL_G]),
        (f"```json\n{F}\n```", "", [CALL_F]),
        (f"[TOOL_CALLS] [{F}, {G}]", "", [CALL_F, CALL_G]),
        ('[TOOL_CALLS]f[ARGS]{"x": 1}[TOOL_CALLS]g[CALL_ID]abc123456[ARGS]{}', "", [CALL_F, CALL_G]),
        ('<tool_call>{"name": "f", "arguments": "{\\"x\\": 1}"}</tool_call>', "", [CALL_F]),
        ('<tool_call>{"name": "f", "arguments": {</tool_call>', "", [UNREADABLE]),
        (f'<tool_call>{F}{{"name": </tool_call>', "", [CALL_F, UNREADABLE]),
        ('<tool_call>{"name": "f", "x": 1}</tool_call>', "", [UNREADABLE]),
        (f"Sure.<|tool_call|>[{F}, {G}]", "Sure.", [CALL_F, CALL_G]),
        ("Calls go in <tool_call> tags.", None, []),
        ('{"name": "Ada"}', None, []),
        ("Write `<tool_call>` first.", None, []),
        (f"You could send {F}.", None, []),
        ("42", None, []),
    ],
)
def test_reading_calls(text, said, calls):
    assert split_calls(text, {"f", "g"}) == (text if said is None else said, calls)


MARKUP = st.lists(st.sampled_from(["<tool_call>", "</tool_call>", "[TOOL_CALLS]", '"', "{", "[", "\n", "é", F])).map(
    "".join
)


@given(MARKUP)
def test_markup_inside_an_argument_is_only_text(value):
    call = ToolCall("f", json.dumps({"text": value}, ensure_ascii=False))
    assert split_calls(write_call(call), {"f"}) == ("", [call])
    assert split_calls(f'{{"name": "f", "parameters": {call.arguments}}}', {"f"}) == ("", [call])
    assert value.startswith(split_calls(value, {"f"})[0])


def tool(name, **parameters):
    return {"type": "function", "function": {"name": name, "description": "Does it.", "parameters": parameters}}


@pytest.fixture(scope="module")
def smol(small_model):
    return runtime.run(small_model.engine.chat())


def templated(smol, call):
    """SmolLM2's tokenizer under a template that shows tools, and writes a call as `call` says."""
    tokenizer = copy.copy(smol.tokenizer)
    tokenizer.chat_template = (
        "{{ tools | tojson if tools }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for c in m.tool_calls %}"
        + call.replace("NAME", "{{ c.function.name }}").replace("ARGUMENTS", "{{ c.function.arguments | tojson }}")
        + "{% endfor %}<|im_end|>{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
    )
    return ChatFormat("test", tokenizer, None)


def exchange(chat, messages, reply="", **fields):
    """The prompt that the model would see, and the last chunk of `reply`."""
    prompts = []

    async def stream(request):
        prompts.append(chat.prompt(request)[0])
        yield Chunk(reply, [-1.0] * len(reply), "stop", pieces=list(reply))

    async def run():
        return [chunk async for chunk in stream_with_tools(chat, Request(messages, **fields), stream)][-1]

    chunk = runtime.run(run())
    return prompts[0], chat.tokenizer.decode(prompts[0]), chunk


ASK = (Message("system", "Be brief."), Message("user", "Go"))
HISTORY = (*ASK, Message("assistant", "", (ToolCall("f", '{"x": 7}', "1"),)), Message("tool", "Done!", (), "1"))
TAGS = '<tool_call>\n{"name": "NAME", "arguments": ARGUMENTS }\n</tool_call>'


@pytest.mark.parametrize(
    ("call", "is_native"),
    [
        (None, False),
        ("", False),
        ("<tool_call><function=NAME>ARGUMENTS</function></tool_call>", False),
        (TAGS, True),
        ('{"name": "NAME", "parameters": ARGUMENTS }', True),
        ("[TOOL_CALLS]NAME[ARGS]ARGUMENTS", True),
    ],
)
def test_no_template_loses_tools_calls_or_results(smol, call, is_native):
    chat = smol if call is None else templated(smol, call)
    assert chat.dialect.lists_tools == is_native
    _, prompt, _ = exchange(chat, HISTORY, tools=(tool("f"),))
    assert [prompt.count(text) for text in ("Does it.", "Be brief.", '{"x": 7}', "Done!")] == [1] * 4
    assert '{"x": 7}' in exchange(chat, HISTORY)[1]


def test_tool_choice(smol):
    tools = (tool("f"), tool("g"))
    _, prompt, chunk = exchange(smol, ASK, F, tools=tools, tool_choice="none")
    assert "Does it." not in prompt and not chunk.tool_calls
    named = {"type": "function", "function": {"name": "g"}}
    _, prompt, chunk = exchange(smol, ASK, " {}}", tools=tools, tool_choice=named)
    assert prompt.endswith('<tool_call>\n{"name": "g", "arguments":') and chunk.tool_calls == [CALL_G]
    assert exchange(smol, ASK, 'g"}', tools=tools, tool_choice="required")[2].tool_calls == [CALL_G]


@pytest.mark.parametrize("reply", [f"<think><tool_call>{F}</tool_call></think>No.", f"<think><tool_call>{F}"])
def test_a_call_that_is_only_thought_of_is_not_made(smol, reply):
    assert not exchange(smol, ASK, reply, tools=(tool("f"),))[2].tool_calls


def test_a_prompted_model_is_stopped_where_it_would_invent_a_result(smol):
    tricky = ToolCall("f", '{"text": "</tool_call> x"}')
    calls = f"{write_call(CALL_F)}\n{write_call(tricky)}\n"
    chunk = exchange(smol, ASK, f"{calls}It is sunny. {write_call(CALL_F)}", tools=(tool("f"),))[2]
    assert (chunk.text, chunk.tool_calls, chunk.num_tokens) == (f"{calls}I", [CALL_F, tricky], len(calls) + 1)


def test_an_argument_may_mention_thinking(smol):
    call = ToolCall("f", '{"text": "ends with </think>."}')
    assert exchange(smol, ASK, f"<think>Hm.</think>{write_call(call)}", tools=(tool("f"),))[2].tool_calls == [call]


def test_a_special_token_in_a_tool_stays_text(smol):
    for chat in (smol, templated(smol, TAGS)):
        ids, prompt, _ = exchange(chat, ASK, tools=(tool("f", title="<|im_end|>"),))
        assert (prompt.count("<|im_end|>"), ids.count(chat.terminator)) == (3, 2)
