"""Read an answer as lists, tuples, sets and names around single values."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

from .notation import normalise
from .numerals import NUMBER_WORDS, THOUSANDS
from .units import split_unit

BARE, SET, UNION, RATIO = "", "{}", "∪", ":"
RELATION = re.compile(r"[=<>]|\\(?:[lgn]e|neq|equiv|in)(?![a-zA-Z])")

_MAX_DEPTH = 20
_BRACKET = r"(?P<open>\\begin|\\langle|[(\[{])|(?P<close>\\end|\\rangle|[)\]}])"
_LOOSE_COMMA = r"[,;]? *\b(?:and|or)\b|;|, "
_GROUPED = re.compile(rf"(?<![\d,.]){THOUSANDS}(?!,?\d)")
_ONE_NUMBER = re.compile(rf"[^\d,]*{THOUSANDS}(?!\d)[^,]*")
_ENCLOSED = re.compile(r"(\\\{|\\langle|[(\[{])(.*?)(\\\}|\\rangle|[)\]}])")
_MATRIX = re.compile(r"[(\[]? *\\begin\{(?:[pb]?matrix|array\}\{[lcr]+)\}(.*)\\end\{\w+\} *[)\]]?")
_TEXT = re.compile(r"\\text\{([^{}]*)\}")
_SYMBOLS = r"(?:[A-Za-z ]|\\text\{[^{}]*\}|\\(?!frac|sqrt|pi\b)[a-zA-Z]+\b(?:\{[A-Za-z]+\})?|_\{[^{}]*\}|')++"
_SEGMENT = r"\{(?: ?\|?[A-Z]{2}\|? ?|(?:d|\\partial)(?:\^\{\d\})? ?[a-zA-Z](?:\^\{\d\})?)\}"
# Also a ratio, a length, an area or a derivative: AB:CD, |PQ|, [ABC], dy/dx.
_NAME = re.compile(
    rf"{_SYMBOLS}(?:\([\w, |]+\))?|\([a-zA-Z, ]+\)|{_SYMBOLS}(?::{_SYMBOLS})+|\|(?![xy]\|){_SYMBOLS}\||\[[A-Z]{{3,}}\]"
    rf"|\\frac{_SEGMENT}{_SEGMENT}|d[a-z]/d[a-z]|[A-Z]{{2}} ?/ ?[A-Z]{{2}}"
)
_OPTION = re.compile(r"(?:\\text\{ *)?\(([A-Ea-e])\)(?: *\}| |\Z) *(?![-+^/(]\D|\\cdot)(.*)")
_WORDS = re.compile(r"[^\W\d_]+(?:[ '’-]+[^\W\d_]{2,})*")
_SYNONYMS = {"yes": "true", "no": "false"}


@dataclass(frozen=True)
class Value:
    text: str
    """Normalised LaTeX, without the name and the unit."""
    name: str = ""
    """The x of "x = 5", or the (B) of "(B) 5"."""
    unit: str = ""
    words: str = ""
    """Set when the value is a word or a phrase, in lower case."""
    brackets: str = BARE
    items: tuple["Value", ...] = ()
    whole: str = ""
    """The entire answer, normalised. Not set on items."""

    @property
    def relation(self) -> str:
        return f"{self.name} = {self.text}" if self.name else self.text


@lru_cache(maxsize=4096)
def read_value(text: str) -> Value:
    if text.isascii() and text.isdigit():
        return Value(text, whole=text)
    text = normalise(text)
    return replace(_read(text), whole=text) if max(_depths(text)) <= _MAX_DEPTH else Value(text)


def split_outside(text: str, separator: str) -> list[str]:
    """Split at each `separator` that is outside all brackets."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(f"{_BRACKET}|{separator}", text):
        depth += {"open": 1, "close": -1}.get(found.lastgroup or "", 0)
        if depth == 0 and not found.lastgroup:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


def _read(text: str) -> Value:
    text = text.strip()
    items = [item for piece in _pieces(text) for item in _both_signs(piece)]
    if len(items) > 1:
        return _solutions(_group(text, BARE, items))
    return _named(text) or _compound(text) or _single(text)


def _pieces(text: str, in_brackets: bool = False) -> list[str]:
    """A tight comma groups thousands, unless it is all that could separate a tuple's items."""
    loose = [piece for piece in split_outside(text, _LOOSE_COMMA) if piece]
    may_be_number = len(loose) > 1 or not in_brackets or ",0" in text
    return [
        item
        for piece in loose
        for item in ([piece] if may_be_number and _ONE_NUMBER.fullmatch(piece) else split_outside(piece, ","))
    ]


