"""A JSON value, optionally under a schema. Equal JSON is the same answer."""

import json
import re
import time
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from ..backends import options
from .kind import Answer
from .statements import last_marked, or_none

_FENCE = re.compile(r"^[ \t]{0,8}```[\w-]{0,20}[ \t\r]*$", re.MULTILINE)
_OPENING = re.compile(r'\{(?=\s*(?:["\'}]|//|\w{1,40} ?:))|\[(?=\s*(?:["{\[\]\d-]|true|false|null))')
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]()]', re.DOTALL)
_IN_SENTENCE = re.compile(r"[^\s:`*] ?\[[^\"{]*\]")
_INVALID = (ValueError, RecursionError, ArithmeticError)
_CHECK_SECONDS = 0.25
_CHECK_SECONDS_PER_CHARACTER = 20e-6


@options
class JsonAnswer:
    """A JSON value, optionally under a schema."""

    schema: dict[str, Any] | str | Path | None = None
    """Inline, or a file's path. Once constructed, it is the schema itself."""
    instruction: str = "Think step by step, then end with your answer as JSON{schema}"

    def __post_init__(self) -> None:
        if isinstance(self.schema, str | Path):
            from .json_schema import load_schema

            object.__setattr__(self, "schema", load_schema(self.schema))
        _ = self._is_valid  # A bad schema is refused now, before any chain is paid for.
        object.__setattr__(self, "instruction", with_schema(self.instruction, self.schema))

    def extract(self, text: str) -> Answer | None:
        deadline = time.thread_time() + _CHECK_SECONDS + _CHECK_SECONDS_PER_CHARACTER * len(text)
        return find_json(text, lambda _, value: self._is_valid(value, deadline))

    def matches(self, gold: str, answer: str) -> bool:
        return same_json(gold, answer)

    def __getstate__(self) -> dict[str, Any]:
        return {"schema": self.schema, "instruction": self.instruction}

    @cached_property
    def _is_valid(self) -> Callable[[Any, float], bool]:
        if not isinstance(self.schema, dict):
            return lambda *_: True
        from .json_schema import compile_schema

        return compile_schema(self.schema).is_valid


def with_schema(instruction: str, schema: object) -> str:
    """Fill in an instruction's `{schema}`."""
    clause = f" that follows this schema:\n{json.dumps(schema, ensure_ascii=False)}" if schema else "."
    return instruction.replace("{schema}", clause)


def find_json(text: str, accepts: Callable[[str, Any], bool]) -> Answer | None:
    """The reply's last JSON value that `accepts`, given its text and its value, takes."""

    def read(piece: str) -> Answer | None:
        span = piece.strip()
        try:
            is_accepted = accepts(span, json.loads(span, parse_constant=_refuse))
        except _INVALID:
            return None
        # The text is kept, on one line: writing the parsed value out would round its numbers.
        return Answer(_one_line(span), span) if is_accepted else None

    if answer := read(text):
        return answer
    for span in reversed(_containers(text)):
        if span is None:
            return None
        if answer := read(span):
            return answer
    blocks = _FENCE.split(text)[1:-1:2]
    return (blocks and read(blocks[-1])) or or_none(last_marked, text, lambda line: read(line.strip("`*.")))


def same_json(gold: str, answer: str) -> bool:
    try:
        return bool(_comparable(gold) == _comparable(answer))
    except _INVALID:
        return gold == answer


def _containers(text: str) -> list[str | None]:
    """Each outermost object or array, likeliest answer last; None where the reply breaks off."""
    asides: list[str | None] = []
    found: list[str | None] = []
    position = 0
    while opening := _OPENING.search(text, position):
        end = _closing(text, opening.start())
        if end is None:
            return [None]
        # A citation such as [1], inside a sentence, counts only if nothing else does.
        is_aside = any(_IN_SENTENCE.fullmatch(text, max(0, opening.start() - gap), end) for gap in (1, 2))
        (asides if is_aside else found).append(text[opening.start() : end])
        position = end
    return asides + found


def _closing(text: str, start: int) -> int | None:
    """Parentheses count too, so that an interval such as [0, 1) ends where it does."""
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        depth += (token[0] in "{[(") - (token[0] in "}])")
        if depth == 0:
            return token.end()
    return None


def _one_line(span: str) -> str:
    """Valid JSON has line breaks only between its tokens."""
    return " ".join(filter(None, (line.strip() for line in span.split("\n"))))


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _comparable(text: str) -> Any:
    """Numbers are exact, and tagged because Python's 1 equals True."""

    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)

    return json.loads(text, parse_int=number, parse_float=number, parse_constant=_refuse)
