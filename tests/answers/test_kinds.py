import pickle
from importlib.resources import files

import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf

from orchestrator.answers import AnswerKind, ChoiceAnswer, LabelAnswer, MathAnswer, TextAnswer, read_answer


def value(kind, text):
    answer = read_answer(kind, text)
    assert answer is None or answer.span in text
    return answer and answer.value


@pytest.mark.parametrize("name", ["math", "choice", "label", "json", "text"])
def test_each_config_builds_a_kind(name):
    config = OmegaConf.create((files("orchestrator.conf") / "answer" / f"{name}.yaml").read_text())
    extra = {"labels": ["a", "b"]} if name == "label" else {}
    kind = instantiate(config, **extra)
    assert isinstance(kind, AnswerKind)
    assert pickle.loads(pickle.dumps(kind)) == kind
    assert instantiate(config, instruction="", **extra).instruction == ""
    with pytest.raises(ValueError, match="colour"):
        type(kind)(colour="red", **extra)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (MathAnswer, {"tolerance": -0.1}, "tolerance"),
        (ChoiceAnswer, {"letters": "A,B"}, "letters"),
        (LabelAnswer, {}, "at least two"),
        (LabelAnswer, {"labels": [2134, 90210]}, "quote each"),
        (LabelAnswer, {"labels": ["Spam", "spam"]}, "must differ"),
        (LabelAnswer, {"labels": ["spam", " "]}, "empty"),
    ],
)
def test_bad_options(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options)


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("A whale breathes air, so the answer is (B).", "B"),
        ("Answer: A\nNo, wait.\nAnswer: **D**", "D"),
        ("Answer: c", "C"),
        ("Answer: A because it floats", "A"),
        ("Answer: B) 12, not (C)", "B"),
        ("Answer: C, I think", "C"),
        (r"\boxed{\text{(E) } 40}", "E"),
        ("The answer is 12, which is option B.", "B"),
        ("The correct option is C.", "C"),
        ("Option A is wrong. Option D is correct.", "D"),
        ("Half of 80 is 40, so D is the answer", "D"),
        ("n = 12\nAnswer B.", "B"),
        ("n = 12\nCorrect option: C", "C"),
        ("B. Whale", "B"),
        ("Whales breathe air.\n\n(B)", "B"),
        ("A", "A"),
        ("The answer is a whale.", None),
        ("Answer: I cannot tell.", None),
        ("Answer: A whale", None),
        ("Answer: A or B", None),
        ("Answer: (A), (C)", None),
        (r"\boxed{A} or \boxed{B}", None),
        ("Answer: Z", None),
        ("A) 7\nB) 12\nC) 34", None),
        ("A farmer has cows.", None),
        ("Now the speeds.\nB = 3 + 4", None),
        ("B takes 4 hours to do the job.", None),
    ],
)
def test_choice(text, letter):
    assert value(ChoiceAnswer(), text) == letter


@pytest.mark.parametrize("text", ["\\boxed{N/A}", "The answer is n/a", "Answer: E or A"])
def test_a_letter_listed_with_one_that_is_no_option_is_no_choice(text):
    assert ChoiceAnswer("ABCD").extract(text) is None


def test_choices_match_by_letter():
    assert ChoiceAnswer().matches("(b)", "B")
    assert not ChoiceAnswer().matches("A", "B")
    assert value(ChoiceAnswer(letters="abcd"), "Answer: E") is None


@pytest.mark.parametrize(
    ("labels", "text", "label"),
    [
        ("02134,2134", "Answer: 02134", "02134"),
        ("02134,2134", "It must be 2134.", "2134"),
        ("02134,90210", "Answer: 2134", None),
        ("1,2,-1", "Answer: -1", "-1"),
        ("1,2", "Answer: 1.2", None),
        ("Spam,Ham", "It looks like ham at first.\n**Answer:** SPAM.", "Spam"),
        ("spam,not spam", "Answer: not spam", "not spam"),
        ("spam,not spam", "This is not spam.", "not spam"),
        ("spam,ham", "This is not spam.", None),
        ("spam,ham", "Answer: spam or ham", None),
        ("spam,ham", "Answer: spam, because ham has no links", "spam"),
        ("spam,ham", "A hamster.", None),
        ("spam,ham", "Ham\n\nNothing here suggests spam.", "ham"),
        ("spam,ham", "Could be spam or ham.\nLabel: ham", "ham"),
        ("good,very good", "The film is very good", "very good"),
        ("card_lost,card_fee", r"\boxed{\text{card\_lost}}", "card_lost"),
        ("C,C++,C#", "It is written in C++.", "C++"),
        ("correct,incorrect", "Answer: incorrect\nThe correct sum is 4.", "incorrect"),
        ("正面,负面", "这是正面的", "正面"),
    ],
)
def test_label(labels, text, label):
    assert value(LabelAnswer(labels=labels), text) == label


def test_labels_are_text_and_reach_the_prompt():
    kind = LabelAnswer(labels=["02134", "2134"])
    assert not kind.matches("02134", "2134")
    assert kind.instruction.endswith("02134, 2134")


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("It lies on the Seine.\nAnswer: **Paris**.", "Paris"),
        ('The answer is "J. R. R. Tolkien". He wrote it in 1937.', "J. R. R. Tolkien"),
        (r"\boxed{\text{blue whale}}", "blue whale"),
        ("Paris.", "Paris"),
        ("Answer: Not Found", "Not Found"),
        ("There are many ways to see this, and each of them has something to be said for it.", None),
        ("Roses are red\nViolets are blue", None),
        ("Answer:", None),
        ("Try this:\n```python\nanswer = 42\n```", None),
        ("Answer: Lyon\nNo.\nAnswer: it is the city that lies on the Seine and holds the Louvre", None),
    ],
)
def test_text(text, short):
    assert value(TextAnswer(), text) == short


@pytest.mark.parametrize(
    ("gold", "answer", "verdict"),
    [
        ("The Beatles", "beatles!", True),
        ("Jean-Paul", "jean paul", True),
        ("café", "cafe\u0301", True),
        ("U.S.A.", "USA", True),
        ("1,000", "1000", True),
        ("C", "C++", False),
        ("-5", "5", False),
        ("3.14", "3 14", False),
        ("vitamin A", "vitamin", False),
        ("?", "!", False),
    ],
)
def test_text_matches(gold, answer, verdict):
    assert TextAnswer().matches(gold, answer) is verdict
