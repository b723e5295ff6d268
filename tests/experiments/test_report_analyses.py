"""The report's numbers, against what is worked out here from the recorded chains or by hand."""

import math
from statistics import fmean

import numpy as np
import pytest
from experiments.report_runs import (  # noqa: F401
    chain,
    few_orders,
    no_drawing,
    notes,
    random_problems,
    record,
    report_of,
    rows,
    sweep,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.backends import Replay
from orchestrator.experiments.folder import RunFolder, Tokens
from orchestrator.experiments.report import Report
from orchestrator.experiments.report.density import count_peaks

pytestmark = pytest.mark.usefixtures("no_drawing")
PROBLEMS = random_problems(40)


def is_right(problem, candidate):
    return candidate["text"].endswith(f"{{{problem['answer']}}}")


def one(report, table, **cells):
    (row,) = [row for row in rows(report, table) if cells.items() <= row.items()]
    return row


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    pool = record(folder / "pool.jsonl", PROBLEMS)
    return sweep(folder / "runs", pool, "strategy=greedy,sc,picsar,prm", "k=3,6"), Report([folder / "runs"])


@pytest.fixture(scope="module")
def correct(swept):
    """By strategy and k, whether each problem is right, as its run recorded it."""
    found = {}
    for summary in swept[0]:
        _, strategy, k, _ = summary["folder"].rpartition("/")[2].split("-")
        by_id = {int(row["id"]): row["correct"] for row in RunFolder(summary["folder"]).rows()}
        found[strategy, int(k[1:])] = np.array([by_id[id] for id in sorted(by_id)], int)
    return found


def test_accuracy_and_bounds(swept, correct):
    assert [(row["Strategy"], row["k"]) for row in rows(swept[1], "accuracy")] == [
        ("greedy", None),
        *((name, k) for k in (3, 6) for name in ("picsar", "prm (ReplayedSteps)", "sc")),
    ]
    for k in (3, 6):
        right = np.array([[is_right(problem, c) for c in problem["candidates"][:k]] for problem in PROBLEMS])
        tokens = fmean(sum(len(c["token_logprobs"]) for c in problem["candidates"][:k]) for problem in PROBLEMS)
        row = one(swept[1], "accuracy", Strategy="sc", k=k)
        assert row["Accuracy %"].low < row["Accuracy %"].value == correct["sc", k].mean() < row["Accuracy %"].high
        assert (row["Mean sample %"], row["Oracle %"]) == pytest.approx((right.mean(), right.any(axis=1).mean()))
        assert row["Generated tokens"] == pytest.approx(tokens)


def test_cost_is_the_summarys_per_problem(swept):
    (summary,) = [summary for summary in swept[0] if "picsar-k6" in summary["folder"]]
    row = one(swept[1], "cost", Strategy="picsar", k=6)
    assert row["With pruning"] == summary["pruned_usage"]["generated_tokens"] / 40 < row["Generated tokens"]
    assert row["Evaluator calls"] == 6


def test_paired_tests_are_mcnemars(swept, correct):
    assert len(rows(swept[1], "paired")) == 12
    for table, a, b in [("paired", ("sc", 6), ("picsar", 6)), ("paired-across-k", ("picsar", 3), ("sc", 6))]:
        row = one(swept[1], table, A="{}, k={}".format(*a), B="{}, k={}".format(*b))
        wins, losses = (correct[a] > correct[b]).sum(), (correct[a] < correct[b]).sum()
        assert (row["A better on"], row["B better on"]) == (wins, losses)
        assert row["Difference"].value == pytest.approx((wins - losses) / 40)
        assert row["Holm p"] >= row["p"] == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def test_friedman_ranks_the_strategies_of_one_k(swept, correct):
    columns = [correct[name, 6] for name in ("picsar", "greedy", "sc", "prm")]
    row = one(swept[1], "friedman", k=6)
    assert (row["Chi-square"], row["p"]) == pytest.approx(tuple(stats.friedmanchisquare(*columns)))
    rank = stats.rankdata(-np.array(columns), axis=0)[0].mean()
    assert one(swept[1], "nemenyi", k=6, Strategy="picsar")["Mean rank"] == pytest.approx(rank)


@pytest.mark.parametrize(
    "measure, value",
    [
        ("Reasoning confidence", lambda candidate: sum(candidate["token_logprobs"])),
        ("Answer confidence", lambda candidate: candidate["answer_logprob"]),
        ("Score: prm", lambda candidate: candidate["step_scores"][0]),
    ],
)
def test_right_and_wrong_chains_are_each_counted_once(swept, measure, value):
    split = [[[value(c) for c in p["candidates"] if is_right(p, c) == side] for side in (1, 0)] for p in PROBLEMS]
    right, wrong = (np.concatenate(side) for side in zip(*split, strict=True))
    means = np.array([list(map(fmean, sides)) for sides in split if all(sides)])
    row = one(swept[1], "confidence", Measure=measure)
    assert row["Right chains"] + row["Wrong chains"] == 40 * 6
    assert (row["Mean of right"], row["Mean of wrong"]) == pytest.approx((right.mean(), wrong.mean()))
    assert (row["Welch t"], row["Welch p"]) == pytest.approx(tuple(stats.ttest_ind(right, wrong, equal_var=False)))
    assert (row["Paired t"], row["Paired p"]) == pytest.approx(tuple(stats.ttest_rel(*means.T)))


def test_density_is_peaks_over_sentences(swept):
    """All tokens of a recorded chain are equally likely, so all its sentences are peaks or none is."""
    right = [c for problem in PROBLEMS for c in problem["candidates"] if is_right(problem, c)]
    expected = fmean(c["token_logprobs"][0] >= math.log(0.9) for c in right)
    assert 0 < one(swept[1], "density", Measure="Density")["Mean of right"] == pytest.approx(expected)
    sentences = fmean(c["text"].count(".") + 1 for c in right)
    assert one(swept[1], "density", Measure="Sentences")["Mean of right"] == pytest.approx(sentences)


def test_sentences_do_not_end_at_decimal_points_or_list_numbers():
    pieces = ["1", ".", " It", " costs", " 3", ".", "5", ".\n\n", "So", " it", " is", " cheap", ".", ""]
    assert count_peaks(Tokens([-0.01] * 8 + [-1.0] * 6, pieces)) == (1, 2)


@given(st.lists(st.sampled_from(["", "a", " b", ".", ". ", "\n", "\n\n", "!", "\u3002"]), min_size=1))
def test_any_chain_has_at_least_one_sentence(pieces):
    peaks, sentences = count_peaks(Tokens([0.0] * len(pieces), pieces))
    assert 1 <= peaks == sentences <= max(len(pieces) // 4, 1)


def test_how_often_each_evaluator_changed_the_winner(tmp_path):
    def problems(doubt):
        """Chain 0 reasons more confidently; the evaluator doubts its answer in all but the last problem."""
        answers = [(2, 1), (2, 1), (1, 2), (1, 1), (1, 2)]
        pools = [[chain(a, -1, doubt if at < 4 else 0), chain(b, -2, 0)] for at, (a, b) in enumerate(answers)]
        return [{"question": f"Q{at}", "answer": "1", "candidates": pool} for at, pool in enumerate(pools)]

    pool = record(tmp_path / "pool.jsonl", problems(0))
    for name, doubt in {"judge-1.7B": -5, "judge-360M": -0.5}.items():
        evaluator = Replay(str(record(tmp_path / name, problems(doubt))))
        sweep(tmp_path / "runs", pool, "strategy=picsar,sc", "k=2", evaluator=evaluator)
    report = Report([tmp_path / "runs"])
    names = ("Evaluator", "Reasoning alone %", "Winner changed %", "Fixed %", "Broke %")
    assert [tuple(row[name] for name in names) for row in rows(report, "evaluators")] == [
        ("judge-360M", 0.6, 0, 0, 0),
        ("judge-1.7B", 0.6, 0.8, 0.4, 0.2),
    ]
    assert [row["Strategy"] for row in rows(report, "accuracy")] == [
        "picsar (evaluator=judge-1.7B)",
        "picsar (evaluator=judge-360M)",
        "sc",
    ]


def test_the_simpler_rules_pick_as_the_strategies_of_those_names_do(tmp_path):
    problems = random_problems(20, seed=3)
    problems[0]["candidates"][0] |= {"finish_reason": "length", "token_logprobs": [0.0]}
    report = report_of(tmp_path, problems, "strategy=picsar,shortest,reasoning_only,answer_only")
    accuracy = {row["Strategy"]: row["Accuracy %"].value for row in rows(report, "accuracy")}
    assert [row["Difference"].value for row in rows(report, "ablations")] == pytest.approx(
        [accuracy["picsar"] - accuracy[name] for name in ("reasoning_only", "answer_only", "shortest")]
    )


def test_pruned_runs_have_no_analyses_over_all_chains(tmp_path):
    report = report_of(tmp_path, PROBLEMS[:8], "strategy=picsar,sc", "prune=true")
    assert [(row["Mean sample %"], row["Oracle %"]) for row in rows(report, "accuracy")] == [(None, None)] * 2
    assert not any(rows(report, name) for name in ("confidence", "density", "ablations"))
    assert "Winner changed %" not in rows(report, "evaluators")[0]
    assert "picsar (pruned), k=6; sc (pruned), k=6: pruning drops the chains that cannot win" in notes(report)


def test_nor_has_a_strategy_that_stops_early_by_itself(tmp_path):
    report = report_of(tmp_path, [{"question": "Q", "answer": "1", "candidates": [chain(1)] * 6}], "strategy=ac")
    assert rows(report, "accuracy")[0]["Oracle %"] is None
    assert "ac, k=6: the strategy stops before all k chains" in notes(report)