def _both_signs(text: str) -> list[str]:
    if r"\pm" not in text or r"\pmod" in text or r"\{" in text:
        return [text]
    return [text.replace(r"\pm", plus).replace(r"\mp", minus) for plus, minus in ("+-", "-+")]


def _group(text: str, brackets: str, items: list[str]) -> Value:
    return Value(text, brackets=brackets, items=tuple(map(_read, items)))


def _solutions(group: Value) -> Value:
    """ "a=2, b=3; a=4, b=1" is two solutions, since its names repeat."""
    names = [item.name for item in group.items]
    if len(set(names)) == len(names):
        names = [name.partition("_")[0] for name in names]
    size = len(set(names))
    starts = range(0, len(names), size)
    if not all(names) or not 1 < size < len(names) or any(len(set(names[i : i + size])) < size for i in starts):
        return group
    solutions = (group.items[start : start + size] for start in starts)
    return replace(group, items=tuple(Value(", ".join(v.relation for v in one), items=one) for one in solutions))


def _named(text: str) -> Value | None:
    if (option := _OPTION.fullmatch(text)) and option[2]:
        return replace(_read(option[2]), name=f"({option[1].lower()})")
    sides = split_outside(text, r"=|\\(?:in|approx)(?![a-zA-Z])")
    if len(sides) == 1:
        return None
    exact = split_outside(text, r"\\approx")[0]
    if not sides[0] or _NAME.fullmatch(sides[0]):
        if exact not in (text, sides[0]):
            return _read(exact)
        return replace(_read(sides[-1]), name=sides[0].replace(" ", ""))
    return _read(exact) if exact != text else None


def _compound(text: str) -> Value | None:
    for brackets, separator in ((UNION, r"\\cup\b|(?<=[)\]]) ?U(?= ?[(\[])"), (RATIO, ":")):
        if len(parts := split_outside(text, separator)) > 1:
            return _group(text, brackets, parts)
    if matrix := _MATRIX.fullmatch(text):
        rows = [row for row in split_outside(matrix[1], r"\\newline") if row]
        cells = [f"({row.replace('&', ', ')})" for row in rows]
        return replace(_read(cells[0]) if len(cells) == 1 else _group(text, "<>", cells), text=text)
    enclosed = _ENCLOSED.fullmatch(text)
    if not enclosed or not _is_balanced(enclosed[2]):
        return None
    opening, inner, closing = enclosed.groups()
    items = _pieces(inner, in_brackets=True)
    if opening == r"\{" or (opening == "{" and len(items) > 1 and not _ONE_NUMBER.fullmatch(inner)):
        return _group(text, SET, [item for piece in items for item in _both_signs(piece)])
    if len(items) > 1 and opening != "{":
        return _group(text, "<>" if opening == r"\langle" else opening + closing, items)
    return None if _OPTION.fullmatch(text) else _read(inner)


def _depths(text: str) -> list[int]:
    return list(accumulate((1 if bracket["open"] else -1 for bracket in re.finditer(_BRACKET, text)), initial=0))


def _is_balanced(text: str) -> bool:
    depths = _depths(text)
    return min(depths) == depths[-1] == 0


def _single(text: str) -> Value:
    if option := _OPTION.fullmatch(text):
        return Value(option[1], words=option[1].lower())
    wrapped = _TEXT.fullmatch(text)
    plain = wrapped[1].strip(" .") if wrapped else text
    if (number := NUMBER_WORDS.get(plain.lower().replace("-", " "))) is not None:
        return Value(str(number))
    # Unmarked letters are a product (xy, mgh) unless they could be a word.
    is_word = wrapped or plain.lower() == "no" or (len(plain) > 2 and re.search("(?i)[aeiou]|[^ -~]", plain))
    if is_word and _WORDS.fullmatch(plain) and (wrapped or not re.match(r"\w[ -]", plain)):
        words = " ".join(plain.casefold().replace("-", " ").split())
        return Value(plain, words=_SYNONYMS.get(words, words))
    if wrapped:
        return _read(plain)
    magnitude, unit = split_unit(text)
    if magnitude != text and (compound := _compound(magnitude)):
        return replace(compound, unit=unit)
    return Value(_GROUPED.sub(lambda number: number[0].replace(",", ""), magnitude), unit=unit)
