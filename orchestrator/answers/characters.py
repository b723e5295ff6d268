"""Read every script's digits, dashes and spaces as ASCII's, by Unicode's own data."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from .kind import Answer

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_BY_HAND = {"−": "-", "٫": ".", "٬": ",", "٪": "%", "।": ".", "【": "[", "】": "]"}
# These end a clause. As ASCII, they would seem to join the numbers on either side.
_PUNCTUATION = "，；—―"


def folded(text: str) -> str:
    """A text of the same length, so positions in one hold in the other."""
    return text if text.isascii() else _BEYOND_ASCII.sub(lambda found: _folded(found[0]), text)


def read_folded(text: str, read: Callable[[str], Answer | None]) -> Answer | None:
    """What `read` finds in the folded text, with its span as the reply wrote it."""
    plain = folded(text)
    answer = read(plain)
    if not answer or answer.span in text:
        return answer
    start = plain.rindex(answer.span)
    return Answer(answer.value, text[start : start + len(answer.span)])


@lru_cache(maxsize=8192)
def _folded(character: str) -> str:
    if character in _PUNCTUATION:
        return character
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.decomposition(character).startswith(("<wide>", "<font>", "<small>")):
        character = unicodedata.normalize("NFKC", character)[0]
    return {"Pd": "-", "Zs": " "}.get(unicodedata.category(character)) or _BY_HAND.get(character, character)
