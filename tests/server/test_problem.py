"""Reading a question from plain messages."""

import pickle
from dataclasses import replace

import pytest
from openai.types.chat import ChatCompletionMessage

from orchestrator.backends import InputError, Message, ToolCall
from orchestrator.records.problem import Problem

HI = {"role": "user", "content": "Hi"}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "ok"}


def calling(arguments, **fields):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}, **fields}
    return {"role": "assistant", "tool_calls": [call]}


def test_plain_messages_and_lists(weather):
    problem = Problem([HI], [weather])
    assert problem == Problem("Hi", (weather,)) == Problem((Message("user", "Hi"),), tools=[weather])
    assert problem == replace(problem) == pickle.loads(pickle.dumps(problem))
    assert Problem([HI, calling({"x": "é"}), RESULT]).messages[1].tool_calls == (ToolCall("f", '{"x": "é"}', "1"),)


def test_system_with_developer_and_alone():
    opening = [{"role": "system", "content": "A"}, {"role": "developer", "content": "B"}]
    assert Problem([*opening, HI]).messages == (Message("system", "A\n\nB"), Message("user", "Hi"))
    assert Problem(opening).messages == (Message("user", "A\n\nB"),)
    assert Problem([HI, opening[1]]).messages == (Message("user", "Hi"), Message("system", "B"))


def test_a_last_assistant_message_is_the_prefill():
    problem = Problem([HI, {"role": "assistant", "content": "Well, "}])
    assert problem == Problem("Hi", prefill="Well, ") == replace(problem)


@pytest.mark.parametrize(
    "refusal",
    [
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
        ChatCompletionMessage(role="assistant", refusal="No."),
    ],
)
def test_an_earlier_refusal_is_text(refusal):
    assert Problem([HI, refusal, HI]).messages[1] == Message("assistant", "No.")


def test_an_image_alone_is_a_question():
    image = {"url": "data:image/png;base64,AAAA", "detail": "low"}
    problem = Problem([{"role": "user", "content": [{"type": "image_url", "image_url": image}]}])
    assert problem.prompt("Count.")[0].images == (image,)


def test_provider_state_is_kept_and_a_clients_own_fields_are_not():
    signature = {"extra_content": {"google": {"thought_signature": "s"}}}
    sent = calling("{", index=0, **signature) | {"reasoning_content": "Hm.", "parsed": {}, "annotations": [1]}
    kept = Problem([HI, sent, RESULT]).messages[1].to_dict()
    assert kept == calling("{", **signature) | {"content": "", "reasoning_content": "Hm."}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"messages": []}, "empty"),
        ({"messages": HI}, "not dict"),
        ({"messages": [HI, calling("{}")]}, "results"),
        ({"messages": [HI, calling(None), RESULT]}, "each tool call"),
        ({"messages": [HI | {"content": [{"type": "input_audio"}]}]}, "input_audio"),
        ({"messages": [HI | {"content": 5}]}, "must be text"),
        ({"tools": [len]}, "tools is a list"),
        ({"response_format": {"schema": object}}, "response_format must be plain JSON"),
        ({"messages": "\ud800"}, "lone surrogate"),
        ({"messages": [HI | {"name": "\ud800"}]}, "lone surrogate"),
        ({"messages": [HI, calling('{"x": "\\ud800"}'), RESULT]}, "lone surrogate"),
        ({"tools": [{"function": {"description": "\udfff"}}]}, "tools is not valid UTF-8"),
        ({"response_format": {"\ud800": 1}}, "lone surrogate"),
        ({"prefill": "\ud800"}, "lone surrogate"),
    ],
)
def test_bad_input_is_named(fields, said):
    with pytest.raises(InputError, match=said):
        Problem(**{"messages": "Hi"} | fields)
