"""Accuracy at smaller k, against real runs on every order of the same chains."""

from itertools import permutations
from math import comb

import numpy as np
import pytest
from experiments.report_runs import (  # noqa: F401
    chain,
    failed,
    no_drawing,
    notes,
    random_problems,
    record,
    report_of,
    rewrite,
    rows,
    sweep,
)

from orchestrator import Orchestrator, runtime
from orchestrator.backends import Replay
from orchestrator.experiments.report import Report, resampling
from orchestrator.strategies import CISC, Adaptive, AdaptiveConsistency, PiCSAR, PRMRerank, SelfConsistency, Shortest

pytestmark = pytest.mark.usefixtures("no_drawing")


def curve(report, label):
    return [row["Accuracy %"].value for row in rows(report, "by-k") if row["Strategy"] == label]


def is_right(result):
    return result.answer == result.question.split()[2]


@pytest.mark.parametrize(
    "strategy",
    [
        SelfConsistency(),
        AdaptiveConsistency(0.8),
        Adaptive(),
        PiCSAR(normalize=True),
        PRMRerank(vote=True),
        CISC("probability"),
        Shortest(),
    ],
    ids=lambda strategy: type(strategy).__name__,
)
def test_a_dealt_order_is_answered_as_a_run_on_it_would_be(tmp_path, strategy):
    problems = random_problems(5, seed=2, k=7)
    problems[0]["candidates"][1]["finish_reason"] = "length"
    questions = [problem["question"] for problem in problems]
    backwards = [problem | {"candidates": problem["candidates"][::-1]} for problem in problems]
    live = Orchestrator(
        Replay(str(record(tmp_path / "backwards", backwards))), prm="replay", strategy=strategy, prune=False
    )
    results = [live.replace(k=k).solve_many(questions) for k in range(1, 8)]
    whole = PiCSAR() if isinstance(strategy, Adaptive | AdaptiveConsistency) else strategy
    stored = live.replace(generator=Replay(str(record(tmp_path / "pool", problems))), strategy=whole, k=7)
    for gold, result in enumerate(stored.solve_many(questions)):
        row = result.to_row()
        row["candidates"] = [chain | {"correct": chain["answer"] == str(gold)} for chain in row["candidates"]]
        expected = [(is_right(at_k[gold]), at_k[gold].usage.generated_tokens) for at_k in results]
        assert runtime.run(resampling.deal(strategy, row, range(7)[::-1])) == expected


def test_a_small_pool_is_subsampled_exactly(tmp_path):
    problems = random_problems(6, k=4)
    report = report_of(tmp_path, problems, "strategy=picsar,auto,prm", "k=4")
    pools = [
        [(sum(c["token_logprobs"]) + c["answer_logprob"], f"{{{p['answer']}}}" in c["text"]) for c in p["candidates"]]
        for p in problems
    ]
    best_of = [np.mean([max(some)[1] for pool in pools for some in permutations(pool, k)]) for k in range(1, 5)]
    assert curve(report, "picsar") == pytest.approx(best_of)
    wrong = [sum(not right for _, right in pool) for pool in pools]
    assert curve(report, "pass@k") == pytest.approx(
        [1 - np.mean([comb(w, k) / comb(4, k) for w in wrong]) for k in range(1, 5)]
    )
    assert curve(report, "auto (ReplayedSteps)") == curve(report, "prm (ReplayedSteps)") != []


@pytest.mark.parametrize("effort", [0.3, 1, 3, 25])
def test_every_chain_is_as_likely_in_every_place(effort):
    rng, counts = np.random.default_rng(0), np.zeros((6, 6))
    for order in (order for _ in range(600) for order in resampling._orders(6, effort, rng)):
        assert len(set(order)) == len(order)
        counts[range(len(order)), order] += 1
    assert counts / counts.sum(axis=1, keepdims=True) == pytest.approx(1 / 6, abs=0.05)


def test_wrong_answers_that_voted_together_do_so_again(tmp_path):
    pool = [chain(1), chain("0.5"), chain("1/2")]
    report = report_of(tmp_path, [{"question": "Q", "answer": "1", "candidates": pool}], "strategy=sc", "k=3")
    assert curve(report, "sc") == pytest.approx([1 / 3, 1 / 3, 0])


def test_a_strategy_that_stops_early_picks_among_anothers_chains(tmp_path):
    pool = record(
        tmp_path / "pool.jsonl",
        [{"question": f"Q{at}", "answer": "1", "candidates": [chain(1)] * 5} for at in range(2)],
    )
    sweep(tmp_path, pool, "strategy=ac", "k=5")
    assert "No accuracy at smaller k for ac." in notes(Report([tmp_path]))
    rewrite(*sweep(tmp_path, pool, "strategy=sc", "k=5"), lambda found: [failed(found[0]), found[1]])
    found = [row for row in rows(Report([tmp_path]), "by-k") if row["Strategy"] == "ac"]
    assert [row["Generated tokens"] for row in found] == [8, 16, 24, 32, 32]
    assert {(row["Chains of"], row["Accuracy %"].value) for row in found} == {("sc, k=5", 0.5)}


def test_no_curve_is_drawn_that_the_rows_cannot_bear_out(tmp_path):
    picsar, sc = sweep(tmp_path, record(tmp_path / "pool.jsonl", random_problems(3, k=2)), "strategy=picsar,sc", "k=2")
    rewrite(
        picsar, lambda found: [row | {"candidates": [c | {"scores": {}} for c in row["candidates"]]} for row in found]
    )
    rewrite(sc, lambda found: [row | {"correct": not row["correct"]} for row in found])
    report = Report([tmp_path])
    assert {row["Strategy"] for row in rows(report, "by-k")} == {"pass@k"}
    assert "No accuracy at smaller k for picsar; sc." in notes(report)
