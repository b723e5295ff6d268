import random
from fractions import Fraction

import pytest

from orchestrator.answers import MathAnswer, answers_match


def pairs(table):
    return [tuple(side.strip() for side in row.split(" ¦ ")) for row in table.strip().splitlines()]


SAME_AT_ONCE = pairs(r"""
    47 ¦ \$47.00
    12000 ¦ 12\,000
    12000 ¦ 12,\!000
    12000 ¦ 12 000
    12000 ¦ 1.2e4
    12000 ¦ 1.2 \times 10^4
    12000 ¦ 1.2 x 10^4
    12000 ¦ 12 thousand
    1234.5 ¦ 1,234.5
    2500000 ¦ 2.5\text{ million dollars}
    007 ¦ 7.0
    -8 ¦ −8
    12 ¦ １２
    7 ¦ seven
    0.5 ¦ 1/2 or 50%
    \mathbb{R} ¦ (-\infty, +\infty)
    3 ¦ 3^{\text{rd}}
    35\% ¦ 35
    35% ¦ 0.35
    35\% ¦ 35 percent
    \tfrac58 ¦ .625
    \frac{270}7 ¦ 270/7
    \frac{1,000}{3} ¦ 1000/3
    -\frac{1}{3} ¦ \frac{-2}{6}
    2\frac{1}{4} ¦ 2.25
    2¼ ¦ 2 1/4
    -1\frac{1}{2} ¦ -1.5
    0.1\overline{6} ¦ 1/6
    8 ¦ 2³
    1024 ¦ 2**10
    20 ¦ 4(5)
    120 ¦ 5!
    2^{1009} ¦ 2 \cdot 2^{1008}
    7 ¦ 3 + 4 = 7
    \frac13 ¦ \frac{1}{3} \approx 0.33
    9 ¦ n = 9
    2x ¦ f(x) = 2 x
    45^{\circ} ¦ 45 degrees
    45° ¦ 45
    6 ¦ 6 \text{ red apples}
    6 ¦ 6 m
    6\text{ m} ¦ 6 metres
    6 \mbox{ cm}^2 ¦ 6 square centimeters
    6 \mathrm{~km} / \mathrm{h} ¦ 6 kilometers per hour
    6 ¦ 6 \text{ m/s}^2
    6 ¦ 6个
    3\pi ¦ 3\pi \text{ cm}^2
    17_8 ¦ 17_{8}
    3:05 \text{ p.m.} ¦ 3:05 PM
    \text{Maria} ¦ MARIA
    \text{no solution} ¦ No Solution
    True ¦ \text{Yes}
    (b) ¦ B
    \text{(C)} ¦ C
    C ¦ \textbf{(C) } 12
    12 ¦ \textbf{(C) } 12
    a^2-b^2 ¦ (a-b)(a+b)
    n^2-n ¦ n(n-1)
    xy ¦ yx
    \infty ¦ +∞
    \left(1, \frac12\right) ¦ (1,0.5)
    (1,2) ¦ x = 1, y = 2
    (1,2) ¦ (x, y) = (1, 2)
    (1,000, 2) ¦ (1000,2)
    (312,123) ¦ (312, 123)
    100, 200 ¦ 200,100
    1,-2 ¦ x=-2 \text{ or } x=1
    $4$,$9$ ¦ 9 and 4
    \{1,2\} ¦ 2, 1
    \{3\} ¦ 3
    \pm 3 ¦ 3, -3
    (1,2),(3,4) ¦ (3,4), (1,2)
    x \in [0,1) ¦ [0, 1)
    (-\infty,0)\cup(1,2] ¦ (1,2] ∪ (-∞,0)
    \begin{pmatrix} 1/2 \\ 3 \end{pmatrix} ¦ (0.5, 3)
    \begin{pmatrix}1&2\\3&4\end{pmatrix} ¦ \begin{bmatrix} 1 & 2 \\ 3 & 4 \\ \end{bmatrix}
    2\sqrt3 ¦ 2 sqrt(3)
    105 ¦ 7!!
    28 ¦ (3+4)!!!
    720 ¦ (3!)!
    36 ¦ 3 dozen
    45 ¦ forty-five
    2.5 ¦ 2{,}5
    0.125 ¦ 0{,}125
    2.5 ¦ 2 and a half
    27 ¦ २७
    2.5 ¦ ٢٫٥
    35000 ¦ 3万5千
    120000000 ¦ 1.2亿元
    123400000 ¦ 1億2340万
    2300000 ¦ 二百三十万
    105 ¦ 一百零五
    50000 ¦ 5만 원
    3 ¦ 3千克
    2/3 ¦ 3分之2
    0.2 ¦ 百分之20
    2000000 ¦ 2 Millionen Euro
    300000 ¦ 3 लाख
    70000 ¦ $70k
    2m ¦ 2 m
    6-9 ¦ 6–9 days
    6-9 ¦ 6 to 9
    6\%-9\% ¦ 6-9\%
    3/4/2021 ¦ 03/04/2021
    -3 ¦ 6 - 9
    3 ¦ 9-6
    x \ne 2 ¦ x != 2
    x > 2 ¦ x \gt 2
    2:7 ¦ S_1:S_2 = 2:7
    4 ¦ |\overrightarrow{MN}| = 4
    4 ¦ \overline{MN} = 4
    4 ¦ [ABC] = 4
    1/4 ¦ P(A|B) = 0.25
    3y ¦ \frac{\partial f}{\partial x} = 3y
    2 ¦ \frac{AD}{DB} = 2
    (1,5),(2,6) ¦ m=2, n=6 \text{ or } m=1, n=5
    (1,5),(2,6) ¦ x_1=1, y_1=5, x_2=2, y_2=6
    m=1,n=5;m=2,n=6 ¦ n=6,m=2;n=5,m=1
""")
DIFFERENT_AT_ONCE = pairs(r"""
    0.00000003 ¦ 0.00000004
    \frac{1}{3^{80}} ¦ \frac{1}{3^{81}}
    100000000000000000001 ¦ 100000000000000000000
    \frac13 ¦ 0.3333333
    \pi ¦ 3.141593
    23 ¦ 2³
    15 ¦ 1,5
    5 ¦ -5
    3 ¦ 3 \text{ billion}
    3 ¦ 3 \text{ or more}
    3 ¦ 3 squared
    3 ¦ 3 fifths
    3 ¦ 3 pi
    3 ¦ 3h^2
    3 ¦ 3 n
    3 ¦ 3\mathrm{i}
    3 ¦ 3, 4
    3 ¦ 3 or 4
    3 ¦ 3 abc
    3 ¦ x > 3
    3 ¦ x^2 = 3
    5 ¦ 2+2=5
    0 ¦ A-a
    0 ¦ I(0)
    r ¦ R
    7 ¦ 3 4
    12 ¦ 3 4
    34 ¦ 3 4
    35\% ¦ 0.35\%
    8 \text{ kg} ¦ 8 grams
    8 \text{ cm}^2 ¦ 8 \text{ cm}^3
    8 \text{ cm}^2 ¦ 8 \text{ cm}
    3:05 am ¦ 3:05 pm
    12_3 ¦ 12_4
    6:20 ¦ 3:10
    listen ¦ silent
    \text{no} ¦ \text{on}
    True ¦ no
    (a) ¦ (b)
    x = 3 ¦ y = 3
    x=1, y=2 ¦ x=2, y=1
    (3,4) ¦ (4,3)
    (3,4) ¦ [3,4]
    (3,4] ¦ [3,4)
    (3,4) ¦ \{3,4\}
    (1,2,3) ¦ (1,2)
    2, 2, 3 ¦ 2, 3, 3
    \infty ¦ -\infty
    \sqrt{2} ¦ \sqrt{3}
    \sqrt{x^2+1} ¦ x+1
    \begin{pmatrix}1&2\\3&4\end{pmatrix} ¦ \begin{pmatrix}1&3\\2&4\end{pmatrix}
    4 ¦ 8^{8^{8^{8}}}
    4 ¦ 10^{10^{10}}
    4 ¦ (10^{9})!
    4 ¦ 1e999999999
    113 ¦ 23!!
    720 ¦ 3!!
    3 ¦ 3 dozen
    3 ¦ 3万
    1.5 ¦ 1,5
    6-9 ¦ 7-10
    6-9 ¦ -3
    6 - 9 ¦ 7 - 10
    3-1 ¦ 4-2
    10\%-20\% ¦ 20\%-30\%
    1/3/2021 ¦ 2/6/2021
    2021-03-04 ¦ 2021-04-03
    2021-03-04 ¦ 2014
    6 ¦ |x| = 6
    (1,5),(2,6) ¦ m=1, n=6; m=2, n=5
    m=1,n=5;m=2,n=6 ¦ m=1,n=6;m=2,n=5
""")
SAME_BY_ALGEBRA = pairs(r"""
    \frac{\sqrt{3}}{3} ¦ \frac{1}{\sqrt3}
    2\sqrt{2} ¦ √8
    \frac{\pi}{4} ¦ 0.25π
    -1 ¦ i^2
    2i ¦ (1+i)^2
    -2 ¦ \sqrt[3]{-8}
    1 ¦ \sin^2 x + \cos^2 x
    \cot x ¦ \frac{\cos x}{\sin x}
    \frac12 ¦ \sin 30^\circ
    3 ¦ \log_2 8
    2\ln 2 ¦ \ln 4
    10 ¦ \binom{5}{2}
    2^{n+1} ¦ 2 \cdot 2^n
    n(n-1)\sqrt2 ¦ \sqrt2 (n^2-n)
    \gamma\sqrt{2} ¦ \sqrt{2}\gamma
    1 \pm \sqrt{2} ¦ 1-\sqrt2, \sqrt2+1
    y = 2x + 3 ¦ 4x - 2y + 6 = 0
    x \geq 2 ¦ 2 ≤ x
    1 < x \le 2 ¦ (1, 2]
    1 \lt x \le 2 ¦ (1, 2]
    \binom{5}{2} \cdot 5!! ¦ 150
    x < 0 \text{ or } x > 1 ¦ (-\infty, 0) \cup (1, \infty)
""")
DIFFERENT_BY_ALGEBRA = pairs(r"""
    10^{-30}\sqrt2 ¦ 10^{-30}\sqrt3
    \pi ¦ 3.14159265358979323846
    \lfloor R \rfloor ¦ \lfloor r \rfloor
    y = 2x + 3 ¦ 2x + y + 3 = 0
    x > 2 ¦ x \ge 2
    x > 2 ¦ y > 2
    1 < x < 2 ¦ [1, 2]
    \ddot{\theta}(t) = f(t) ¦ y^{\prime} + r x(t) = 0
    \frac{1}{0} ¦ \frac{2}{0}
""")


