"""Checking and comparing tool calls."""

import json

import pytest

from orchestrator.answers import TextAnswer
from orchestrator.answers.tool_call import ToolCallAnswer
from orchestrator.backends import ToolCall

CALL_F = ToolCall("f", '{"x": 1}')


def tool(name, **parameters):
    return {"type": "function", "function": {"name": name, "description": "Does it.", "parameters": parameters}}


KIND = ToolCallAnswer([tool("f"), tool("g", required=["x"])], None, TextAnswer())


def value(*arguments, name="f"):
    return KIND.read([ToolCall(name, text) for text in arguments]).value


@pytest.mark.parametrize(
    ("first", "second", "equal"),
    [
        (value('{"a": 1, "b": [2]}'), value('{\n"b":[2.0],"a":1}'), True),
        (value(""), value("{}"), True),
        (value('{"a": 1}', '{"a": 2}'), value('{"a": 2}', '{"a": 1}'), True),
        (value('{"a": 1}', '{"a": 1}'), value('{"a": 1}'), False),
        (value('{"path": "A.txt"}'), value('{"path": "a.txt"}'), False),
        (value('{"a": 1}'), value('{"a": true}'), False),
        (value('{"id": 9007199254740993.0}'), value('{"id": 9007199254740992.0}'), False),
        (value('{"x": 1}'), value('{"x": 1}', name="g"), False),
        (value("{}"), "f", False),
        ("Paris.", "paris", True),
    ],
)
def test_equivalence(first, second, equal):
    assert KIND.matches(first, second) == KIND.matches(second, first) == equal


@pytest.mark.parametrize(
    ("name", "text"), [("h", "{}"), ("g", "{}"), ("f", "[]"), ("f", "{"), ("f", "{} x"), ("f", '{"a": NaN}')]
)
def test_one_invalid_call_spoils_the_reply(name, text):
    assert KIND.read([CALL_F, ToolCall(name, text)]) is None


def test_a_schema_cannot_stall_the_loop():
    def accepts(text, **schema):
        kind = ToolCallAnswer([tool("f", **schema)], None, TextAnswer())
        return kind.read([ToolCall("f", json.dumps({"x": {"x": text}}))]) is not None

    nested = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"x": {"$ref": "#"}}}
    assert accepts("a" * 99, pattern="^(a+)+$", **nested)
    assert not accepts("a" * 99 + "b", pattern="^(a+)+$", **nested)
    assert accepts("bab", pattern="a", **nested) and not accepts("b", pattern="(?=a)", **nested)
    doubling = {str(at): {"allOf": [{"$ref": f"#/$defs/{at + 1}"}] * 2} for at in range(40)}
    assert not accepts("", **{"$ref": "#/$defs/0", "$defs": doubling | {"40": {}}})
