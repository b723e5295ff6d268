"""Recorded replies and benchmark golds. Skipped where the data is absent."""

import json
import runpy
from pathlib import Path

import pytest

from orchestrator.answers import ChoiceAnswer, MathAnswer, answers_match, extract_answer, read_answer

read_pool = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "grading.py"))["read_pool"]


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_the_model_labelled_cases(public_data):
    cases = rows(public_data.parent / "answer-cases.jsonl") + rows(public_data.parent / "inputs" / "answers.jsonl")
    assert cases
    for case in cases:
        kind = ChoiceAnswer() if case.get("kind") == "choice" else MathAnswer()
        if "match" in case:
            assert kind.matches(case["gold"], case["answer"]) is case["match"], case
        elif answer := read_answer(kind, case["text"]):
            assert case["answer"] and kind.matches(case["answer"], answer.value), case
        else:
            assert case["answer"] is None or case.get("or_none"), case


@pytest.mark.parametrize(
    ("pool", "size", "disagreements"),
    [
        ("gsm8k_solutions_300x4", 1200, []),
        # The pool's grader marks this right answer wrong.
        ("math_qwen_100x8_rm", 800, [("10{,}000", "10000")]),
    ],
)
def test_agreement_with_graded_pools(public_data, pool, size, disagreements):
    graded = [(reply, extract_answer(reply.text)) for reply in read_pool(public_data / "pools" / f"{pool}.jsonl")]
    assert len(graded) == size
    assert [(r.gold, answer) for r, answer in graded if answers_match(r.gold, answer) != r.is_correct] == disagreements


def vote(answers):
    classes = {}
    for answer in filter(None, answers):
        leader = next((leader for leader in classes if answers_match(leader, answer)), answer)
        classes[leader] = classes.get(leader, 0) + 1
    return max(classes, key=classes.get, default=None)


@pytest.mark.parametrize(("only_boxed", "figures"), [(True, (714, 58, 81)), (False, (757, 59, 83))])
def test_the_llama_pool(public_data, only_boxed, figures):
    """Last box with Math-Verify gives (712, 58, 81): it misses 10\\% for 10, and every unboxed answer."""
    right = voted = solvable = 0
    for row in rows(public_data / "pools" / "math500_llama3.2-3b_100x16.jsonl"):
        texts = [chain["text"] for chain in row["candidates"] if chain["finish_reason"] == "stop"]
        answers = [extract_answer(text) for text in texts if r"\boxed" in text or not only_boxed]
        verdicts = [answers_match(row["answer"], answer) for answer in answers]
        right, solvable = right + sum(verdicts), solvable + any(verdicts)
        voted += answers_match(row["answer"], vote(answers))
    assert (right, voted, solvable) == figures


def test_every_gold_matches_itself_boxed(public_data):
    folder = public_data / "benchmarks"
    golds = [
        str(row["answer"])
        for name in ("math500", "aime24", "aime25", "amc23")
        for row in rows(folder / f"{name}.jsonl")
    ]
    golds += [row["final_answer"][0] for row in rows(folder / "olympiadbench.jsonl")]
    golds += [extract_answer(row["solution"]) for row in rows(folder / "minerva_math.jsonl")]
    golds += [str(row["Answer"]) for row in json.loads((folder / "theoremqa.json").read_bytes())]
    verdict = MathAnswer().immediate_verdict
    assert [gold for gold in golds if not verdict(gold, extract_answer(rf"So \boxed{{ {gold} }}."))] == []
