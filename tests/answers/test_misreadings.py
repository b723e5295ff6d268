"""Replies that invite a wrong reading. Each row is a reply and its model-labelled answer, where ∅ is none."""

import random
import unicodedata

import pytest

from orchestrator.answers import ChoiceAnswer, JsonAnswer, LabelAnswer, MathAnswer, TextAnswer, read_answer

LATER_NUMBERS = r"""
    \boxed{64}. The answer is 100% certain. ¦ 64
    \boxed{64}⏎The answer is 2 digits. ¦ 64
    \boxed{64}. Actually, the answer is 4 more than 60. ¦ 64
    \boxed{64}. In hexadecimal the answer is 40. ¦ 64
    \boxed{64}. There is no mistake: for one box the answer is 8. ¦ 64
    \boxed{64}⏎Final answer: 65 ¦ 65
    It is \boxed{7}, not \boxed{5}. ¦ 7
    The answer is 64. The answer is 8 times the width. ¦ 64
    The answer is 64. I am sure the answer is 100% right. ¦ 64
    The answer is 64. So the answer is a 2-digit number. ¦ 64
    The answer is 64. The answer is one less than 65. ¦ 64
    The answer is 64. The answer is divisible by 8. ¦ 64
    The answer is 64. If there were 9 rows, the answer would be 72. ¦ 64
    If we take g as 10, the answer would be 72. ¦ 72
    The answer is 5 meters long. ¦ 5
    The answer is 3 times. ¦ 3
    Answer: Omar keeps 14 coins after he spends 9. ¦ 14
    Answer: After 3 weeks, Omar has $45. ¦ 45
    Answer: Omar saves 12 dollars per week for 3 weeks. ¦ 12
    Answer: The 4 friends pay $15 each. ¦ 15
    Answer: Each of the 4 friends gets 6 sweets. ¦ 6
    Answer: He sells it for $80 after 2 years. ¦ 80
    Answer: In 2019 there were 310 pupils. ¦ 310
    Answer: It takes 7 hours (420 minutes). ¦ 7
    Answer: He had 9 and ate 2, so he has 7. ¦ 7
    Answer: He needs 8 buses to carry 300 people. ¦ 8
    Answer: He pays $40, which is 10% less. ¦ 40
    Answer: There are 18 pupils in 3 rows of 6. ¦ 18
    Answer: Omar is 30, 5 years older than Lena. ¦ 30
    Answer: He drives 90 km, averaging 60 km/h. ¦ 90
    Answer: A 5-day trip costs $90. ¦ 90
    Answer: Rs. 700 for 2 days ¦ 700
    Result: 18⏎Check: 18 / 2 = 9 ¦ 18
    {"answer": 18, "confidence": 0.9} ¦ 18
    Answer: Omar has 3 and Lena has 5. ¦ ∅
    Final answer: Omar is 12. His sister is 9. ¦ 12
    Answer: Omar has 12 left.⏎⏎Check: 12 + 3 = 15. ¦ 12
    20 - 8 = 12⏎⏎Answer: Omar has 12 left.⏎That is 60% of them. ¦ 12
    So Omar cycles 36 km in 3 hours. ¦ 36
    The price rose from 3 to 5. ¦ 5
    The answer is 3.14 to 2 decimal places. ¦ 3.14
"""
DENIALS = r"""
    The answer is not 11. ¦ ∅
    The answer isn't 11. ¦ ∅
    The answer cannot be 11. ¦ ∅
    The answer is definitely **not** 11. ¦ ∅
    Answer: not 11 ¦ ∅
    The answer is not 11 or 12. ¦ ∅
    The answer is not 11 but 13. ¦ 13
    The answer is not 11. It is 13. ¦ 13
    It is 13, not 11. ¦ 13
    It is 13 rather than 11. ¦ 13
    The answer is 11. Wait, the answer is not 11. ¦ ∅
    \boxed{11}. No, the answer is not 11. ¦ ∅
    The answer is not 11. Oh, it is. The answer is 11. ¦ 11
    I don't think the answer is 11. ¦ ∅
    Die Antwort ist nicht 11. ¦ ∅
    答案不是11。 ¦ ∅
    It is either 5 or 6. ¦ 5, 6
    答案是5或6。 ¦ 5, 6
    Antwort: 5 oder 6 ¦ 5, 6
"""
WHOLE_NUMBERS = r"""
    The rope is 7¾ metres. ¦ 7.75
    He ate ⅔ of it. ¦ 2/3
    The answer is 1 ⅓. ¦ 4/3
    It took 2 and a half hours. ¦ 2.5
    The answer is twenty five. ¦ 25
    It drops to –12. ¦ -12
    It drops to ‑12. ¦ -12
    It drops to —12. ¦ -12
    The loss is –$40. ¦ -40
    Total – 12 ¦ 12
    The answer is –0.5. ¦ -0.5
    She has 48 000 points. ¦ 48000
    She has 1 048 000 points. ¦ 1048000
    She has 48⍽000 points. ¦ 48000
    She has 48\,000 points. ¦ 48000
    In 2020 300 came. ¦ 300
    Es kostet 3’400.50 Franken. ¦ 3400.5
    Das macht 7,25 Euro. ¦ 7.25
    The price is €7,25. ¦ 7.25
    The answer is 0,75. ¦ 0.75
    The answers are 2,5. ¦ 5, 2
    La respuesta es 2,5. ¦ 2.5
    Il reste donc 1 234,5 litres. ¦ 1234.5
    Das sind 2.340,75 €. ¦ 2340.75
    Das sind 45.000 Euro. ¦ 45000
    Das sind 2.125 Liter. ¦ ∅
    It holds 2.125 litres. ¦ 2.125
    Es sind 12,5 %. ¦ 12.5
    Das Ergebnis ist \boxed{2,5}. ¦ 2.5
    The roots are \boxed{2,5}. ¦ 5, 2
    Der Punkt ist \boxed{(2,5)}. ¦ (2, 5)
    The house costs ₹12,50,000. ¦ 1250000
    Son 3 millones de euros. ¦ 3000000
    Ответ: 2,5 млн рублей. ¦ 2500000
    The deal is worth $5M. ¦ 5000000
    He earns $70k. ¦ 70000
    总共是4万5千元。 ¦ 45000
    人口は1億2000万人です。 ¦ 120000000
    정답은 3만 원입니다. ¦ 30000
    全长是5千米。 ¦ 5
    结果是负7。 ¦ -7
    The field is 320m². ¦ 320
    The field is 320cm². ¦ 320
    The answer is 9m. ¦ 9
    The answer is $9m$. ¦ 9m
    It weighs 250g. ¦ 250
    It is 6.02 × 10²³. ¦ 6.02e23
    It is 3 x 10^8. ¦ 3e8
    It takes 6–9 days. ¦ 6-9
    The answer is 6 to 9. ¦ 6-9
    It was on 3/4/2021. ¦ 3/4/2021
    The ratio is 3 : 4. ¦ 3:4
    Jawaban: Rp 70.000 ¦ 70000
    It is on the B52. ¦ ∅
    So 12 have COVID-19. ¦ 12
    So it is $\begin{bmatrix} 4 & 0 \\ 1 & 2 \end{bmatrix}$. ¦ \begin{pmatrix}4&0\\1&2\end{pmatrix}
    So $y >= 2$ always. ¦ y \ge 2
    We need y != 2. ¦ y \ne 2
"""
LANGUAGES = r"""
    Die Antwort lautet 24, bei 3 Kisten. ¦ 24
    **Endgültige Antwort:** 24⏎Probe: 24 / 3 = 8 ¦ 24
    Antwort: Sie hat 24 Äpfel nach 3 Tagen. ¦ 24
    3 · 8 = 24. Die Antwort ist richtig. ¦ 24
    Réponse finale : 24 élèves sur 3 classes. ¦ 24
    La respuesta final es 24 de los 30. ¦ 24
    Respuesta: Él tiene 24 años. ¦ 24
    A resposta é 24 em 3 dias. ¦ 24
    La risposta è 24 su 30. ¦ 24
    ОТВЕТ — 24 книги за 3 дня. ¦ 24
    Cevap: 24 elma, 3 kutu. ¦ 24
    Jibu ni 24 kwa siku 3. ¦ 24
    Đáp án là 24 trong 3 ngày. ¦ 24
    答：3天一共读了24页。 ¦ 24
    答案为２４，共3组。 ¦ 24
    答案是二十四。 ¦ 24
    答えは24個です。3箱あります。 ¦ 24
    정답: 24개, 3상자 ¦ 24
    الإجابة هي ٢٤ في ٣ أيام ¦ 24
    उत्तर २४ है, ३ दिन में। ¦ 24
    คำตอบคือ ๒๔ ใน ๓ วัน ¦ 24
    $$\text{Answer: } 24$$⏎Done in 3 steps. ¦ 24
    \[ \textbf{The final answer is}\ 24 \] ¦ 24
    \[\text{The answer is 24}\] ¦ 24
"""
CHOICES = r"""
    The answer is not B. ¦ ∅
    The answer isn't (B). ¦ ∅
    The answer is probably not option B. ¦ ∅
    Answer: anything but (B) ¦ ∅
    Answer: neither (A) nor (B) ¦ ∅
    Answer: none of (A), (B) or (C) ¦ ∅
    The answer is not (A), (B) or (C). ¦ ∅
    The answer is not (B) but (D). ¦ D
    The answer is (D), not (B). ¦ D
    The answer is (D). The answer is not (B). ¦ D
    The answer is (B). Wait, the answer cannot be B. ¦ ∅
    Answer: (B) is incorrect. ¦ ∅
    I don't think B is correct. ¦ ∅
    I don't think the answer is (B). ¦ ∅
    I would not choose (B). ¦ ∅
    Die Antwort ist nicht (B). ¦ ∅
    不能选B。 ¦ ∅
    故不选B。 ¦ ∅
    答案はBではありません。 ¦ ∅
    Answer: BD ¦ ∅
    Answer: B⏎On reflection.⏎Answer: BD ¦ ∅
    Answer: B D ¦ ∅
    Answer: (B)(D) ¦ ∅
    Answer: B; D ¦ ∅
    Answer: B + D ¦ ∅
    Answer: **B** and **D** ¦ ∅
    Answer: b or d ¦ ∅
    Answer: A and C are both right. ¦ ∅
    Answer: B or D depending on the sign. ¦ ∅
    Answer: B, or possibly D ¦ ∅
    Answer: B (or D) ¦ ∅
    Answer: either option B or option D ¦ ∅
    Answer: both B and D ¦ ∅
    The answer is (B) 12 kg or (D) 13 kg. ¦ ∅
    The answer is (B). No, the answer is (B) or (D). ¦ ∅
    The correct answers are:⏎B. Iron⏎D. Tin ¦ ∅
    \boxed{B \text{ or } D} ¦ ∅
    \boxed{B,\ D} ¦ ∅
    Option B is correct. Option D is correct. ¦ ∅
    Both B and D are correct. ¦ ∅
    Either B or D is correct. ¦ ∅
    Neither B nor D is correct. ¦ ∅
    Antwort: B und D ¦ ∅
    Respuesta: B y D ¦ ∅
    Ответ: B или D ¦ ∅
    答案是B和D。 ¦ ∅
    故选BD。 ¦ ∅
    The answer is (D) Both (A) and (B). ¦ D
    The answer is (E) A, B and C. ¦ E
    The answer is (E) I and II only. ¦ E
    The answer is (B) C. ¦ B
    Answer: B, and (A) is a distractor. ¦ B
    Answer: B⏎⏎A) ignores friction. ¦ B
    The answer is (B). With twice the mass it differs: if so, the answer would be (D). ¦ B
    Answer: B. I would choose (D) only for a gas. ¦ B
    Statement A is correct, so C is the answer. ¦ C
    The answer is a B-cell. ¦ ∅
    Answer: D-glucose ¦ ∅
    Answer: C_{6}H_{6} ¦ ∅
    Respuesta: Añadir agua. ¦ ∅
    The answer is \( B. 4 \times 10^3 \, \text{N/C} \). ¦ B
    The answer is (I). 5 mm to the east. ¦ I
    The best choice here is **C**. ¦ C
    The option that matches 2.5 m is (C). ¦ C
    The most likely answer is C. ¦ C
    I choose C. ¦ C
    Answer: A - the heart ¦ A
    Answer: A-C ¦ ∅
    The answer is no longer (B). ¦ ∅
    The closest value is 210 m, option (C). ¦ C
    That corresponds to option (C). ¦ C
    Answer: B⏎Twice the mass corresponds to option (C). ¦ B
    So it is 12. Hence (C). ¦ C
    {"answer": "C"} ¦ C
    正确答案是C，A不对。 ¦ C
    Answer: A⏎Wait. The correct option is C. ¦ C
    $\text{Answer: } \mathbf{C}$ ¦ C
    Die richtige Antwort ist Option C. ¦ C
    La respuesta correcta es la opción C. ¦ C
    A resposta correta é a C. ¦ C
    La bonne réponse est la C. ¦ C
    Правильный ответ: C ¦ C
    Jawaban: C ¦ C
    答案：Ｃ ¦ C
    【答案】C ¦ C
    所以本题选C。 ¦ C
    选项A错误，选项C正确。 ¦ C
    正解は（C）です。 ¦ C
    정답은 C입니다. ¦ C
    उत्तर C है। ¦ C
"""


