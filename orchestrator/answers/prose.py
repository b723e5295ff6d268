"""Sentences, their decoration and their negation."""

import re

from .languages import NEGATION

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\bRs)[.।]\s|。")
_WRAPPED = re.compile(
    r"\\(?:text|textbf|textit|mathrm|mathbf)\s*\{([^{}]*)\}|\$([^$]+)\$|\\\((.+)\\\)"
    r"|\*{1,3}([^*]+)\*{0,3}|([^*]+)\*{2,3}|__(.+)__|`([^`]+)`|\"([^\"]+)\"|“(.+)”|'([^']+)'"
)
_FRAMES = (("\\[", "\\]"), ("\\(", "\\)"), ("{", "}"))
_NEGATED = re.compile(rf"{NEGATION}(?: be| equal(?: to)?| just| an?| very)?(?:[ *\"'$]|\\\()*\Z")


def sentences(line: str) -> list[str]:
    return _SENTENCE_END.split(line)


def first_sentence(line: str) -> str:
    return _SENTENCE_END.split(line, maxsplit=1)[0]


def is_negated(text: str, position: int) -> bool:
    """Whether a word such as "not" comes right before `position`."""
    return bool(_NEGATED.search(text, max(0, position - 20), position))


def unwrap(text: str) -> str:
    """The part of `text` inside its emphasis, quotes or LaTeX wrappers, without a full stop."""
    while True:
        text = text.strip().rstrip(".。").rstrip()
        if not (wrapped := _WRAPPED.fullmatch(text)):
            return text
        text = wrapped[wrapped.lastindex or 0]


def unframed(line: str) -> str:
    """Without the closers of LaTeX that was opened before the line, as by `\\[ \\text{Answer: `."""
    if line.count("$") % 2 or line.count("$$") % 2:
        line = re.sub(r"\${1,2}\.?\Z", "", line).rstrip()
    for opener, closer in _FRAMES:
        if line.count(closer) > line.count(opener) and line.rstrip(". ").endswith(closer):
            line = line.rstrip(". ").removesuffix(closer).rstrip()
    return line
