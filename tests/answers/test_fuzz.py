import random

from orchestrator.answers import ChoiceAnswer, JsonAnswer, LabelAnswer, MathAnswer, TextAnswer, read_answer

WORDS = r"""\boxed{ \boxed \frac \sqrt \text{ \begin{pmatrix} \end{pmatrix} \pm \cup \in \approx \sin \log_ \overline{3}
    \( \) \[ \] \{ \} \\ \circ <think> </think> <answer> </answer> #### ** ``` "a": null 1e9 1,000 million cm and
    or spam (A) 0 1 25 999 e i x not to in Antwort: 选 万 千 十 分之 – ， Ａ ５ {,} !! <|im_end|> User: correct"""
FRAGMENTS = [
    *WORDS.split(),
    *"{}{}()[]$%^_-+/*=<:,.!|&\"'\\ \n\r\x00\ud800½²٣𝟗é答İ",
    *[" ", "The answer is ", "\nAnswer: ", "\nA: "] * 3,
]
KINDS = [MathAnswer(), ChoiceAnswer(), LabelAnswer(labels="spam,25"), JsonAnswer(), TextAnswer()]


def soup(rng, longest):
    return "".join(rng.choices(FRAGMENTS, k=rng.randint(0, longest)))


def test_any_text_gives_no_answer_or_a_piece_of_that_text():
    rng = random.Random(0)
    for _ in range(2000):
        text = soup(rng, 25)
        for kind in KINDS:
            if answer := kind.extract(text):
                assert answer.value and answer.span and answer.span in text, text
                assert kind.matches(answer.value, answer.value), text
            read_answer(kind, text)


def test_any_two_texts_compare_alike_both_ways():
    rng = random.Random(1)
    for _ in range(3000):
        first, second = soup(rng, 6), soup(rng, 6)
        verdicts = {MathAnswer().immediate_verdict(first, second), MathAnswer().immediate_verdict(second, first)}
        assert verdicts != {True, False}, (first, second)
        for kind in KINDS[1:]:
            assert kind.matches(first, second) is kind.matches(second, first)


def test_deep_nesting_is_survived():
    for opening, closing in ["()", "[]", "{}"]:
        nested = opening * 900 + "1" + closing * 900
        assert not MathAnswer().immediate_verdict("2", nested)
        assert JsonAnswer().extract(opening * 50_000) is None
