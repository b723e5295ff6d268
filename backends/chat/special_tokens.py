"""Keeps a special token that a text merely spells from acting as one."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

SEAM = "\U0010fffe"  # a noncharacter; the texts on its two sides are tokenised apart


class Escaper:
    """Puts a seam inside each of `tokens`, wherever a string holds it."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self._pattern = re.compile("|".join(re.escape(token) for token in tokens if len(token) > 1) or "(?!)")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: found[0][0] + SEAM + found[0][1:], text)

    def nested(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self.nested(key): self.nested(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.nested(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
