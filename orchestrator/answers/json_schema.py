"""Load and check a JSON Schema, offline."""

import json
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from jsonschema_specifications import REGISTRY as METASCHEMAS
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from .schema_validator import BoundedValidator, children

_MAX_DEPTH = 64  # Checking a schema takes about ten frames of the stack a level.
_TOO_DEEP = f"the schema is nested too deeply: more than {_MAX_DEPTH} levels"
_USUAL_DIALECTS = (Draft202012Validator, Draft7Validator, Draft4Validator)


def load_schema(source: str | Path) -> dict[str, Any]:
    """Read a schema from JSON text, or from the JSON file that `source` names."""
    is_inline = str(source).lstrip().startswith("{")
    name = "the schema" if is_inline else f"the schema file {source}"
    try:
        schema = json.loads(str(source) if is_inline else Path(source).expanduser().read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not isinstance(schema, dict):
        raise ValueError(f"{name} must hold a JSON object")
    return schema


def compile_schema(schema: dict[str, Any]) -> BoundedValidator:
    """Raises `ValueError` unless the schema itself is valid."""
    _objects(schema)  # Its depth is checked before anything recurses.
    own = json.loads(json.dumps(schema))
    dialect = _dialect(own)
    return BoundedValidator(_schemas_in(own, dialect), dialect)


def _objects(value: Any) -> set[int]:
    """The ids of the objects in a JSON value, which must not be too deep."""
    found: set[int] = set()
    level = [value]
    for _ in range(_MAX_DEPTH):
        found |= {id(node) for node in level if isinstance(node, dict)}
        level = [child for node in level for child in children(node)]
    if level:
        raise ValueError(_TOO_DEEP)
    return found


def _dialect(schema: dict[str, Any]) -> Any:
    """The draft that the schema names, or else the newest in which it is valid."""
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("the schema is not valid: $schema must be text")
    faults = []
    for default in _USUAL_DIALECTS:
        try:
            return _checked(schema, validator_for(schema, default=default))
        except ValueError as fault:
            faults.append(fault)
    raise faults[0]


def _checked(schema: Any, dialect: Any) -> Any:
    try:
        dialect.check_schema(schema, format_checker=None)  # It would hold patterns to Python's syntax.
    except SchemaError as error:
        raise ValueError(f"the schema is not valid at {error.json_path}: {error.message}") from None
    return dialect


def _schemas_in(schema: dict[str, Any], dialect: Any) -> list[dict[str, Any]]:
    """The schema, then each one within it, including those that only a reference leads to."""
    specification = specification_with(dialect.ID_OF(dialect.META_SCHEMA))
    root = specification.create_resource(schema)
    unseen, found = _objects(schema), []
    pending: list[tuple[Any, Any]] = [(schema, METASCHEMAS.resolver_with_root(root))]
    targets: list[tuple[Any, Any]] = []
    while pending or targets:
        is_target = not pending
        node, resolver = (pending or targets).pop()
        if id(node) not in unseen:
            continue
        if is_target:  # It lies under a keyword that the dialect does not know, as in OpenAPI's `components`.
            _checked(node, dialect)
        unseen.remove(id(node))
        found.append(node)
        targets += [_target(node[key], resolver) for key in ("$ref", "$dynamicRef") if key in node]
        inside = (child for child in specification.subresources_of(node) if isinstance(child, dict))
        pending += [(child, resolver.in_subresource(specification.create_resource(child))) for child in inside]
    return found


def _target(reference: Any, resolver: Any) -> tuple[Any, Any]:
    try:
        target = resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError, ValueError):
        raise ValueError(f"the schema's $ref {reference!r} is not inside it, and is never fetched") from None
    if not isinstance(target.contents, dict | bool):
        raise ValueError(f"the schema's $ref {reference!r} does not point to a schema")
    return target.contents, target.resolver
