import pickle
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, RootModel, create_model, field_validator

from orchestrator.answers import AnswerKind, ModelAnswer, read_answer
from orchestrator.config.identity import digest, identity, recorded_config


class Colour(Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Person(BaseModel):
    age: int = Field(ge=0)
    born: date | None = None
    colour: Colour = Field(Colour.RED, description="of the hair")
    pet: Cat | Dog = Field(Cat(kind="cat"), discriminator="kind")
    children: list["Person"] = []

    @field_validator("age")
    @classmethod
    def is_even(cls, age):
        if age % 2:
            raise ValueError("odd")
        return age


def test_only_what_the_class_accepts_is_an_answer():
    kind = pickle.loads(pickle.dumps(ModelAnswer(Person)))
    assert isinstance(kind, AnswerKind)
    answer = read_answer(kind, '<think>{"age": 2}</think>So:\n```json\n{"age": 4,\n "born": "2020-01-02"}\n```')
    assert kind.parse(answer.value) == Person(age=4, born=date(2020, 1, 2))
    assert kind.matches(answer.value, '{"born":"2020-01-02","age":4.0}')
    assert not kind.matches(answer.value, '{"age": 4}')
    assert [kind.extract(text) for text in ('{"age": 3}', '{"age": -2}', "{}", "4", '{"age": 4')] == [None] * 5


def test_the_response_format_is_strict():
    wrapper = ModelAnswer(Person).response_format["json_schema"]
    schema = wrapper["schema"]
    assert (wrapper["name"], wrapper["strict"], schema["type"]) == ("Person", True, "object")
    for node in (schema, schema["$defs"]["Person"], schema["$defs"]["Cat"]):
        assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
    assert schema["properties"]["colour"] == {"description": "of the hair", "anyOf": [{"$ref": "#/$defs/Colour"}]}
    assert len(schema["properties"]["pet"]["anyOf"]) == 2
    Draft202012Validator(schema).validate(Person(age=2, children=[Person(age=0)]).model_dump(mode="json"))


@pytest.mark.parametrize("field", [dict[str, int], dict, Any, list, set[int], tuple[int, str], bytes])
def test_what_strict_mode_cannot_express_is_sent_as_it_is(field):
    model = create_model("Größe[1]", value=(field, ...))
    wrapper = ModelAnswer(model).response_format["json_schema"]
    assert wrapper == {"name": "Gr__e_1_", "schema": model.model_json_schema(), "strict": False}


def test_a_root_model_and_a_dotted_name():
    kind = ModelAnswer(RootModel[list[Decimal]])
    assert kind.parse(kind.extract("They are [1, 2.5].").value).root == [1, Decimal("2.5")]
    assert ModelAnswer("datetime.date").model is date


def test_a_class_without_a_schema_is_refused():
    with pytest.raises(ValueError, match="Exception has no JSON Schema"):
        ModelAnswer(Exception)


def test_a_runs_identity_follows_the_schema():
    def key(field):
        kind = ModelAnswer(create_model("Reply", value=(field, ...)), instruction="")
        return digest(identity(recorded_config(kind, None)))

    assert key(int) == key(int) != key(str)
