"""Rows shaped like those of public datasets. Their texts were written for these tests."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator import InputError, config
from orchestrator.answers import ChoiceAnswer, JsonAnswer, LabelAnswer, MathAnswer, TextAnswer
from orchestrator.backends import Message
from orchestrator.datasets import Dataset, read_solved
from orchestrator.experiments import run
from orchestrator.experiments.settings import RunSettings

Q = "Which is a mammal?"
ANIMALS = ["frog", "whale", "trout"]
LETTERED = f"{Q}\n\nA) frog\nB) whale\nC) trout"
PASSAGE = "Mira owns 3 goats and 8 hens."
USER = {"role": "user", "content": Q}


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(*rows, name="rows.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def pairs(*rows, **keys):
    return [(example.question, example.gold) for example in Dataset(save(*rows), **keys).examples]


def columns(*names):
    return dict(zip(names, ANIMALS, strict=True))


@pytest.mark.parametrize(
    "cells",
    [
        {"choices": {"text": ANIMALS, "label": ["A", "B", "C"]}, "answerKey": "B"},
        {"choices": {"text": ANIMALS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {
            "question": {"stem": Q, "choices": [{"label": a, "text": t} for a, t in columns(*"FGH").items()]},
            "gold": "G",
        },
        {"options": {"C": "trout", "A": "frog", "B": "whale", "D": None}, "answer": "whale", "answer_idx": "B"},
        {"options": [{"key": key, "value": text} for key, text in columns(*"ABC").items()], "answer": "Whale"},
        {"options": ANIMALS, "answer": "B", "answer_index": 1, "cot_content": "Whales nurse their young, so B."},
        {"options": ANIMALS, "answer": None, "label": "B", "other": {"solution": "Whales nurse their young."}},
        {"options": ["A) frog", "B) whale", "C) trout"], "answer": "whale"},
        {"choices": json.dumps(ANIMALS), "answer": "(b)"},
        {"choices": str(ANIMALS), "answer_index": 1, "answer_choice": "whale"},
        {"options": "a ) frog , b ) whale , c ) trout", "correct": "b"},
        {"options": "A. frog\nB. whale\nC. trout", "answer": "B. whale"},
        {"options": "frog | whale | trout", "answer": "Option B"},
        {"options": ANIMALS, "solution": "Only whales nurse their young. The answer is B."},
        {"answers": ANIMALS, "correct": "whale"},
        {"target_scores": {"frog": 0, "whale": 1, "trout": 0}},
        {"mc1_targets": {"choices": ANIMALS, "labels": [0, 1, 0]}},
        {"multiple_choice_targets": ANIMALS, "targets": ["whale"]},
        columns("A", "B", "C") | {"D": "", "Answer": "B"},
        columns("Option A", "Option B", "Option C") | {"answer": "B"},
        columns("answerA", "answerB", "answerC") | {"label": "B"},
        columns("opa", "opb", "opc") | {"cop": "b", "exp": "Whales nurse their young at sea."},
        columns("choice0", "choice1", "choice2") | {"answer": 1},
    ],
)
def test_options_reach_the_model(cells):
    dataset = Dataset(save({"question": Q} | cells))
    assert [(example.question, example.gold) for example in dataset.examples] == [(LETTERED, "B")]
    assert dataset.kind == ChoiceAnswer("ABC")


def test_a_right_answer_is_shuffled_among_its_distractors():
    rows = [{"question": f"{n}?", "correct_answer": "yes", "distractor1": "a", "distractor2": "b"} for n in range(20)]
    read = pairs(*rows)
    assert all(f"\n{gold}) yes" in question for question, gold in read)
    assert {gold for _, gold in read} == set("ABC")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(st.permutations("0123AB"), st.integers(0, 2)), min_size=1, max_size=6),
    form=st.sampled_from(["letter", "text", "index0", "index1"]),
    limit=st.sampled_from([1, None]),
)
def test_a_gold_names_the_right_option_or_the_run_stops(rows, form, limit):
    spell = {"letter": "ABC", "index0": "012", "index1": "123"}
    written = [{"question": Q, "choices": texts[:3], "answer": spell.get(form, texts)[at]} for texts, at in rows]
    expected = ["ABC"[at] for _, at in rows][:limit]
    assert [gold for _, gold in pairs(*written, limit=limit, answer_format=form)] == expected
    try:
        golds = [gold for _, gold in pairs(*written, limit=limit)]
    except InputError as error:
        golds = expected if "set dataset.answer_format" in str(error) else error
    assert golds == expected


@pytest.mark.parametrize(("last", "first_gold"), [(0, "B"), (3, "A")])
def test_the_whole_file_tells_where_its_indices_start(last, first_gold):
    rows = [{"question": Q, "choices": ANIMALS, "answer": index} for index in (1, 2, last)]
    assert pairs(*rows, limit=1) == [(LETTERED, first_gold)]


def test_the_mmlu_preset_counts_from_zero():
    path = save({"question": Q, "subject": "zoology", "choices": ANIMALS, "answer": 1})
    [example] = config.load(["dataset=mmlu", f"dataset.path={path}"], schema=RunSettings).dataset.examples
    assert (example.question, example.gold, example.columns) == (LETTERED, "B", {"subject": "zoology"})


@pytest.mark.parametrize(
    ("row", "question"),
    [
        ({"context": PASSAGE, "question": Q}, f"{PASSAGE}\n\n{Q}"),
        ({"query": Q, "passage": [PASSAGE, "She has no whale."]}, f"{PASSAGE}\n\nShe has no whale.\n\n{Q}"),
        ({"Body": PASSAGE[:-1], "Question": Q, "question_concat": f"{PASSAGE[:-1]} {Q}"}, f"{PASSAGE} {Q}"),
        ({"instruction": "Add up 4 and these.", "input": "4"}, "Add up 4 and these.\n\n4"),
        ({"instruction": Q, "input": ""}, Q),
        ({"instruction": Q, "context": PASSAGE}, f"{PASSAGE}\n\n{Q}"),
        ({"context": PASSAGE, "question": f"{PASSAGE} {Q}"}, f"{PASSAGE} {Q}"),
        ({"problem": Q, "messages": [USER, {"role": "assistant", "content": "A whale."}]}, Q),
        ({"question": Q, "system": "Be brief.", "completions": ["A whale."]}, Q),
    ],
)
def test_every_part_of_a_question_reaches_the_model(row, question):
    assert pairs(row | {"answer": "11"}) == [(question, "11")]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [{"role": "system", "content": "Be brief."}, USER, {"role": "assistant", "content": "42"}]},
        {"prompt": [{"role": "system", "content": "Be brief."}, USER], "reward_model": {"ground_truth": '["42"]'}},
        {"conversations": [{"from": "system", "value": "Be brief."}, {"from": "human", "value": Q}], "answer": 42},
        {"system": "Be brief.", "messages": json.dumps([USER, {"role": "assistant", "content": "So \\boxed{42}."}])},
        {"system_prompt": "Be brief.", "question": Q, "answer": "42"},
    ],
)
def test_a_conversation_keeps_its_turns_and_not_its_answer(row):
    [example] = Dataset(save(row)).examples
    assert example.asked == (Message("system", "Be brief."), Message("user", Q))
    assert (example.question, example.gold) == (f"system: Be brief.\n\nuser: {Q}", "42")


def test_a_lone_message_is_a_plain_question():
    assert Dataset(save({"prompt": [USER]})).examples[0].asked == Q


@pytest.mark.parametrize(
    ("cells", "lost"),
    [
        ({"background": PASSAGE}, "background"),
        ({"task": "Name the animal."}, "task"),
        ({"gold_passage": PASSAGE}, "gold_passage"),
        ({"hint": "Sea"}, "hint"),
        ({"source_text": "Superb"}, "source_text"),
        ({"numbers": [4, 9]}, "numbers"),
        ({"data": "4, 9, 11"}, "data"),
        ({"equation": "2x + 3 = 7"}, "equation"),
        ({"材料": "米拉养了三只山羊和八只母鸡"}, "材料"),
        ({"metadata": {"level": 1, "context": PASSAGE}}, "metadata.context"),
        ({"tools": [{"name": "search"}]}, "tools"),
        ({"image": "whale.png"}, "image"),
        ({"messages": [{"role": "system", "content": PASSAGE}, USER]}, "messages"),
        ({"answers": ANIMALS, "answer": "B"}, "answers"),
        ({"Antwort A": "Frosch", "Antwort B": "Wal", "answer": "B"}, "Antwort A,Antwort B"),
    ],
)
def test_a_column_that_may_be_part_of_the_question_stops_the_run(cells, lost):
    with pytest.raises(InputError, match=rf"line 1: .*dataset.context=\[{lost}\].*dataset.ignore=\[{lost}\]"):
        pairs({"question": Q} | cells)
    assert pairs({"question": Q} | cells, ignore=lost.split(","))[0][0] == Q
    assert pairs({"question": Q} | cells, context=lost.split(","))[0][0].endswith(f"\n\n{Q}")


def test_one_question_with_two_golds_shows_that_a_column_is_part_of_it():
    with pytest.raises(InputError, match="line 2: 'n' may be part of the question"):
        pairs({"question": "Double n.", "n": 2, "answer": 4}, {"question": "Double n.", "n": 3, "answer": 6})


def test_metadata_stops_nothing_and_its_short_cells_are_kept():
    short = {
        "subject": "The Life of Mammals at Sea",
        "level": 2,
        "Fach": "Marine Biology",
        "is_hard": False,
        "wrong_answer": "3",
    }
    long = ["solution", "Rationale", "explanation", "notes", "original_question", "gt_cot", "source", "response"]
    others = {"tags": ["sea", "life"], "candidates": [{"text": PASSAGE}], "model_a": {"solution": PASSAGE}}
    row = {"unique_id": "a", "question": Q, "answer": "2", "extra_info": {"split": "test", "question": Q}}
    dataset = Dataset(save(row | short | dict.fromkeys(long, PASSAGE * 3) | others))
    assert dataset.examples[0].columns == {
        "extra_info.split": "test",
        "extra_info.question": Q,
        **short,
        "level": "2",
        "is_hard": "false",
    }
    unused = ["extra_info.split", "extra_info.question", *short, *long, *others]
    assert dataset.columns_used == {
        "question": ["question"],
        "gold": ["answer"],
        "id": ["unique_id"],
        "not used": unused,
    }


def test_problems_that_need_a_picture_are_left_out(caplog):
    rows = [{"question": "This?", "image": "a.png"}, {"question": Q, "image": None}]
    assert [(example.id, example.question) for example in Dataset(save(*rows)).examples] == [("2", Q)]
    assert "1 problem(s) need a picture" in caplog.text


def test_a_template_describes_any_other_shape():
    row = {"premise": "It rains.", "claim": {"text": "It is {wet}."}, "n": 2, "label": "yes"}
    template = r"{premise}\n\nSo: {claim.text} Is $\frac{a}{{n}} \neq 0$? Use \boxed{}."
    assert pairs(row, template=template) == [
        ("It rains.\n\nSo: It is {wet}. Is $\\frac{a}{2} \\neq 0$? Use \\boxed{}.", "yes")
    ]
    assert pairs({"a": 1, "b": 2, "answer": 2}, template="{a} * {b}?") == [("1 * 2?", "2")]
    with pytest.raises(InputError, match="'premise' may be part of the question"):
        pairs(row, template="{claim.text}")
    with pytest.raises(InputError, match=r"names \{premis\}, which is none of the columns 'premise'"):
        pairs(row, template="So {premis}")


def test_a_template_may_place_the_options():
    row = {"ask": Q, "answer": "whale"}
    assert pairs(row | {"choices": ANIMALS}, template="{ask}") == [(LETTERED, "B")]
    assert pairs(row | {"choices": ANIMALS}, template="{ask}\n\n{choices}\nPick.") == [(LETTERED + "\nPick.", "B")]
    assert pairs(row | columns(*"ABC"), template="{ask} A: {A} B: {B} C: {C}") == [
        (f"{Q} A: frog B: whale C: trout", "B")
    ]
    assert pairs(row | columns("x", "y", "z"), question="ask", options=["x", "y", "z"]) == [(LETTERED, "B")]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"choices": ANIMALS, "answer": 1}, r"dataset.answer_format to index0 \(option B\) or index1 \(option A\)"),
        ({"choices": ["Go", "C", "D"], "answer": "C"}, r"letter \(option C\) or text \(option B\)"),
        ({"choices": ANIMALS, "answer": "A, C"}, "does not name one option"),
        ({"choices": ANIMALS, "answer": "frog", "answer_idx": "B"}, "could both be the answer"),
        ({"choices": "frog, whale", "answer": "B"}, "cannot tell the options apart in the 'choices' cell"),
        ({"choices": "['frog' 'whale']", "answer": "A"}, "cannot tell the options apart"),
        ({"A": "frog", "B": "", "C": "trout"}, "option B is empty"),
        ({"question": [Q]}, "name the text in it"),
    ],
)
def test_what_is_ambiguous_is_refused_by_row(cells, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        pairs({"question": Q} | cells)


@pytest.mark.parametrize(
    ("gold", "cause"),
    [
        *((gold, "placeholder") for gold in ("N/A", "#N/A", "#DIV/0!", "NaN", "TBD", "?", "-")),
        *((gold, "date") for gold in ("02-Jan", "Mar-04", "02. Jan", "2027-01-02 00:00:00", "1/2/2027")),
        *((gold, "prose") for gold in ("She has 5 left.", "We add them up and so we get 2", "1+1=2\n2+2=4")),
        ("1.23457E+19", "lost digits"),
        (["Oslo", "Christiania"], "dataset.answer=answer.0"),
    ],
)
def test_a_gold_that_no_answer_could_match_is_refused_by_row(gold, cause):
    path = save({"question": "q", "answer": "1"}, {"question": "r", "answer": gold})
    with pytest.raises(InputError, match=f"line 2: the gold answer .*{cause}.*dataset.bad_golds"):
        Dataset(path).check_golds(MathAnswer())
    Dataset(path, bad_golds="keep").check_golds(MathAnswer())
    assert [example.gold for example in Dataset(path, bad_golds="ungraded").examples] == ["1", None]


@pytest.mark.parametrize(
    ("gold", "kind"),
    [
        ("N/A", LabelAnswer(("yes", "N/A"))),
        (["x", "y"], JsonAnswer()),
        ("2027-01-02", TextAnswer()),
        ("no real solutions", MathAnswer()),
        ("$f(x)=ax$, where $a$ is any integer that is not zero", MathAnswer()),
    ],
)
def test_whether_a_gold_can_match_depends_on_the_kind(gold, kind):
    dataset = Dataset(save({"question": "q", "answer": gold}))
    dataset.check_golds(kind)
    with pytest.raises(InputError, match="is not one of A, B"):
        dataset.check_golds(ChoiceAnswer("AB"))


def test_an_item_of_a_list_can_be_the_gold():
    rows = [{"question": "q", "answer": ["Oslo"]}, {"question": "r", "answer": ["Rome", "Roma"]}]
    assert pairs(*rows, limit=1) == [("q", '["Oslo"]')]
    assert pairs(*rows, answer="answer.0") == [("q", "Oslo"), ("r", "Rome")]


KEYS = st.sampled_from(
    [
        "question",
        "messages",
        "prompt",
        "context",
        "choices",
        "A",
        "B",
        "answer",
        "label",
        "role",
        "content",
        "text",
        "distractors",
        "x",
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, "", "B", "user", "assistant", "[", "['a', {1}]", "{'a': 1, 2: 0}", "\ud800", Q]),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS, values, max_size=3),
    max_leaves=6,
)


@settings(suppress_health_check=list(HealthCheck), max_examples=150, deadline=None, derandomize=True)
@given(cells=st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_row_is_read_or_refused_in_one_line(cells):
    try:
        [example] = Dataset(save({"question": Q} | cells)).examples
        text = f"{example.id} {example.question} {example.gold} {list(example.columns.values())}"
    except InputError as error:
        text = str(error)
        assert text.startswith("rows.jsonl, line 1: ")
        assert "\n" not in text
    assert text.encode()


def test_a_runs_folder_gives_its_problems_and_its_grading():
    row = {"question": Q, "choices": ANIMALS, "answer": "B", "level": 2, "completions": ["Answer: B"]}
    run(
        [f"dataset=file:{save(row)}", "generator=replay:rows.jsonl", "strategy=sc", "k=1", "output=first", "store=null"]
    )
    again = Dataset("first")
    assert [(e.id, e.question, e.gold) for e in again.examples] == [("1", LETTERED, "B")]
    assert (again.kind, again.examples[0].columns) == (ChoiceAnswer("ABC"), {"level": "2"})
    with pytest.raises(InputError, match="takes no columns or template"):
        list(Dataset("first", template="Say: {question}").examples)


def test_other_tools_chains_give_each_problem_once():
    sample = {"doc_id": 7, "doc": {"question": Q, "choices": ANIMALS}, "target": "(B)", "resps": [["B"]]}
    assert pairs(sample | {"filter": "strict"}, sample | {"filter": "loose"}) == [(LETTERED, "B")]
    indexed = [sample | {"doc_id": id, "target": index} for id, index in enumerate((1, 2, 0))]
    assert pairs(*indexed) == [(LETTERED, letter) for letter in "BCA"]
    assert pairs(*({"prompt": Q, "completion": text, "answer": "2"} for text in "ab")) == [(Q, "2")]
    assert pairs({"prompt": Q, "outputs": ["a", "b"], "lengths": [4, 9], "answer": "2"}) == [(Q, "2")]
    exported = {"id": "a", "question": Q, "gold": "2", "text": PASSAGE, "finish_reason": "stop", "token_texts": ANIMALS}
    assert pairs(*(exported | {"chain": chain, "answer": str(chain)} for chain in (0, 1))) == [(Q, "2")]
    save(*({"custom_id": id, "body": {"messages": [USER]}} for id in "ab"), name="requests.jsonl")
    assert pairs(*({"custom_id": id, "response": {"body": {}}} for id in "ab")) == [(Q, None)]


def test_solved_examples_keep_their_working():
    rows = [
        {"question": "a?", "answer": "1 + 1 = 2\n#### 2"},
        {"question": "b?", "solution": "One and two make three.", "answer": "3"},
        {"question": Q, "choices": ANIMALS, "answer": "whale"},
        {"messages": [USER, {"role": "assistant", "content": "So \\boxed{4}."}]},
    ]
    replies = ["1 + 1 = 2\n#### 2", "One and two make three.\n\nThe answer is 3.", "B", "So \\boxed{4}."]
    assert read_solved(save(*rows)) == list(zip(["a?", "b?", LETTERED, Q], replies, strict=True))
    with pytest.raises(InputError, match="line 1: a solved example needs its reply"):
        read_solved(save({"question": Q}))
