import json
import pickle
import random

import pytest
from jsonschema import Draft202012Validator

from orchestrator.answers import JsonAnswer, read_answer
from orchestrator.answers.sent_schema import sent_schema

PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ('Here:\n```json\n{\n  "a": [1, {"b": "}"}]\n}\n```\nDone.', '{\n  "a": [1, {"b": "}"}]\n}'),
        ('First {"a": 1}, but rather {"a": 2}.', '{"a": 2}'),
        ('{"a": 1} as shown in [1] and elsewhere', '{"a": 1}'),
        ('{"a": 1}\nSee [1].', '{"a": 1}'),
        ('On [0, 1) and {x} we get {"a": 1}', '{"a": 1}'),
        ("The list is [1, 2] in order.", "[1, 2]"),
        ("true", "true"),
        ('So:\n```json\n"yes"\n```', '"yes"'),
        ("Answer: 42", "42"),
        ('{"a": {"b": 1}, "c": ', None),
        ('{"a": 1} or rather {"a": ', None),
        ('{"a": {"b": 1},}', None),
        ("{'a': [1, 2]}", None),
        ("{a: [1, 2]}", None),
        ('{"a": NaN}', None),
        ("No JSON here.", None),
    ],
)
def test_extraction(text, span):
    answer = read_answer(JsonAnswer(), text)
    assert (answer and answer.span) == span
    assert answer is None or json.loads(answer.value) == json.loads(span)


@pytest.mark.parametrize(
    ("gold", "answer", "verdict"),
    [
        ('{"a": 1, "b": "é"}', '{"b":"\\u00e9","a":1.0}', True),
        ("[1]", "[true]", False),
        ("0", "false", False),
        ("[1]", '["1"]', False),
        ("[1, 2]", "[2, 1]", False),
        ("0.10000000000000000001", "0.1", False),
        ("{}", "not JSON", False),
    ],
)
def test_equal_json_is_the_same_answer(gold, answer, verdict):
    assert JsonAnswer().matches(gold, answer) is verdict


def test_only_values_under_the_schema_count():
    kind = pickle.loads(pickle.dumps(JsonAnswer(schema=PERSON)))
    assert json.dumps(PERSON) in kind.instruction
    assert kind.extract('{"age": "3"}') is None
    assert kind.extract(f'{{"age": 3}} follows {json.dumps(PERSON)}').value == '{"age": 3}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_file(tmp_path, encoding):
    path = tmp_path / "my schema.json"
    path.write_text(json.dumps(PERSON), encoding)
    assert JsonAnswer(schema=str(path)) == JsonAnswer(schema=json.dumps(PERSON)) == JsonAnswer(schema=PERSON)


def test_references_inside_the_schema_work():
    kind = JsonAnswer(schema={"$defs": {"person": PERSON}, "items": {"$ref": "#/$defs/person"}})
    assert kind.extract('[{"age": 3}]')
    assert kind.extract('[{"age": "3"}]') is None


def test_references_outside_the_schema_are_not_read(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(ValueError, match="never fetched"):
        JsonAnswer(schema={"properties": {"a": {"$ref": other.as_uri()}}})


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("missing.json", "cannot read the schema file missing.json"),
        ("{oops", "not valid JSON"),
        ({"type": "text"}, r"not valid at \$.type"),
        ({"$schema": 7}, "not valid"),
        ({"$ref": "#/$defs/nothing"}, "not inside it"),
        ({"$ref": "#/required", "required": []}, "does not point to a schema"),
        ({"$ref": "#/parts/a", "parts": {"a": {"type": 7}}}, "not valid"),
        ({"$ref": "#/parts/a", "parts": {"a": {"$ref": "other.json"}}}, "never fetched"),
        ({"patternProperties": {"(": {}}}, "pattern '\\(' is not valid"),
        ({"pattern": "(?=a)((a{1000}){1000}){1000}"}, "too large"),
        pytest.param('{"items": ' * 200 + "{}" + "}" * 200, "nested too deeply", id="200 deep"),
        pytest.param('{"items": ' * 5000 + "{}" + "}" * 5000, "nested too deeply", id="5000 deep"),
    ],
)
def test_bad_schemas(schema, message):
    with pytest.raises(ValueError, match=message):
        JsonAnswer(schema=schema)


