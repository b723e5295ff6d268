"""Makes what a server says safe to keep and to show: no lone surrogates, no escape codes, no secrets."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")

_LONGEST_QUOTE = 400
_SHORTEST_SECRET = 8  # a shorter value, such as the placeholder key x, is part of many words
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_CODE = re.compile(r"(\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)")
_KEY_LIKE = re.compile(
    r"(?<![\w-])[\w-]*\*{4,}[\w-]*"  # providers quote both ends of a wrong key
    r"|\beyJ[\w-]{8,}\.[\w.-]+|(?<=Bearer )[\w.~+/=-]{16,}"  # tokens that a client fetches for itself
)
_SECRET_NAME = re.compile(r"(key|token|secret|password|auth\w*|credentials?)$", re.IGNORECASE)
_PUBLIC_FIELDS = {"model", "messages", "input", "prompt", "tools", "tool_choice", "response_format", "text", "include"}


class SurrogateJoiner:
    """Joins the halves of a character that come in two pieces of text, and puts U+FFFD for a half left alone."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-16-le")("replace")

    def feed(self, text: str, final: bool = False) -> str:
        return self._decoder.decode(text.encode("utf-16-le", "surrogatepass"), final)


def well_formed(value: T) -> T:
    """JSON data without lone surrogates, which cannot be encoded."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    is_sound = text.isascii() or not _SURROGATE.search(text)
    return value if is_sound else cast(T, json.loads(SurrogateJoiner().feed(text)))


def quote(said: object, secrets: Iterable[str] = ()) -> str:
    """One short, printable line of a server's or a library's words."""
    text = _printable(str(said))
    for secret in sorted(filter(None, map(_printable, secrets)), key=len, reverse=True):
        edge = r"\b" if len(secret) < _SHORTEST_SECRET and secret.isalnum() else ""
        spellings = "|".join(map(re.escape, (secret, json.dumps(secret)[1:-1])))
        text = re.sub(f"{edge}(?:{spellings}){edge}", "[key]", text)
    return _KEY_LIKE.sub("[key]", text[: 10 * _LONGEST_QUOTE])[:_LONGEST_QUOTE]


def secrets_in(fields: Mapping[str, Any]) -> Iterator[str]:
    """What may be secret among headers, or among a body's fields that are not the conversation."""
    for name, value in fields.items():
        if name not in _PUBLIC_FIELDS:
            yield from _secrets(value, bool(_SECRET_NAME.search(name)))


def _secrets(value: Any, is_named_so: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _secrets(item, is_named_so or bool(_SECRET_NAME.search(str(name))))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item, is_named_so)
    elif isinstance(value, str) and (is_named_so or len(value) >= _SHORTEST_SECRET):
        yield value
        yield from (word for word in re.split(r"[\s;,=]", value) if len(word) >= _SHORTEST_SECRET)  # "Bearer WORD"


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(_ESCAPE_CODE.sub("", text).split())))
