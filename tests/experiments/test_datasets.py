import csv
import json
from datetime import date
from pathlib import Path

import pyarrow
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from pyarrow import parquet

from orchestrator import InputError, config
from orchestrator.answers import ChoiceAnswer, LabelAnswer, MathAnswer
from orchestrator.datasets import GPQA, Dataset, Demo, Hub
from orchestrator.experiments.job import plan
from orchestrator.experiments.settings import RunSettings

PAIRS = [("Café, or tea?", "025"), ("Half?\nShow it.", "1/2")]
LINES = '{"question": "Café, or tea?", "answer": "025"}\n{"question": "Half?\\nShow it.", "answer": "1/2"}\n'
LIST = "[" + LINES.strip().replace("\n", ",\n") + "]"
TABLE = 'question,answer\n"Café, or tea?",025\n"Half?\nShow it.",1/2\n'


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content=None, **keys):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(example.question, example.gold) for example in Dataset(path=name, **keys).examples]


def workbook(formats=None, **sheets):
    book = Workbook()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.JSONL", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("a.jsonl", LINES.encode("utf-16")),
        ("a.jsonl", LIST),
        ("a.json", LIST),
        ("a.json", LINES),
        ("a.json", f'{{"version": 2, "data": {LIST}}}'),
        ("a.csv", TABLE),
        ("a.csv", "\ufeff" + TABLE.replace("\n", "\r\n") + ",\r\n\r\n"),
        ("a.csv", f"```csv\n{TABLE}```\n"),
        ("a.csv", 'id, question, answer, notes\n1, "Café, or tea?", 025,\n2, "Half?\nShow it.", 1/2, hard'),
        ("a.csv", 'question,answer,notes\n"Café, or tea?",025,,\n"Half?\nShow it.",1/2,hard,'),
        ("a.csv", "Questions\n\n" + TABLE.replace("question,answer", " Problem , Final Answer")),
        ("a.csv", 'sep=;\nquestion;answer\nCafé, or tea?;025\n"Half?\nShow it.";1/2'),
        ("a.tsv", 'question\tanswer\nCafé, or tea?\t025\n"Half?\nShow it."\t1/2'.encode("utf-16")),
    ],
)
def test_files_as_people_save_them(name, content):
    assert read(name, content) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", TABLE.encode("cp1252"), "not UTF-8.*dataset.encoding=cp1252"),
        ("a.csv", "question,answer\nq,1\nSix, seven?,13", "line 3: more cells than the header"),
        ("a.csv", "question,answer,notes\nq,1,\nHalf of,six,3,", "line 3: more cells than the header"),
        ("a.csv", "question,answer,\nq,1,\nHow much?,1,200", "line 3: more cells than the header"),
        ("a.csv", "question,answer,notes\nSix, seven?,13", "line 2: 'Six' and 'seven.' look like one cell"),
        ("a.csv", "question,answer,notes\nIs 1,000 even?,yes", "line 2: .* look like one cell"),
        ("a.csv", "question,answer,notes\nAdd up 4, 9,13", "line 2: .* look like one cell"),
        ("a.csv", "question,answer,notes\nq,1\nHow much?,1,200", "line 3: '1' and '200' look like one cell"),
        ("a.csv", "question;answer;notes\nSix; seven?;13", "look like one cell .* with ';' in it"),
        ("a.csv", "question,answer\nq,1\nTotal,1", "line 3: 'Total' is a spreadsheet's row of totals"),
        ("a.tsv", "One, two, three?\t6\nFour?\t4", r"among 'One, two, three.', '6'; .*dataset.header=\[question"),
        ("a.tsv", "question\tanswer\nq\t3,5", "line 2: the answer 3,5 may be a decimal"),
        ("a.csv", 'question,answer\nq,"0,125"', "line 2: the answer 0,125 may be a decimal"),
        ("a.csv", "question;answer\nq;1.200", "line 2: the answer 1.200 may have dots between its thousands"),
        ("a.csv", 'question,answer\nq,1\n"Never closed,2\nr,3', "line 3: a quote is out of place"),
        ("a.csv", "question,answer\n,1", "line 2: the 'question' cell is empty"),
        ("a.csv", "text,answer\nq,1", "no 'question' column among 'text', 'answer'; name it with dataset.question"),
        ("a.csv", "question,problem\nq,r", "'question' and 'problem' could both be the question; set dataset.question"),
        ("a.csv", "question,answer,gold\nq,1,2", "'answer' and 'gold' could both be the answer"),
        ("a.csv", "question,answer,answer\nq,1,2", "rename one"),
        ("a.csv", "id,question\n7,q\n7,r", "line 3: the id '7' was used before"),
        ("a.csv", "question;answer\nq;1,234", "line 2: the answer 1,234 may be a decimal"),
        ("a.csv", "question,answer\n", "holds no problems"),
        ("a.jsonl", LINES + "{oops", "line 3"),
        ("a.jsonl", '{"question": "q", "answer": "\\ud800"}', "line 1: the 'answer' cell is not valid UTF-8"),
        pytest.param("a.jsonl", '{"question": ' + "[" * 9999, "nested too deeply", id="deep"),
        ("a.jsonl", '"just text"', "line 1: expected an object"),
        ("a.jsonl", '{"prompt": [{"role": "user"}]}', "line 1: the question is empty"),
        ("a.jsonl", '{"question": "q", "choices": ["1", "2"], "answer": 3}', "give its letter, A to B"),
        ("a.json", '{"train": [], "test": []}', "expected one list of problems"),
        ("a.xlsx", TABLE, "not an Excel workbook"),
        ("a.parquet", TABLE, "not a Parquet file"),
        ("a.xls", TABLE, "save it as one of"),
        ("absent.csv", None, "cannot read absent.csv"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(name, content)
    assert "\n" not in str(caught.value)


def test_options_settle_what_is_ambiguous():
    assert read("a.csv", TABLE.encode("cp1252"), encoding="cp1252") == PAIRS
    assert read("a.csv", "text,answer,gold\nq,1,2", question="text", answer="gold") == [("q", "2")]
    assert read("a.csv", "question;answer\nq;1.234,5", decimal_comma=True) == [("q", "1234.5")]
    assert read("a.csv", "question;answer\nq;1,234", decimal_comma=False) == [("q", "1,234")]
    assert read("a.csv", "question;answer\nq;1.200", decimal_comma=True) == [("q", "1200")]
    assert read("a.csv", 'question,answer\nq,"1,200"\nr,1.200') == [("q", "1,200"), ("r", "1.200")]
    assert read("a.csv", "id,question\n7,q\n7,r", ignore="id") == [("q", None), ("r", None)]
    with pytest.raises(InputError, match="no 'glod' column"):
        read("a.csv", answer="glod")


@pytest.mark.parametrize(
    ("name", "content"), [("a.tsv", "One, two?\t3\nFour?\t4\n"), ("a.txt", '"One, two?",3\n\nFour?,4')]
)
def test_columns_named_by_position(name, content):
    assert read(name, content, header=["question", "answer"]) == [("One, two?", "3"), ("Four?", "4")]
    assert read("a.txt", "One, two?\nThree, four?", header="question") == [("One, two?", None), ("Three, four?", None)]


@pytest.mark.parametrize(
    ("cells", "gold"),
    [
        ('"answer": 1.10', "1.10"),
        ('"answer": 0', "0"),
        ('"answer": 123456789012345678901234567890', "123456789012345678901234567890"),
        ('"answer": false', "false"),
        ('"answer": [1, 2.50]', "[1, 2.50]"),
        ('"answer": {"city": "Zürich"}', '{"city": "Zürich"}'),
        ('"answer": "None"', "None"),
        ('"answer": null', None),
        ('"answer": NaN', None),
        ('"topic": "sums"', None),
        ('"answer": "9 + 9 = 18\\n#### 18"', "18"),
        ('"solution": "So it is $\\\\boxed{\\\\frac{1}{2}}$."', "\\frac{1}{2}"),
        ('"solution": "Long.", "answer": "4"', "4"),
        ('"solution": "Adding 1 and 1 gives 2. The answer is 2."', "2"),
        ('"ground_truth": "She makes 9 * 2 = 18.\\nA: 18"', "18"),
        ('"answer": "So 3 + 4 = 7\\n#### 7", "final_answer": 7', "7"),
        ('"answer": "9 (apples)"', "9"),
        ('"answer": "3,5"', "3,5"),
        ('"final_answer": ["2"]', "2"),
        ('"answer": null, "answer_number": 18', "18"),
        ('"answers": {"text": ["Oslo", "Oslo"], "answer_start": [3, 3]}', "Oslo"),
        ('"label": "34", "responses": ["It is 34."]', "34"),
        ('"steps": ["One.", "Two."], "label": 1', None),
        ('"completion": "It is 3.", "label": false', None),
    ],
)
def test_a_gold_is_the_text_that_was_written(cells, gold):
    assert read("a.jsonl", f'{{"question": "q", {cells}}}') == [("q", gold)]


CELLS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0\ufeff#\\<"), min_size=1)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(pairs=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), delimiter=st.sampled_from(",;\t"))
def test_any_table_that_csv_writes_reads_back(tmp_path_factory, pairs, delimiter):
    pairs = [(f"q{question}?", f"a{gold}.") for question, gold in pairs]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("question", "answer"), *pairs])
    assert read(str(path)) == pairs


