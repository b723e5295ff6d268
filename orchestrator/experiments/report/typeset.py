"""Markdown and LaTeX as HTML and MathML. What a model wrote can be formatted, but can never link, load or hide."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from math_core import LatexError, LatexToMathML

_LONGEST_FORMULA = 2000  # characters: the converter recurses, and far deeper nesting would overflow its stack
_MARK = "\ue000"  # of private use, around the number of a part that Markdown must not see
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*+\})*+\})*+\}"
_BODY = rf"(?:(?!\n\n).){{1,{_LONGEST_FORMULA}}}?"
_INLINE = r"(?:\\.|[^$\\\n]|\n(?!\n))++"
_PARTS = re.compile(
    rf"""(?P<code> ```.*?(?:```|\Z) | `[^`\n]+` | \\[\\$] )
    | (?P<drawing> \[asy\].{{1,4000}}?\[/asy\] )
    | \$\$ (?P<display>{_BODY}) \$\$
    | \\\[ (?P<display_bracketed>{_BODY}) \\\]
    | (?P<display_environment> \\begin\{{(?P<name>[a-z]+\*?)\}} {_BODY} \\end\{{(?P=name)\}} )
    | \\\( (?P<bracketed>{_BODY}) \\\)
    # Prices are no formulas: no digit touches the signs, which hug the formula unless it opens with a space or command.
    | (?<!\d) \$ (?P<dollars> (?!\s){_INLINE}(?<!\s) | (?=\ |\\[a-z]){_INLINE}(?<=\ ) ) \$ (?![\d<]|\.\d)
    | (?P<bare> \\(?:boxed|sqrt){_BRACES} | \\[dt]?frac{_BRACES}{_BRACES} )
    # Nor is 2*3*4 emphasis.
    | (?P<literal> (?<=[\w)\]%])\*++(?=[\w($]|[-.]\d) | {_MARK} )""",
    re.VERBOSE | re.DOTALL,
)
_HIDES = re.compile(r"\\(?:[a-z]*(?:phantom|color|colorbox|command|def|ref|lap|kern)|let|label|rule|hspace)(?![a-z])")
_MACROS = {"mbox": r"\text", "textnormal": r"\text", "dotsb": r"\cdots", "dotsm": r"\cdots", "dotsc": r"\ldots"}
_LATEX = LatexToMathML(macros=_MACROS, allow_unreliable_rendering=True, fancy_error=False)
_MARKDOWN = MarkdownIt("zero", {"breaks": True, "maxNesting": 100}).enable(
    ["backticks", "blockquote", "emphasis", "escape", "fence", "heading", "hr", "list", "newline", "table"]
)


def typeset(text: str) -> str:
    parts: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        kind = found.lastgroup or ""
        if kind == "code":
            return found[0].replace(_MARK, "\ufffd")
        if kind in ("drawing", "literal"):
            parts.append(_as_source(found[0]) if kind == "drawing" else found[0])
        else:
            parts.append(_mathml(found[kind], kind.startswith("display")) or _as_source(found[0]))
        return f"{_MARK}{len(parts) - 1}{_MARK}"

    html = _MARKDOWN.render(_PARTS.sub(set_aside, text))
    return re.sub(rf"{_MARK}(\d+){_MARK}", lambda mark: parts[int(mark[1])], html)


def typeset_answer(answer: str) -> str:
    """An answer has no delimiters, so it is taken for a formula if it has a command or a power."""
    formula = answer.strip("$") if re.search(r"\\[a-zA-Z$%{]|\^", answer) else ""
    return (formula and _mathml(formula, False)) or escape(answer)


def _mathml(latex: str, is_display: bool) -> str | None:
    """None where it cannot be shown in full."""
    if len(latex) > _LONGEST_FORMULA or _HIDES.search(latex):
        return None
    try:
        escaped = re.sub(r"(?<!\\)[%$]", r"\\\g<0>", latex)  # models mean the signs themselves
        return _LATEX.convert_with_local_state(escaped, displaystyle=is_display)
    except (LatexError, UnicodeError):
        return None


def _as_source(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def _numbered_as_written(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    return f'<li value="{int(tokens[at].info)}">' if tokens[at].info else "<li>"


_MARKDOWN.add_render_rule("list_item_open", _numbered_as_written)