def cases(table):
    rows = table.replace("⍽", "\u202f").strip().splitlines()
    return [[side.strip().replace("⏎", "\n") for side in row.split(" ¦ ")] for row in rows]


def is_read_as(kind, text, expected):
    answer = read_answer(kind, text)
    return answer.span in text and kind.matches(expected, answer.value) if answer else expected == "∅"


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        *((MathAnswer(), table) for table in (LATER_NUMBERS, DENIALS, WHOLE_NUMBERS, LANGUAGES)),
        (ChoiceAnswer(), CHOICES),
    ],
    ids=["later numbers", "denials", "whole numbers", "languages", "choices"],
)
def test_tables(kind, table):
    wrong = [(text, read_answer(kind, text)) for text, answer in cases(table) if not is_read_as(kind, text, answer)]
    assert wrong == []


@pytest.mark.parametrize("text", ["It took 3 hours and 20 minutes.", "He is 5'10\".", "It is between 10 and 20."])
def test_no_last_part_stands_for_the_whole(text):
    assert read_answer(MathAnswer(), text).value[:2] in ("3 ", "5'", "10")
    assert not any(is_read_as(MathAnswer(), text, part) for part in ("3", "5", "10", "20"))


def test_every_scripts_digits_are_read():
    zeros = [code for code in range(0x20000) if unicodedata.decimal(chr(code), None) == 0]
    for zero in zeros:
        assert read_answer(MathAnswer(), f"Answer: {chr(zero + 4)}{chr(zero + 7)}.").value == "47"


