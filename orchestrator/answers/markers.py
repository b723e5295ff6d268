"""The phrases that introduce an answer: "the answer is", "Antwort:", `####`."""

import re
from collections.abc import Iterator

from .languages import ADJECTIVE_AFTER, ANSWER_NOUNS, CLOSING_COPULA, COPULA, THEREFORE, scanner

_NOUN = scanner(["answer", "####", "\na:", *ANSWER_NOUNS])
# The question, restated between "the answer to" and "is". An "is" of its own does not end it.
_RESTATED = r"(?:[\"“][^\n\"“”]{1,300}[\"”]|[^\n.:\"“]){1,60}?(?<!what)(?<!much)(?<!which)"
_EMPHASIS = r'(?:[*_}]{1,3}|"(?=:))? ?'
_PUNCTUATED = r"[:：=]|[-–—] |(?=\r?\n)"
_AFTER_ENGLISH = re.compile(
    rf"s?(?: (?:to|for) {_RESTATED}(?= is\b)| choices?| options?)?{_EMPHASIS}"
    r"(?:(?:is|are|would be|should be|will be|must be)\b"
    r"(?:,? (?:indeed|therefore|thus|simply|just|actually|exactly|still|clearly|definitely|equal to)\b)?,?[*_]{0,2} ?:?"
    rf"|(?=(?:isn['’]t|cannot be|can['’]t be|(?:should|must|would) not be)\b)|{_PUNCTUATED})",
    re.IGNORECASE,
)
_AFTER_OTHERS = re.compile(
    rf"(?: ?{ADJECTIVE_AFTER})?{_EMPHASIS}"
    rf"(?:{COPULA}(?: {THEREFORE})? ?[:：]?|{_PUNCTUATED}|\]|(?<= )(?=\S{{1,30}} (?:{CLOSING_COPULA})))"
)
_AFTER = {"answer": _AFTER_ENGLISH, "####": re.compile("(?!#)"), "\na:": re.compile("")}


def markers(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Where each begins and ends."""
    for noun in _NOUN.finditer(text, start):
        if rest := _AFTER.get(noun[0].lower(), _AFTER_OTHERS).match(text, noun.end()):
            yield noun.start(), rest.end()
