"""Apply a schema by a deadline. References and patterns can make a small schema take for ever."""

import re
import sys
import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from jsonschema import ValidationError
from jsonschema.validators import extend
from jsonschema_specifications import REGISTRY as METASCHEMAS
from referencing.exceptions import Unresolvable

from .schema_patterns import compile_pattern

_COMPILE_SECONDS = 2.0


class _Check(NamedTuple):
    value: Any
    deadline: float


_CHECK = ContextVar[_Check]("check")


class BoundedValidator:
    """Takes over `nodes`, which are a schema and then all the schemas within it."""

    def __init__(self, nodes: list[dict[str, Any]], dialect: Any) -> None:
        self._compiled = cache(compile_pattern)
        deadline = time.thread_time() + _COMPILE_SECONDS
        for node in nodes:
            node.pop("$schema", None)  # It would bring back the stock validator.
            by_pattern = node.get("patternProperties", {})
            for pattern in filter(None, (node.get("pattern"), *by_pattern)):
                self._compiled(pattern)
                if time.thread_time() > deadline:
                    raise ValueError("the schema's patterns take too long to compile")
            if by_pattern:
                node["patternProperties"] = _PatternProperties(by_pattern, self._search)
        keywords = dialect.VALIDATORS | {"pattern": self._pattern, "uniqueItems": _unique_items}
        # `unevaluatedProperties` follows references without applying a keyword, but asks this of each schema.
        types = dialect.TYPE_CHECKER.redefine("boolean", _timed(lambda _, value: isinstance(value, bool)))
        bounded = extend(dialect, {name: _timed(keyword) for name, keyword in keywords.items()}, type_checker=types)
        # Without a registry of its own, a validator downloads unknown references.
        self._validator = bounded(nodes[0], registry=METASCHEMAS)

    def is_valid(self, value: Any, deadline: float) -> bool:
        """False too if it cannot be told by `deadline`, a reading of `time.thread_time`."""
        token = _CHECK.set(_Check(value, deadline))
        try:
            return bool(self._validator.is_valid(value))
        except (TimeoutError, MemoryError, RecursionError, Unresolvable):
            return False
        finally:
            _CHECK.reset(token)

    def _search(self, pattern: str, text: str) -> bool:
        return self._compiled(pattern)(text, _seconds_left())

    def _pattern(self, _: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not self._search(pattern, value):
            yield ValidationError("no match")


class _PatternProperties(dict[str, Any]):
    """jsonschema gives these patterns to `re`, which has no time limit. So it is shown the keys that each matches."""

    def __init__(self, schemas: dict[str, Any], search: Callable[[str, str], bool]) -> None:
        super().__init__(schemas)
        self._search = search
        self._latest: tuple[_Check | None, list[tuple[str, Any]]] = (None, [])

    def __iter__(self) -> Iterator[str]:
        return (literal for literal, _ in self.items())

    def items(self) -> Any:
        check, literals = self._latest
        if check is not _CHECK.get():
            keys = set(_keys(_CHECK.get().value))
            literals = [(self._literal(pattern, keys), schema) for pattern, schema in super().items()]
            self._latest = (_CHECK.get(), literals)
        return literals

    def _literal(self, pattern: str, keys: set[str]) -> str:
        matching = [re.escape(key) for key in keys if self._search(pattern, key)]
        return rf"\A(?:{'|'.join(['(?!)', *matching])})\Z"


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for child in children(value):
        yield from _keys(child)


def children(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _unique_items(_: Any, is_required: bool, value: Any, __: Any) -> Iterator[ValidationError]:
    """The stock keyword compares every pair of objects."""
    if is_required and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("an item repeats")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(child)) for key, child in value.items())
    return ("list", *map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        _seconds_left()
        if _is_stack_half_used():
            raise RecursionError
        return function(*arguments)

    return call


def _seconds_left() -> float:
    seconds = _CHECK.get().deadline - time.thread_time()
    if seconds <= 0:
        raise TimeoutError
    return seconds


def _is_stack_half_used() -> bool:
    """References may form a loop, and at Python's own limit the resolver's Rust code panics."""
    try:
        return bool(sys._getframe(sys.getrecursionlimit() // 2))
    except ValueError:
        return False