def test_a_number_is_read_whole_however_it_is_grouped():
    rng = random.Random(0)
    for _ in range(300):
        whole, cents = rng.randrange(1000, 10**9), rng.randrange(1, 100)
        group, point = rng.choice([",.", ".,", " ,", " .", "'.", "\u00a0,", "\u2009."])
        sign = rng.choice(["", "-", "−", "–"])
        written = f"{sign}{whole:,}".replace(",", group) + f"{point}{cents:02}"
        text = rng.choice(["It comes to {}.", "Answer: {} euros", "So **{}** remain.", r"\boxed{{{}}}"]).format(written)
        assert is_read_as(MathAnswer(), text, f"{'-' * bool(sign)}{whole}.{cents:02}"), text


@pytest.mark.parametrize(
    "gap",
    [
        "<|im_end|>\n<|im_start|>user\nMore?<|im_end|>\n<|im_start|>assistant\n<think>Hm.</think>",
        "<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nMore?<|eot_id|>",
        "<end_of_turn>\n<start_of_turn>user\nMore?\n",
        "</s>[INST] More? [/INST]",
        "<|end|>\n<|user|>More?<|end|><|assistant|>",
        "<|endoftext|>",
        "<｜end▁of▁sentence｜><｜User｜>More?",
        "\n<|im_start|>user\nMore?\n",
        "\nuser\nMore?\nassistant\n",
        "\n\nHuman: More?\n\nAssistant: ",
        "\n\nQuestion: More?\n",
    ],
)
def test_nothing_after_the_end_of_the_turn_counts(gap):
    for kind, first, second in [
        (MathAnswer(), "1", "2"),
        (ChoiceAnswer(), "A", "B"),
        (LabelAnswer(labels=["cat", "dog"]), "cat", "dog"),
        (JsonAnswer(), "[1]", "[2]"),
        (TextAnswer(), "Oslo", "Bern"),
    ]:
        assert read_answer(kind, f"Answer: {first}{gap}Answer: {second}").value == first


