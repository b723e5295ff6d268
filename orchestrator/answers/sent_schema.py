"""A JSON Schema that came with a question, and so may name no file."""

from pydantic import ValidationError

from ..backends import InputError
from .json_answer import JsonAnswer


def sent_schema(schema: object, what: str, instruction: str = "") -> JsonAnswer:
    """The kind of answer that `schema` describes. A fault in it is an `InputError` that names `what`."""
    if not isinstance(schema, dict | bool):
        raise InputError(f"{what} must be a JSON Schema object")
    try:
        return JsonAnswer(schema if isinstance(schema, dict) else {"allOf": [schema]}, instruction)
    except ValidationError as error:
        raise InputError(f"{what}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from error
