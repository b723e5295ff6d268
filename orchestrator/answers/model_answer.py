"""JSON that a pydantic class accepts."""

import re
from functools import cached_property
from typing import Any

from pydantic import ImportString, PydanticUserError, TypeAdapter

from ..backends import one_line, options
from .json_answer import find_json, same_json, with_schema
from .kind import Answer
from .strict_schema import strict_schema


@options
class ModelAnswer:
    """JSON that a pydantic class validates."""

    model: ImportString[type[Any]]
    """The class, or its dotted name."""
    instruction: str = "Give your answer as JSON{schema}"
    schema: dict[str, Any] | None = None
    """Always set from the class, so that a run's identity follows the class's fields."""

    def __post_init__(self) -> None:
        try:
            schema = self._adapter.json_schema()
        except PydanticUserError as error:
            raise ValueError(f"{self.model.__name__} has no JSON Schema: {one_line(error)}") from None
        if reference := schema.pop("$ref", None):  # A recursive class. OpenAI wants an object at the root.
            schema |= schema["$defs"][reference.rpartition("/")[2]]
        object.__setattr__(self, "schema", schema)
        object.__setattr__(self, "instruction", with_schema(self.instruction, schema))

    @cached_property
    def response_format(self) -> dict[str, Any]:
        """OpenAI's `json_schema` format, strict wherever strict mode can express the class."""
        strict = strict_schema(self.schema or {})
        name = re.sub(r"[^A-Za-z0-9_-]", "_", self.model.__name__)[:64]
        wrapper = {"name": name, "schema": strict or self.schema, "strict": bool(strict)}
        return {"type": "json_schema", "json_schema": wrapper}

    def parse(self, answer: str) -> Any:
        """An instance of the class. Raises pydantic's `ValidationError` for JSON that the class refuses."""
        return self._adapter.validate_json(answer)

    def extract(self, text: str) -> Answer | None:
        return find_json(text, lambda span, _: self.parse(span) is not None)

    def matches(self, gold: str, answer: str) -> bool:
        return same_json(gold, answer)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.instruction)