@pytest.mark.parametrize(("table", "verdict"), [(SAME_AT_ONCE, True), (DIFFERENT_AT_ONCE, False)])
def test_verdicts_that_need_no_worker(table, verdict):
    judge = MathAnswer().immediate_verdict
    assert [(a, b) for a, b in table if not judge(a, b) is judge(b, a) is verdict] == []


@pytest.mark.parametrize(("table", "verdict"), [(SAME_BY_ALGEBRA, True), (DIFFERENT_BY_ALGEBRA, False)])
def test_symbolic_verdicts_hold_both_ways(table, verdict):
    assert [(a, b) for a, b in table if not answers_match(a, b) is answers_match(b, a) is verdict] == []


def test_spellings_of_fractions_match_exactly_when_their_values_do():
    rng = random.Random(0)
    forms = ["{0}/{1}", r"\frac{{{0}}}{{{1}}}", r"$\dfrac{{{0}}}{{{1}}}$", r"x = {0} \div {1}", "({0})/({1}) cm"]
    for _ in range(500):
        first, second = ((rng.randint(-4, 4), rng.randint(1, 4)) for _ in range(2))
        gold, answer = rng.choice(forms).format(*first), rng.choice(forms).format(*second)
        assert MathAnswer().immediate_verdict(gold, answer) is (Fraction(*first) == Fraction(*second))


@pytest.mark.parametrize(
    ("gold", "answer", "verdict"),
    [
        ("1.42", r"\sqrt{2}", True),
        ("0.333", "1/3", True),
        ("4e-05", r"4.02 \times 10^{-5} \text{ m}", True),
        ("4e-05", "0", False),
        ("1.42", "1.5", False),
        ("100.0", "101", True),
        ("100", "101", False),
        ("0.0", "0.001", False),
        ("[0.333, 0.25]", "(1/3, 1/4)", True),
        ("[0.333, 0.25]", "1/3, 1/4", True),
        ("[0.333, 0.25]", "1/4, 1/3", False),
    ],
)
def test_rounded_golds_and_lists(gold, answer, verdict):
    assert MathAnswer(tolerance=0.01, intervals=False).matches(gold, answer) is verdict


def test_integer_golds_can_be_measurements():
    assert MathAnswer(tolerance=0.01, exact_integers=False).matches("6630", "6626")


def test_a_missing_answer_is_wrong_and_a_numeric_gold_is_read():
    assert not answers_match("None", None)
    assert answers_match(27.0, "27")