def test_a_workbook_reads_as_it_looks():
    lines = [["Questions"], [], [None, "Question", "Answer"]]
    lines += [[None, "q", value] for value in (25, 0.1, 0.1 + 0.2, 7.0, None)]
    name = workbook({"C4": "000", "C5": "0%"}, Notes=[["Read me"]], Data=lines)
    assert [gold for _, gold in read(name)] == ["025", "10%", "0.3", "7", None]


def test_a_computed_number_reads_as_its_cell_shows_it():
    lines = [["question", "answer"], *(["q", value] for value in (1 / 3, 10 / 3, 2 / 7, 1 / 3, 0.125, 2**0.5))]
    name = workbook({"B2": "# ?/?", "B3": "0.00", "B5": "0.0%", "B6": "0.00"}, Data=lines)
    assert [gold for _, gold in read(name)] == ["1/3", "3.33", "2/7", "33.3%", "0.125", "1.41421356237309"]


@pytest.mark.parametrize(
    ("cell", "message"), [(date(2027, 1, 2), "holds the date"), ("=1+1", "never calculated"), ("#DIV/0!", "the error")]
)
def test_a_cell_that_excel_has_spoiled_is_named(cell, message):
    with pytest.raises(InputError, match=f"sheet 'Data', row 2: the 'answer' cell .*{message}"):
        read(workbook(Data=[["question", "answer"], ["q", cell]]))
    assert read(workbook(Data=[["question", "notes"], ["q", cell]])) == [("q", None)]


