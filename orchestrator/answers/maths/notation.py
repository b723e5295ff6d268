"""Rewrite the many ways of typing mathematics as one dialect of LaTeX."""

import re
import unicodedata
from collections.abc import Callable

from ..characters import folded
from ..languages import OR
from .numerals import CURRENCY, MINUS, without_myriads

FUNCTIONS = "arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|exp|ln|log|sqrt"

_SYMBOLS = str.maketrans(
    {
        "—": "-",
        **dict.fromkeys("×·⋅∗*", r"\cdot "),
        **dict.fromkeys("÷⁄∕", "/"),
        **dict.fromkeys("°º", r"^\circ "),
        **dict.fromkeys("\t\r\n", " "),
        **{"π": r"\pi ", "√": r"\sqrt ", "∛": r"\sqrt[3] ", "∞": r"\infty ", "±": r"\pm "},
        **{"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "≈": r"\approx ", "∈": r"\in "},
        **{"∪": r"\cup ", "∅": r"\{\}", "θ": r"\theta ", "α": r"\alpha ", "β": r"\beta "},
        **{"λ": r"\lambda ", "ω": r"\omega ", "\u200b": "", "\ufeff": ""},
    }
)
_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_PARENTHESES = r"\(((?:[^()]|\([^()]*\))*)\)"
_ARGUMENT = rf"\s*({_GROUP}|\\[a-zA-Z]+|\w)"
_SCRIPTS = re.compile("[⁰¹²³⁴-⁹⁺⁻ⁿ]+|[₀-₉]+|[¼-¾⅐-⅞]")
_MONEY_SCALES = {"K": "thousand", "M": "million", "B": "billion"}
_PER_HUNDRED = re.compile(r"百分之([\d.]+)")
_PARTS_OF = re.compile(r"(\d+)(?:分之|分の|분의 ?)(\d+)")
_MARKDOWN = re.compile(r"\A(\*{1,3}|`)(.+)\1\.?\Z")


def _script(found: re.Match[str]) -> str:
    """NFKC alone would read 2³ as 23 and 1½ as 11/2."""
    form = unicodedata.decomposition(found[0][0]).split()[0]
    return {"<super>": "^{%s}", "<sub>": "_{%s}", "<fraction>": " %s"}[form] % found[0]


def _braced(argument: str) -> str:
    return argument if argument.startswith("{") else f"{{{argument}}}"


def _fraction(found: re.Match[str]) -> str:
    return rf"\{found[1]}{_braced(found[2])}{_braced(found[3])}"


def _repeating(found: re.Match[str]) -> str:
    whole, fixed, period = found.groups()
    return rf"({whole or 0}.{fixed}0+\frac{{{period}}}{{{'9' * len(period)}{'0' * len(fixed)}}})"


def _mixed(found: re.Match[str]) -> str:
    whole, numerator, denominator = filter(None, found.groups())
    is_proper = int(numerator) < int(denominator)
    return rf"({whole}+\frac{{{numerator}}}{{{denominator}}})" if is_proper else found[0]


_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # Decoration. A doubled backslash is a row break, so it must not start a command.
    (r"\\\\", r"\\newline "),
    (r"(?<=\d) ?[~〜] ?(?=\d+(?!\d))(?!\d{3}\b)", "-"),
    (r"~", " "),
    (r"(?<=\d)(?<!\b0)(?:\{,\}|,\\!|\\,) *(?=\d{3}(?!\d))", ""),
    (r"(?<=\d)\{,\}(?=\d)", "."),
    (rf"[{CURRENCY}]([\d.]+)([kKMB])\b", lambda found: f"{found[1]} {_MONEY_SCALES[found[2].upper()]}"),
    (rf"\\?[{CURRENCY}]|\\(?=\d)|\\[()\[\]!]|\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\.?", ""),
    (r"\\(?:displaystyle|textstyle|boxed|fbox|rm|bf|boldsymbol|mathbf)(?![a-zA-Z])", ""),
    (r"\\[,;: ]|\\q?quad\b", " "),
    (r"\\(?:text[a-z]{0,6}|mathrm|mathit|mbox|operatorname) *\{", r"\\text{"),
    (rf"\\text\{{ *([ei]|{FUNCTIONS}) *\}}", r" \1 "),
    (r"\\text\{ *(,? *(?:and|or)|,) *\}", r" \1 "),
    (r"\\text\{(\d+)\}", r"\1"),
    # Synonyms.
    (rf"(?<![a-z]){MINUS}(?=\d)", "-"),
    (rf"(?<=\d) ?{OR} ?(?=[-\d]|\w ?=)", " or "),
    (r"(?<=\d) and a half\b", " 1/2"),
    (r"(?<=[\d%]) to (?=\d)", "-"),
    (r"\\mathbb\{R\}(?![\^_])", r"(-\\infty, \\infty)"),
    (r"\\[dtc](frac|binom)", r"\\\1"),
    (r"\\(?:times|ast)(?![a-zA-Z])", r"\\cdot "),
    (r"(?<=\d) ?x ?(?=10\^)", r"\\cdot "),
    (r"\\div(?![a-zA-Z])", "/"),
    (r"\\([lg])eq(?:slant)?(?![a-zA-Z])", r"\\\1e "),
    (r"\\([lg])t(?![a-zA-Z])", lambda found: "<" if found[1] == "l" else ">"),
    (r"\\neq(?![a-zA-Z])|(?<=[ xyz])!=", r"\\ne "),
    (r"<=", r"\\le "),
    (r">=", r"\\ge "),
    (r"\\[lr]?vert(?![a-zA-Z])", "|"),
    (r"\\(?:emptyset|varnothing)", r"\\{\\}"),
    (r"\\?%", r"\\%"),
    (r"\^ *(?:\\circ|\{ *\\circ *\})|\\degree\b", r"^\\circ "),
    (r"(?<![\\a-zA-Z])(?:infinity|inf|oo)\b", r"\\infty "),
    (rf"(?<![\\a-zA-Z])(?:np\.|math\.)?({FUNCTIONS}|pi)(?![a-zA-Z])", r"\\\1"),
    # Arguments get their braces.
    (rf"(\\sqrt(?:\[\w+\])?|\^) *{_PARENTHESES}", r"\1{\2}"),
    (r"(\\sqrt(?:\[\w+\])?|\^) *(-?\d+(?:\.\d+)?|(?!\\circ|\\frac|\\sqrt)\\[a-zA-Z]+|[a-zA-Z])", r"\1{\2}"),
    (r"_ *(\d+|[a-zA-Z])", r"_{\1}"),
    (rf"\\(frac|binom){_ARGUMENT}{_ARGUMENT}", _fraction),
    # Numbers.
    (r"(?<![\d.])(\d*)\.(\d*) *\\(?:overline|bar)\{(\d+)\}", _repeating),
    (r"(?<![\w.}/])(\d+)(?: *\\frac\{(\d+)\}\{(\d+)\}| +(\d+)/(\d+)(?![\d.]))", _mixed),
    (r"\A *[-+]?[1-9]\d{0,2}(?: \d{3})+(?![\d/])", lambda found: found[0].replace(" ", "")),
    (r"  +", " "),
]
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _REWRITES]


def normalise(text: str) -> str:
    text = _MARKDOWN.sub(r"\2", folded(text).strip()).replace("**", "^")
    if not text.isascii():
        text = _PARTS_OF.sub(r"\2/\1", without_myriads(_PER_HUNDRED.sub(r"\1%", text)))
    text = _SCRIPTS.sub(_script, text).translate(_SYMBOLS)
    text = unicodedata.normalize("NFKC", text).translate(_SYMBOLS)
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return text.strip().rstrip(".。,; ")
