"""Short text: a name, a word, a phrase."""

import re
import unicodedata

from pydantic import PositiveInt

from ..backends import options
from .characters import folded
from .kind import Answer
from .prose import first_sentence, unwrap
from .statements import last_marked, or_none, stated

_MAX_CHARS_PER_WORD = 12
_ARTICLE = re.compile(r"^(?:the|an?) (?=\w\w)")
# Signs, symbols and the punctuation inside numbers carry meaning: -5, C++, 3.14, 1/2.
_WORD = re.compile(r"[^\s,.;:!?\"“”‘()\-–—。，！？]+|(?<=\d)[.,:](?=\d)|(?<![^\W\d])[-.](?=\d)")
_INITIAL_DOT = re.compile(r"(?<=\b[^\W\d])\. ?(?=[^\W\d]\b)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")


@options
class TextAnswer:
    """A few words, compared without case or punctuation."""

    max_words: PositiveInt = 8  # a longer answer is none
    instruction: str = 'Think step by step, then end with "Answer: " and your answer in a few words.'

    def extract(self, text: str) -> Answer | None:
        statement = or_none(last_marked, text, _first_phrase)
        if statement:
            return self._short(statement.span)
        is_denial = any(one.denied is not None for one in stated(text))
        return None if is_denial else self._short(text)

    def matches(self, gold: str, answer: str) -> bool:
        return _words(gold) == _words(answer)

    def _short(self, text: str) -> Answer | None:
        if len(text) > self.max_words * _MAX_CHARS_PER_WORD:
            return None
        span = unwrap(text)
        is_short = len(span.split()) <= self.max_words and "\n" not in span
        if not is_short or span.endswith(":") or "\\boxed" in span or not span.strip("*_`#-"):
            return None
        return Answer(" ".join(span.split()), span)


def _first_phrase(line: str) -> Answer:
    phrase = unwrap(first_sentence(line))
    return Answer(phrase, phrase)


def _words(text: str) -> list[str]:
    """Ignores case, spacing, a leading article and the punctuation between words."""
    plain = unicodedata.normalize("NFKC", folded(text)).casefold().replace("’", "'")
    plain = _THOUSANDS.sub("", _ARTICLE.sub("", plain.strip()))
    return _WORD.findall(_INITIAL_DOT.sub("", plain)) or [plain]
