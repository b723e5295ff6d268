"""OpenAI's `response_format` field."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError


def json_schema_of(response_format: Mapping[str, Any] | None) -> Any:
    """The JSON Schema that a reply must fit; None where it is free text."""
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {**wrapper}}:
            return wrapper.get("schema") or {}
    raise InputError('response_format must have the type text, json_object, or json_schema with a "json_schema" object')
