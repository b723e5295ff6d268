"""Rewrite a schema for OpenAI's strict mode, the only one in which OpenAI enforces it."""

from typing import Any

_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs"}
    | {"properties", "required", "additionalProperties", "items", "minItems", "maxItems", "pattern", "format"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_NOTES = ("default", "examples", "deprecated", "discriminator")
_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LOOK_AROUND = ("(?=", "(?!", "(?<=", "(?<!")


class _InexpressibleError(Exception):
    pass


def strict_schema(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The schema with every property required and no other allowed; None if strict mode cannot express it."""
    try:
        return _strict(schema) if schema.get("type") == "object" else None
    except _InexpressibleError:
        return None


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    node = {key: value for key, value in schema.items() if key not in _NOTES}
    if "discriminator" in schema and "oneOf" in node:  # The tag lets only one branch fit.
        node["anyOf"] = node.pop("oneOf")
    if not _is_expressible(node):
        raise _InexpressibleError
    if "$ref" in node and len(node) > 1:  # A reference may have no keyword beside it.
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    for key in node.keys() & {"properties", "$defs"}:
        node[key] = {name: _strict(child) for name, child in node[key].items()}
    if "anyOf" in node:
        node["anyOf"] = [_strict(child) for child in node["anyOf"]]
    if node.get("type") == "array":
        node["items"] = _strict(node.get("items", {}))
    if node.get("type") == "object":
        node |= {"required": list(node["properties"]), "additionalProperties": False}
    return node


def _is_expressible(node: dict[str, Any]) -> bool:
    is_typed = bool(node.keys() & {"type", "anyOf", "$ref"})
    is_mapping = node.get("type") == "object" and bool(node.get("additionalProperties", "properties" not in node))
    looks_around = any(opener in node.get("pattern", "") for opener in _LOOK_AROUND)
    is_known = node.keys() <= _KEYWORDS and node.get("format") in _FORMATS
    return is_typed and is_known and not is_mapping and not looks_around
