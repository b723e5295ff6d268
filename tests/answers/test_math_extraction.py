import pytest

from orchestrator.answers import MathAnswer, extract_answer, read_answer

MARKED = [
    # Boxes.
    (r"The bill comes to \boxed{\$3,400.00}!", "3400"),
    (r"\boxed{-\$12.50}", "-12.50"),
    (r"\boxed{12{,}345}", "12345"),
    (r"One guess is \boxed{10}, but checking gives \boxed{11}.", "11"),
    ("$\\boxed{6}$\nTo repeat, $\\boxed{6}$ and $\\boxed{6}$", "6"),
    (r"The roots are $x = \boxed{2}$ and $x = \boxed{-5}$.", "2, -5"),
    (r"It is \boxed{3} or \boxed{4}", "3, 4"),
    (r"\boxed{\frac{a}{\sqrt{b^{2}}}} is boxed", r"\frac{a}{\sqrt{b^{2}}}"),
    (r"\boxed{\left\{ x \right.}", r"\left\{ x \right"),
    (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
    (r"\boxed{\boxed{8}}", "8"),
    (r"\boxed {8}", "8"),
    (r"$\boxed 8$", "8"),
    (r"\fbox{8}", "8"),
    ('The answer to the question "What is 12 + 7?" is 19.', "19"),
    ("The answer to “Ann is 3. How old is Bo, at 2 more?” is 5.", "5"),
    ("The answer to what is 12 + 7 is 19.", "19"),
    (r"\boxed{\textbf{Final Answer: 8}}", "8"),
    (r"\boxed{\text{The answer is } 8}", "8"),
    ("<answer> 8 </answer>", "8"),
    (r"<answer>It is \boxed{8}.</answer>", "8"),
    ("<answer>She has 8 left.</answer>", "8"),
    (r"\boxed{\text{Maria}}", "Maria"),
    (r"\boxed{\textbf{(D)}}", "D"),
    (r"\boxed{4\text{ km}}", r"4\text{ km}"),
    (r"So \boxed{5}. I put it within \boxed{} as asked.", "5"),
    (r"The final answer is $2$. I hope. No: \boxed{9}", "9"),
    (r"\boxed{2}. Wait, I slipped. The answer is 9.", "9"),
    (r"\boxed{\pi}. The answer is approximately 3.14.", r"\pi"),
    (r"\boxed{2}. If the answer is 9, the sum is odd.", "2"),
    (r"\boxed{2}. This answer is correct, as 1 + 1 shows.", "2"),
    ("\\boxed{12}\n\nAnswer: 3 baskets hold 12 pears.", "12"),
    ("\\boxed{12}\n\n#### 2. Checking\nAll fine.", "12"),
    ("\\boxed{12}\n\n#### 2 Checking\nAll fine.", "12"),
    (r"The answer is $\boxed{12}$ since 3 divides it.", "12"),
    (r"\boxed{\frac{10}{3}}. Rounded, the answer is 3.33.", r"\frac{10}{3}"),
    (r"\boxed{3}. Oops, the answer is 3.5.", "3.5"),
    (r"\boxed{7}. My answer is 100% correct.", "7"),
    (r"\boxed{7}. The answer is OK.", "7"),
    # Statements.
    ("The answer is 12. I hope this answer is helpful.", "12"),
    ("The answer is 12. Note that the answer is positive.", "12"),
    ("The answer is about 12.5 km after 2 hours.", "12.5 km"),
    ("The answer is negative 5.", "-5"),
    ("Answer - 42 of 50", "42"),
    ("Answer: 5 a.m.", "5 a.m"),
    ("Answer: 12<|im_end|>", "12"),
    ("2 bags of 3.\n\n**Answer**: 6 marbles", "6"),
    ("## Final Answer\n\n**41**", "41"),
    ("Final answer:\n\\[\n\\frac{3}{8}\n\\]\nDone in 2 steps.", r"\frac{3}{8}"),
    ("After 3 weeks it is 14.\r\n#### 1,014\r\n", "1014"),
    ("Answer: 1\nOn reflection:\nAnswer: 2", "2"),
    ("The answer is __-0.25__, after 3 tries.", "-0.25"),
    (r"The answer is 5\sqrt{7}.", r"5\sqrt{7}"),
    (r"The answer is \(x^2 - 1\), of degree 2.", "x^2 - 1"),
    ("The answer is x^2 + 2x - 1 for all x.", "x^2 + 2x - 1"),
    ("The answer is 2*sqrt(3).", "2*sqrt(3)"),
    ("The answer is 3√2.", "3√2"),
    ("The answer is 3/4 of the 8 cakes.", "3/4"),
    ("The answer is 2 1/2.", "2 1/2"),
    ("The answer is $18 and she keeps $2.", "18"),
    ("The answer is $18 a day.", "18"),
    ("The answer is 18 dollars.", "18"),
    ("The answer is 7 (3 + 4).", "7"),
    ("The answer is 7 - the sum of both.", "7"),
    ("The answer is 3 + 4 = 7.", "7"),
    ("The answer is 5, and 3 are left over.", "5"),
    ("The answer is 5. 3 are left over.", "5"),
    ("The answer is 5!", "5"),
    ("(so the answer is 5)", "5"),
    ("The answers are 2, 3 and 7.", "2, 3 and 7"),
    ("The answer is (1, -2) by step 3.", "(1, -2)"),
    ("The answer is 2.5 million people.", "2.5 million"),
    ("The answer is 40%.", "40%"),
    ("The answer is 12 cm, not 13.", "12 cm"),
    ("The answer is 12 m.", "12 m"),
    ("The answer is 4:30 pm.", "4:30 pm"),
    ("The answer is 1.5e-3.", "1.5e-3"),
    ("The answer is indeed 8, as 2 checks show.", "8"),
    ("The answer is 8. The answer is not 9.", "8"),
    ("The answer to the question is 8 after 2 days.", "8"),
    ("3 and 4. The answer is seven.", "seven"),
    ("Of 3 people, the answer is Maria.", "Maria"),
    ("Since 2 < 3, the answer is yes, it does.", "yes"),
    ("A cow has 4 legs, so the answer is (B).", "B"),
    ("Final answer: She has **9** left after 2 days.", "9"),
    ("Final answer: She has 9 left.", "9"),
    ("He buys 2*4=8 pens.\nA: 8", "8"),
    ("所以答案是 42。", "42"),
]
UNMARKED = [
    ("That leaves 20 - 8 = 12 sweets.", "12"),
    ("It costs $1,200.50 in all.", "1200.50"),
    ("It falls to -4.", "-4"),
    ("She reads pages 3-5", "3-5"),
    ("Each gets 3/4 of a pie.", "3/4"),
    (r"Hence $h = 4\sqrt{3}$.", r"4\sqrt{3}"),
    (r"So the chance is \(\frac{2}{9}\) overall.", r"\frac{2}{9}"),
    ("It is $5337_{8}$.", "5337_{8}"),
    ("The town has 3 million people.", "3 million"),
    ("She has 12 apples (after day 3) so 14 (in all).", "14"),
    ("Tom has **12** left after 3 days.", "12"),
    ("Answer: Start with 3 pears.\nAdd 4 to get 7.", "7"),
    ("Answer:\n1. Start with 3.\n2. Double it to 6.", "6"),
    ("#### 1. Add\n3 + 4 = 7", "7"),
    ("A: 3 pens\nB: 4 pens\nTogether 7.", "7"),
    ("她有12个苹果", "12"),
    ("It is 5.\n\nStep 4: Done.", "5"),
    ("That makes 12. I hope this answer is helpful.", "12"),
    ("42", "42"),
    (r"$\pi$", r"\pi"),
]
NOTHING = [
    "",
    "  \n",
    "Sorry, that is beyond me.",
    "I",
    "OK",
    "The answer is",
    "The answer is unclear.",
    r"We had 3, so \boxed{\frac{1}{2}",
    r"\boxed{3} is wrong, so \boxed{4",
    r"Put it in \boxed{}.",
    r"\boxed{}",
    r"The answer is $\boxed{ }$.",
    r"Answer: \boxed{your answer here}",
    r"Final answer: \boxed",
    r"<think>It could be \boxed{2}",
    "<think>The answer is 2.</think>",
]


@pytest.mark.parametrize(("text", "value"), MARKED)
def test_marked_answers_need_no_fallback(text, value):
    answer = read_answer(MathAnswer(last_number=False), text)
    assert answer.value == extract_answer(text) == value
    assert answer.span in text


@pytest.mark.parametrize(("text", "value"), UNMARKED)
def test_the_last_number_is_only_a_fallback(text, value):
    assert extract_answer(text) == value
    assert read_answer(MathAnswer(last_number=False), text) is None


@pytest.mark.parametrize("text", NOTHING)
def test_no_answer(text):
    assert extract_answer(text) is None


def test_the_span_is_as_the_chain_wrote_it():
    assert read_answer(MathAnswer(), r"So \boxed{\$3,400.00}.").span == r"\$3,400.00"
    assert read_answer(MathAnswer(), "The answer is **1,200** pens.").span == "1,200"


def test_a_reward_is_not_earned_by_a_sentence_full_of_numbers():
    assert read_answer(MathAnswer(last_number=False), "Answer: maybe 3, perhaps 4, possibly 5") is None