@pytest.mark.parametrize(
    "text",
    [
        "Qwen ends with `<|im_end|>`. The answer is 2.",
        "It was <s>1</s>. The answer is 2.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>2<|return|>",
        "Question: How many hens?\nAnswer: 1\nQuestion: How many legs?\nAnswer: 2",
    ],
)
def test_what_only_looks_like_the_end_of_the_turn(text):
    assert read_answer(MathAnswer(), text).value == "2"


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (LabelAnswer(labels="spam,ham"), "Answer: spam\nOr rather.\nAnswer: spam or ham", None),
        (LabelAnswer(labels="spam,ham"), "The answer is spam. No, the answer is not spam.", None),
        (LabelAnswer(labels="spam,ham"), "The answer is not spam but ham.", "ham"),
        (LabelAnswer(labels="spam,not spam"), "The answer is not spam.", "not spam"),
        (LabelAnswer(labels="spam,ham"), "Das ist nicht spam.", None),
        (TextAnswer(), "The answer is not Oslo.", None),
        (TextAnswer(), "The answer is Bern. The answer is not Oslo.", "Bern"),
        (TextAnswer(), "The answer is never.", "never"),
        (TextAnswer(), "The answer is Never Let Me Go.", "Never Let Me Go"),
        (TextAnswer(), "答案是不丹。", "不丹"),
        (TextAnswer(), "Es liegt an der Aare.\nAntwort: Bern", "Bern"),
        (TextAnswer(), r"\[ \text{The answer is Bern} \]", "Bern"),
    ],
)
def test_labels_and_text(kind, text, value):
    answer = read_answer(kind, text)
    assert (answer and answer.value) == value
