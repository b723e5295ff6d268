"""A schema's regular expressions, compiled and matched in bounded time."""

import math
import re
from collections.abc import Callable

from pydantic_core import SchemaError, SchemaValidator, core_schema

Search = Callable[[str, float], bool]
"""Whether a text holds a match. Raises `TimeoutError` after that many seconds."""

_MOST_UNROLLED = 200_000
_LEAST_REPEATS = re.compile(r"\{(\d+)")
_VERBOSE = re.compile(r"\(\?[\w-]*x[\w-]*[:)]")  # It would let a count be written with spaces.


def compile_pattern(pattern: str) -> Search:
    """In linear time where the pattern allows. Look-around and back-references need a backtracking engine."""
    try:
        linear = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except (SchemaError, UnicodeError):
        return _backtracking(pattern)
    return lambda text, _: linear.isinstance_python(text)


def _backtracking(pattern: str) -> Search:
    import regex

    # `regex` unrolls repeats as it compiles, with no limit.
    repeats = math.prod(max(1.0, float(count)) for count in _LEAST_REPEATS.findall(pattern))
    if max(repeats, len(pattern)) > _MOST_UNROLLED or _VERBOSE.search(pattern):
        raise ValueError(f"the schema's pattern {pattern!r:.60} is too large")
    try:
        compiled = regex.compile(pattern.replace(r"\k<", r"\g<").replace("[^]", r"[\s\S]"), cache_pattern=False)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"the schema's pattern {pattern!r:.60} is not valid: {error}") from None
    return lambda text, seconds: compiled.search(text, timeout=seconds) is not None
