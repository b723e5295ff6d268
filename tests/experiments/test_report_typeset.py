"""Markdown and maths are typeset, and nothing that a model wrote is lost, changed or run."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.experiments.report.typeset import typeset, typeset_answer

PIECES = [
    *"$\\{}[]()<>&\"'*_`|#!%\n a1",
    "$$",
    "\\(",
    "\\)",
    "\\text{",
    "\\boxed{",
    "<img src=x>",
    "\ue0000\ue000",
    "\ud800",
]


def shown(html):
    return unescape(re.sub("<[^>]*>", "", html)).strip()


@pytest.mark.parametrize(
    "text, inline, display",
    [
        (r"So $x^2$, \(a_1 * b_1\) and $ y + 1 $.", 3, 0),
        ("Thus\n\\[\nx\n- y\n\\]\nand $$\\frac{1}{2}$$", 0, 2),
        ("\\begin{align*}\na &= b \\\\\nc &= d\n\\end{align*}", 0, 1),
        (r"It is \boxed{\frac{\sqrt{2}}{2}}, or $\$5$, or $a \mbox{ if } b$", 3, 0),
        (r"Bare \frac{1}{2}, \boxed{$8} and $\pi + 1 $", 3, 0),
        ("`$x$` and\n```\n$y$\n```", 0, 0),
    ],
)
def test_formulas_are_found(text, inline, display):
    html = typeset(text)
    assert (html.count("<math>"), html.count('<math display="block">')) == (inline, display)


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 and $10, so $5+$10=$15.",
        "From 20$, he got 30$",
        "He pays $2*3=$<<2*3=6>>6",
        "2*3*4 = 24 and (a)*b*(c), 2**3**4, a_b_c",
        "<script>alert(1)</script> &amp; <think>",
        "[a](http://example.com) ![b](x.png) <http://example.com>",
        "[note]: kept",
        r"$\phantom{secret}$ $\textcolor{white}{secret}$ $\unknown{x}$",
        "$" + "{" * 30_000 + "$",
        "\ue0007\ue000",
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_other_text_reads_as_it_was_written(text):
    assert shown(typeset(text)) == text


def test_markdown_and_answers():
    assert typeset("## Step\n3. **a**\n7. b") == (
        '<h2>Step</h2>\n<ol start="3">\n<li value="3"><strong>a</strong></li>\n<li value="7">b</li>\n</ol>\n'
    )
    assert shown(typeset("$50% + 1$")) == "50%+1"
    assert "<mfrac>" in typeset_answer(r"\frac12")
    assert typeset_answer("New <York>") == "New &lt;York&gt;"


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_text_makes_a_link_a_picture_or_an_attribute(text):
    for tag, attributes in re.findall(r"<(\w+)([^>]*)>", typeset(text) + typeset_answer(text)):
        assert re.fullmatch(r"m[a-z]+|p|br|em|strong|code|pre|h\w|[ou]l|li|blockquote|t(able|head|body|[rhd])", tag)
        assert re.fullmatch(r'( (?!on|href|src|id)[a-z]+="[^"]*")*/?| /', attributes)