@pytest.mark.parametrize(
    ("schema", "fits", "breaks"),
    [
        ({"pattern": r"^(?=.*\d)(?!.*x)\w+$"}, "ab1", "abx1"),
        ({"pattern": r"^(?<c>\w)\k<c>$"}, "aa", "ab"),
        ({"pattern": r"^\p{Lu}\p{Ll}+$"}, "Émile", "émile"),
        ({"patternProperties": {"^(?!x)": {"type": "integer"}}}, {"a": 1, "x": "y"}, {"a": "y"}),
        ({"patternProperties": {"^n_": {}}, "additionalProperties": False}, {"n_a.b": 1}, {"n_a": 1, "b": 2}),
        ({"allOf": [{"patternProperties": {r"^\p{L}$": {}}}], "unevaluatedProperties": False}, {"é": 1}, {"1": 1}),
        ({"patternProperties": {"a": PERSON}, "items": {"$ref": "#/patternProperties/a"}}, [{"age": 1}], [{}]),
        ({"properties": {"patternProperties": PERSON, "$schema": PERSON}}, {}, {"$schema": {}}),
        ({"const": {"pattern": "(", "$schema": "x"}}, {"pattern": "(", "$schema": "x"}, {"pattern": "("}),
        ({"items": [{"type": "integer"}]}, [1, "a"], ["a"]),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"$ref": "#/components/a", "components": {"a": {"pattern": "^(?!b)"}}}, "a", "b"),
        ({"$ref": "https://json-schema.org/draft/2020-12/schema"}, {"type": "array"}, {"type": 3}),
        ({"uniqueItems": True}, [1, True, [1], {"a": 1}, {"a": True}], [{"a": 1}, {"a": 1.0}]),
    ],
)
def test_any_valid_schema_is_applied(schema, fits, breaks):
    kind = sent_schema(schema, "response_format")
    assert kind.extract(json.dumps(fits))
    assert kind.extract(json.dumps(breaks)) is None
    assert kind.schema == schema


def test_patterned_properties_agree_with_the_stock_validator():
    rng = random.Random(0)
    keys, patterns = ["", "a", "ab", "b", "a|b", "\n"], ["a", "^a$", "b$", r"\|", "^(?!a)"]
    for _ in range(40):
        inner = {pattern: {"type": rng.choice(["integer", "object"])} for pattern in rng.sample(patterns, 2)}
        schema = {"patternProperties": inner, rng.choice(["additionalProperties", "unevaluatedProperties"]): False}
        kind = JsonAnswer(schema)
        for _ in range(4):
            value = {key: rng.choice([1, {"b": 1}]) for key in rng.sample(keys, rng.randint(1, 2))}
            assert bool(kind.extract(json.dumps(value))) is Draft202012Validator(schema).is_valid(value)


def doubling(step):
    """Forty definitions, each of which applies the next twice."""
    links = {str(level): step({"$ref": f"#/$defs/{level + 1}"}) for level in range(40)}
    return {"unevaluatedProperties": False, "$ref": "#/$defs/0", "$defs": links | {"40": {}}}


SLOW_PATTERN, SLOW_TEXT = r"^(?=a)(a|aa)+\1$", "a" * 80 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW_PATTERN}, SLOW_TEXT),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW_PATTERN: {}}}, {SLOW_TEXT: 1}),
        ({"$ref": "#/x", "x": {"additionalProperties": False, "patternProperties": {"^(a+)+$": {}}}}, {SLOW_TEXT: 1}),
        (doubling(lambda link: {"allOf": [link, link]}), {"a": 1}),
        (doubling(lambda link: {"dependentSchemas": {"a": link, "b": link}}), {"a": 1, "b": 1}),
        ({"$ref": "#"}, 1),
        ({"anyOf": [{"not": {"$ref": "#"}}], "type": "object"}, {}),
    ],
)
def test_a_check_that_would_never_end_gives_no_answer(schema, value):
    assert JsonAnswer(schema).extract(json.dumps(value)) is None