def test_one_of_two_sheets_must_be_chosen():
    name = workbook(Easy=[["question"], ["q"]], Hard=[["question"], ["r"]])
    with pytest.raises(InputError, match=r"'Easy' and 'Hard' hold questions; choose with dataset\.sheet"):
        read(name)
    assert read(name, sheet="Hard") == [("r", None)]


def test_parquet():
    golds = pyarrow.array([0.1, None], "float32")
    parquet.write_table(pyarrow.table({"question": ["q", "r"], "answer": golds}), "a.parquet")
    assert read("a.parquet") == [("q", "0.1"), ("r", None)]


def test_a_hub_dataset_gives_its_test_split_and_the_names_of_its_labels(monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    label = datasets.ClassLabel(names=["A", "B"])
    for split in ("train", "test"):
        columns = {"question": [split], "choices": [["1", "2"]], "answer": [1]}
        datasets.Dataset.from_dict(columns).cast_column("answer", label).to_parquet(f"quiz/{split}.parquet")
    [example] = Hub("quiz").examples
    assert (example.question, example.gold, Hub("quiz").kind) == ("test\n\nA) 1\nB) 2", "B", ChoiceAnswer("AB"))
    assert [example.question[:4] for example in Dataset(hub="quiz", split="train+test").examples] == ["trai", "test"]
    with pytest.raises(InputError, match=r"cannot load the dataset quiz: .*dev"):
        Hub("quiz", split="dev").examples  # noqa: B018


def test_gpqa_shuffles_its_options_by_seed():
    header = "Pre-Revision Question,Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n"
    Path("gpqa.csv").write_text(header + "".join(f"old,Q{at},right,x,y,z\n" for at in range(40)))
    examples = GPQA("gpqa.csv").examples
    assert all(f"\n{example.gold}) right" in example.question for example in examples)
    assert {example.gold for example in examples} == set("ABCD")
    assert GPQA("gpqa.csv", limit=9).examples == examples[:9] != GPQA("gpqa.csv", limit=9, seed=1).examples


def test_a_dataset_brings_its_grading_and_the_users_keys_win():
    def kind(*overrides):
        return plan([*overrides, "generator=replay:pool.jsonl", "strategy=sc"])[0].settings.answer

    Path("pool.jsonl").write_text(json.dumps({"question": "q", "candidates": [{"text": "A"}]}))
    Path("quiz.jsonl").write_text(json.dumps({"question": "q", "options": ["x", "y", "z"], "answer": "y"}))
    minerva = ("dataset=minerva_math", "dataset.path=pool.jsonl")
    assert kind() == MathAnswer()
    assert kind(*minerva) == MathAnswer(tolerance=0.01, exact_integers=False)
    assert kind(*minerva, "answer.tolerance=0.05") == MathAnswer(tolerance=0.05, exact_integers=False)
    assert kind("dataset.path=quiz.jsonl", "answer.instruction=Pick.") == ChoiceAnswer("ABC", "Pick.")
    assert isinstance(kind("dataset.path=quiz.jsonl", "answer=label", "answer.labels=[a,b]"), LabelAnswer)
    with pytest.raises(InputError, match="the gold answer '23' is not one of A, B"):
        kind("dataset=demo", "answer=choice", "answer.letters=AB")


def test_the_demo_set_is_embedded():
    assert len(Demo().examples) == 12
    assert (Demo(limit=2).examples[-1].id, Demo().examples[1].gold) == ("demo-2", "14")


@pytest.mark.parametrize(
    ("preset", "file", "count", "at", "ending", "right", "wrong"),
    [
        ("gsm8k", "gsm8k_test.jsonl", 1319, 0, "?", "18", "9"),
        ("gsm8k_train", "gsm8k_train.jsonl", 7473, 0, "?", "72", "24"),
        ("svamp", "svamp.json", 1000, 1, "start. How much did the candy bar cost?", "1", "1.01"),
        ("math500", "math500.jsonl", 500, 1, "$q.$", "-q + p", "q - p"),
        ("theoremqa", "theoremqa.json", 747, 2, "a decimal number.", "1.414", "1.6"),
        ("theoremqa", "theoremqa.json", 747, 4, "such as [1, 2].", "(0, 5)", "[0, 6]"),
        ("aime24", "aime24.jsonl", 30, 7, "", "25", "250"),
        ("aime25", "aime25.jsonl", 30, 0, "", "70", "7"),
        ("amc23", "amc23.jsonl", 40, 0, "?", "27", "27.1"),
        ("minerva_math", "minerva_math.jsonl", 272, 1, "figures.", "4.51 \\times 10^{33}", "4.5e32"),
        ("olympiadbench", "olympiadbench.jsonl", 675, 1, "", "\\frac{1}{2(n+1)}", "\\frac{1}{2n}"),
        ("file", "svamp.json", 1000, 1, "start. How much did the candy bar cost?", "1", "1.01"),
        ("file", "olympiadbench.jsonl", 675, 0, "?", "2", "3"),
        ("file", "../pools/math_qwen_100x8_rm.jsonl", 100, 0, "whole number?", "420", "42"),
        ("file", "../pools/gsm8k_solutions_300x4.jsonl", 300, 0, "market?", "18", "9"),
        ("file", "aqua_test.jsonl", 254, 0, "E)None of these", "A", "B"),
    ],
)
def test_presets_read_and_grade_the_public_copies(public_data, preset, file, count, at, ending, right, wrong):
    overrides = [f"dataset={preset}", f"dataset.path={public_data / 'benchmarks' / file}"]
    dataset = config.load(overrides, schema=RunSettings).dataset
    example = dataset.examples[at]
    assert len(dataset.examples) == count
    assert all(example.gold for example in dataset.examples)
    assert example.question.endswith(ending)
    dataset.check_golds(dataset.kind)
    assert (dataset.kind.matches(example.gold, right), dataset.kind.matches(example.gold, wrong)) == (True, False)
