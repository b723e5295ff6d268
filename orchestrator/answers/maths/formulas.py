"""Tell mathematics from the prose around it."""

import re
from typing import NamedTuple

from ..languages import LATIN, OR
from .notation import FUNCTIONS
from .numerals import CURRENCY, MINUS, MYRIAD, SCALE
from .units import UNIT_WORDS

_SHORT_WORDS = (
    "a|an|as|at|be|by|do|go|he|i|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we"
    "|al|da|de|di|du|el|em|en|er|es|et|il|im|la|le|ou|se|su|um|un|zu"
)
_SHORT_WORD = rf"(?i:{_SHORT_WORDS})[,:]? +(?!because|since)(?:[\w{CURRENCY}\\]|[-—][\d$\\])"
_DELIMITED = r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\$(?![^$]*\b(?<![\\{])[a-z]{3,} [a-z]{2,} )([^$]+)\$(?!\d)"
_DIGITS = r"(?:\d+(?:(?:[.,:'’~〜]|\{,\}|分[之の]|분의 ?)\d+)*|\.\d+)"
_PARTS = "halves|thirds|fourths|fifths|sixths|eighths|tenths"
_CHANGES_VALUE = rf"{SCALE}|{MYRIAD}|(?:and a half|squared|cubed|factorial|{_PARTS})\b"
_PRECISION = r"\d+ (?:decimal|significant|sig\b|places|[ds]\.?[pf]\b)"
_PIECE = "|".join(
    [
        rf"(?:百分之)?{_DIGITS}(?:st|nd|rd|th)?"
        rf"(?: ?(?=[^\W\d])(?:(?:[ap]\.m|{UNIT_WORDS})(?![{LATIN}])|{_CHANGES_VALUE}))*(?<! per)(?<! square)",
        _DELIMITED,
        r"\\begin\{(?:[pbvB]?matrix|array)\}.{1,1000}?\\end\{\w+\}",
        r"\\(?:text[a-z]*|mathrm|mbox|begin|end)\s*\{[^{}]*\}",
        r"\\[a-zA-Z]+|\\[^a-zA-Z()\[\]]",
        rf"{MINUS}(?=\d)|(?<= )—(?=\d)|(?<=\d ):(?= \d)|(?<=[\d%] )to(?= [{CURRENCY}]?\d)(?! {_PRECISION})",
        rf"(?:{FUNCTIONS}|pi|infinity)(?![{LATIN}])",
        # One or two letters are variables, unless they are a word before a word or number.
        rf"(?<![{LATIN}'’])(?!{_SHORT_WORD}|(?i:it|no|is|so)\b)[a-zA-Z]{{1,2}}(?![{LATIN}'’])",
        r"(?<=[\w)])\*\*(?=[\w(])|(?<!\*)\*(?!\*)|(?<=[\d)])!+(?= ?[-+/*=)\\])|!=",
        rf"[-+×·÷/⁄^_=<>≤≥≠≈±√π∞∪°%|{CURRENCY}()\[\]{{}}⁰¹²³⁴-⁹⁻¼-¾⅐-⅞]",
    ]
)
# A bracket after a number and a space opens a remark: "7 (3 + 4)".
_TERM = re.compile(rf"(?:(?>{_PIECE})(?:(?!(?<=[\w%$]) \((?![^()]*\)\^)| - [a-zA-Z]{{3}}) )?)+(?<! )", re.DOTALL)
_JOIN = re.compile(rf",? and |,? ?{OR} ?|[,;] ?")
_WHOLLY_DELIMITED = re.compile(_DELIMITED, re.DOTALL)
_EMPHASIS = re.compile(r"(?:\*{1,3}|__|`|[\"“]|- (?=\D))*")
_LIST_ENDS = re.compile(r"[*_`]*(?: ?\Z|[.!。]|,? respectively| \()")
HAS_NUMBER = re.compile(r"[\d¼-¾⅐-⅞]")
_AFTER_LETTER = re.compile(rf"(?<=[{LATIN}])-?\d+(?![\d.,]* ?[-+*/=×])")
_DANGLING = " \n-+×·÷/^_=<>*([{,"
_ARITHMETIC = re.compile(r"(?:[^a-zA-Z]|\\[a-z]+|(?<= )x(?= ))*\d[^a-zA-Z=]*= *(?=[-\\$\d])")


class Formula(NamedTuple):
    text: str
    start: int
    end: int


def leading_formula(line: str) -> tuple[str | None, str]:
    """The mathematics that `line` starts with, and the rest of the line."""
    line = _EMPHASIS.sub("", line, count=1)
    if not (first := _TERM.match(line)):
        return None, line
    end = first.end()
    while (join := _JOIN.match(line, end)) and (term := _TERM.match(line, join.end())):
        end = term.end()
    is_open = _depth(first[0].rstrip(_DANGLING)) > 0  # It stops at a comma inside its brackets.
    if not is_open and not _LIST_ENDS.match(line, end):
        end = first.end()
    formula, rest = _trimmed(line[:end]), line[end:]
    if working := _ARITHMETIC.match(formula):
        formula = _trimmed(formula[working.end() :])
    is_word = formula.isalpha() and len(formula) > 1 and rest.startswith(" ")
    return formula if re.search(r"[^\W_]|[∞¼-¾]", formula) and not is_word else None, rest


def formulas(line: str) -> list[Formula]:
    """Each stretch of mathematics in `line` that holds a number."""
    found = []
    for term in _TERM.finditer(line):
        is_in_word = _AFTER_LETTER.match(line, term.start())  # COVID-19, MP3
        if HAS_NUMBER.search(term[0]) and not is_in_word:
            found.append(Formula(_trimmed(term[0]), *term.span()))
    return found


def _depth(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def _trimmed(formula: str) -> str:
    """Without its delimiters, and without what belongs to the sentence around it."""
    formula = formula.rstrip(_DANGLING)
    if (delimited := _WHOLLY_DELIMITED.match(formula)) and delimited.end() == len(formula):
        return delimited[delimited.lastindex or 0].strip().rstrip(".,")
    while _depth(formula) < 0 and formula.endswith((")", "]", "}")):
        formula = formula[:-1].rstrip("\\ ")
    if _depth(formula) > 0:
        formula = formula.lstrip("([")
    return formula
