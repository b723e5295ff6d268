"""Which runs are compared with which, and under what names."""

import shutil
from pathlib import Path

import pytest
from experiments.kit import dice, problems
from experiments.report_runs import (  # noqa: F401
    amend,
    chain,
    failed,
    few_orders,
    no_drawing,
    notes,
    random_problems,
    record,
    report_of,
    rewrite,
    rows,
    sweep,
    verdicts,
)

from orchestrator.backends import InputError, Replay, options
from orchestrator.config import describe, load
from orchestrator.config.identity import run_identity
from orchestrator.experiments import run
from orchestrator.experiments.report import Report
from orchestrator.experiments.report.arm import label_methods
from orchestrator.experiments.report.statistics import bootstrap
from orchestrator.strategies import Needs, pick_best

pytestmark = pytest.mark.usefixtures("no_drawing")
PROBLEMS = random_problems(12)


@pytest.fixture
def pool(tmp_path):
    return record(tmp_path / "pool.jsonl", PROBLEMS)


def strategies(report):
    return [(row["Strategy"], row["k"]) for row in rows(report, "accuracy")]


def test_runs_that_differ_in_a_setting_they_do_not_use_count_once(tmp_path, pool):
    sweep(tmp_path, pool, "strategy=greedy", "k=2,4", "sampling.temperature=0.5,1")
    sweep(tmp_path, pool, "strategy=sc", "prm=judge,replay", "escalate_below=0.5,0.9")
    report = Report([tmp_path, tmp_path])
    assert strategies(report) == [("greedy", None), ("sc", 6)]
    assert [row["Status"] for row in rows(report, "runs")].count("compared") == 2 < len(report.runs) == 8
    assert len(rows(report, "paired")) == 1


def test_seeds_are_averaged_within_each_problem(tmp_path, pool):
    first, second, _, _ = sweep(tmp_path, pool, "strategy=sc,prm", "seed=0,1")
    rewrite(first, lambda found: [row | {"correct": at < 8} for at, row in enumerate(found)])
    rewrite(second, lambda found: [row | {"correct": at < 4} for at, row in reversed(list(enumerate(found)))])
    report = Report([tmp_path])
    row = rows(report, "accuracy")[1]
    assert (row["Strategy"], row["Shuffles"], row["Accuracy %"]) == ("sc", 2, bootstrap([1, 0.5, 0] * 4))
    (paired,) = rows(report, "paired")
    assert paired["Difference"].value == pytest.approx(0.5 - rows(report, "accuracy")[0]["Accuracy %"].value)


def test_runs_with_the_same_chains_are_never_called_seeds(tmp_path):
    alike = [problem | {"candidates": problem["candidates"][:1] * 6} for problem in PROBLEMS]
    report = report_of(tmp_path, alike, "strategy=sc", "seed=0,1,2")
    assert rows(report, "accuracy")[0]["Shuffles"] is None
    assert sum("its chains are copies" in row["Status"] for row in rows(report, "runs")) == 2
    assert "seed" not in report.write(tmp_path / "report").with_suffix(".md").read_text().lower()


def test_a_replays_runs_are_shuffles_and_a_models_are_seeds(tmp_path, monkeypatch):
    replayed = report_of(tmp_path, PROBLEMS, "strategy=sc,greedy", "k=3", "seed=0,1")
    assert [row["Shuffles"] for row in rows(replayed, "accuracy")] == [2, 2]
    assert "shuffles of one recorded pool, not independent samples" in notes(replayed)
    assert "seed" not in replayed.write(tmp_path / "report").with_suffix(".md").read_text().lower()
    monkeypatch.chdir(tmp_path)
    run([*problems(3), "strategy=sc,greedy", "seed=0,1", "store=null", "output=live"], sweep=True, generator=dice())
    live = Report(["live"])
    assert [row["Seeds"] for row in rows(live, "accuracy")] == [1, 2]
    assert "shuffle" not in notes(live)


def test_the_verdict_names_the_best_its_cost_and_its_significance(tmp_path):
    """The first chain is wrong but on two problems, and the other two outvote it."""
    pools = [[chain(1 if at < 2 else 2, words="Guess."), chain(1), chain(1), chain(1), chain(1)] for at in range(12)]
    cases = [{"question": f"Q{at}", "answer": "1", "candidates": pool} for at, pool in enumerate(pools)]
    pool = record(tmp_path / "pool.jsonl", cases)
    _, summary = sweep(tmp_path, pool, "strategy=greedy,sc", "k=5")
    (verdict,) = verdicts(Report([tmp_path]))
    assert [verdict.headline, *verdict.details] == [
        "sc, k=5 is best: 100.0% right.",
        f"Cost per problem: 37 generated tokens ({summary['pruned_usage']['generated_tokens'] / 12:.0f} with pruning).",
        "Significant: 83.3 points ahead of greedy on 12 problems (Holm p 0.0020).",
        "sc = Self-consistency: the most common answer wins.",
    ]
    sweep(tmp_path, pool, "strategy=sc", "k=3")
    report = Report([tmp_path])
    (verdict,) = verdicts(report)
    assert verdict.headline == "sc, k=3 ties for best: 100.0% right."
    assert verdict.details[1:3] == [
        "Not significant: level with sc, k=5 on 12 problems (Holm p 1.0000).",
        "It significantly beats 1 of the 2 others: greedy.",
    ]
    assert rows(report, "best")[0]["Lead is significant"] == "no"
    assert rows(report, "strategies")[1]["What it does"] == "Self-consistency: the most common answer wins."


def test_accuracy_by_a_column_that_only_some_runs_kept(tmp_path, pool):
    def with_columns(row):
        at = int(row["id"])
        return row | {"columns": {"name": f"n{at}", **({"level": "10" if at < 5 else "9"} if at < 12 else {})}}

    old, new = sweep(tmp_path, pool, "strategy=greedy,sc")
    rewrite(
        old,
        lambda found: [
            {k: v for k, v in row.items() if k != "columns"} | {"correct": at < 3} for at, row in enumerate(found)
        ],
    )
    rewrite(new, lambda found: list(map(with_columns, found)))
    shown = [row for row in rows(Report([tmp_path]), "breakdown") if row["Strategy"] == "greedy"]
    assert [(row["Column"], row["Value"], row["Problems"], row["Accuracy %"].value) for row in shown] == [
        ("level", "(blank)", 1, 0),
        ("level", "9", 7, 0),
        ("level", "10", 4, 0.75),
    ]
    assert {row["Column"] for row in rows(Report([tmp_path], by="name"), "breakdown")} == {"name"}
    with pytest.raises(InputError, match="no run has a column 'topic'; they have name, level"):
        Report([tmp_path], by=["topic"])


def test_other_problems_and_other_generators_are_never_paired(tmp_path, pool):
    sweep(tmp_path, pool, "strategy=sc")
    sweep(tmp_path, pool, "strategy=picsar", "dataset.limit=5")
    sweep(tmp_path, pool, "strategy=prm", generator=Replay(str(record(tmp_path / "other", random_problems(12, 1)))))
    report = Report([tmp_path])
    assert [comparison.title for comparison in report.comparisons] == [
        "other on pool (12 problems)",
        "pool.jsonl on pool (12 problems)",
        "pool.jsonl on pool (5 problems)",
    ]
    assert not rows(report, "paired")
    assert [row["Strategy"] for row in rows(report, "best")] == ["prm (ReplayedSteps)", "sc", "picsar"]
    assert not rows(report, "overview")


def test_a_generator_that_changed_under_its_name_is_another(tmp_path, pool):
    sweep(tmp_path, pool, "strategy=sc")
    sweep(tmp_path, record(pool, random_problems(12, 1)), "strategy=picsar")
    generators = {comparison.generator for comparison in Report([tmp_path]).comparisons}
    assert len(generators) == 2
    assert all(name.startswith("pool.jsonl (version=") for name in generators)


def test_so_is_one_that_ran_at_another_precision(tmp_path, pool):
    for summary, precision in zip(sweep(tmp_path, pool, "strategy=sc,greedy"), ("float32", "bfloat16"), strict=True):
        amend(summary, lambda _, precision=precision: {"revisions": {f"{pool} (precision)": precision}})
    generators = [comparison.generator for comparison in Report([tmp_path]).comparisons]
    assert generators == ["pool.jsonl (precision=bfloat16)", "pool.jsonl (precision=float32)"]


def test_friedman_over_datasets(tmp_path):
    for size in (6, 7, 8):
        sweep(tmp_path, record(tmp_path / f"set{size}.jsonl", random_problems(size, size)), "strategy=sc,picsar,prm")
    row = rows(Report([tmp_path]), "friedman")[0]
    assert (row["k"], row["Settings"], row["Strategies"]) == (6, 3, 3)


def test_the_overview_has_a_generators_strategies_across_its_datasets(tmp_path, pool):
    sweep(tmp_path, pool, "strategy=sc", "dataset.limit=5,6")
    sweep(tmp_path, pool, "strategy=greedy", "dataset.limit=5")
    (row,) = rows(Report([tmp_path]), "overview")
    assert list(row) == ["Generator", "Strategy", "k", "pool (5 problems) %", "pool (6 problems) %"]


def test_a_pruned_twin_shows_its_cost_but_is_not_tested_again(tmp_path):
    report = report_of(tmp_path, PROBLEMS, "strategy=sc,picsar", "prune=false,true")
    assert [name for name, _ in strategies(report)] == ["picsar", "picsar (pruned)", "sc", "sc (pruned)"]
    assert [(row["A"], row["B"]) for row in rows(report, "paired")] == [("sc, k=6", "picsar, k=6")]


def test_an_unfinished_run_is_named_and_left_out(tmp_path, pool):
    picsar, _ = sweep(tmp_path, pool, "strategy=picsar,sc")
    rewrite(picsar, lambda found: found[:5])
    report = Report([tmp_path])
    assert strategies(report) == [("sc", 6)]
    assert f"{Path(picsar['folder']).name} (unfinished, 5 of 12 done)" in notes(report)


def test_with_no_finished_run_the_shared_problems_are_compared(tmp_path, pool):
    summaries = sweep(tmp_path, pool, "strategy=picsar,sc,prm,greedy")
    for summary, done in zip(summaries, [slice(9), slice(2, 10), slice(1), slice(0)], strict=True):
        rewrite(summary, lambda found, done=done: found[done])
    report = Report([tmp_path])
    assert strategies(report) == [("picsar", 6), ("sc", 6)]
    assert [run.results.ids for run in report.comparisons[0].runs] == [list("3456789")] * 2
    assert "Provisional: no run has finished. These figures are on the 7 of 12 problems" in notes(report)
    assert report.write(tmp_path / "report").exists()


def test_failed_problems_are_wrong_and_do_not_lower_the_cost(tmp_path):
    problems = [{"question": f"Q{at}", "answer": "1", "candidates": [chain(1)] * 2} for at in range(4)]
    picsar, sc = sweep(tmp_path, record(tmp_path / "pool.jsonl", problems), "strategy=picsar,sc", "k=2")
    rewrite(picsar, lambda found: [failed(found[0]), *found[1:]])
    rewrite(sc, lambda found: [failed(found[0]), *found])  # and retried
    report = Report([tmp_path])
    assert [(row["Accuracy %"].value, row["Generated tokens"]) for row in rows(report, "accuracy")] == [
        (0.75, 16),
        (1, 16),
    ]
    assert "retries them: 1 of 4 in picsar, k=2." in notes(report)


def test_a_run_in_which_everything_failed_has_no_accuracy(tmp_path, pool):
    rewrite(*sweep(tmp_path, pool), lambda found: list(map(failed, found)))
    report = Report([tmp_path])
    assert not report.comparisons
    assert "every problem failed" in report.write(tmp_path / "report").read_text()


def test_problems_without_gold_answers(tmp_path):
    blank = [problem | {"answer": None} for problem in PROBLEMS]
    none = report_of(tmp_path / "none", blank, "strategy=sc,picsar,prm")
    assert {row["Chains"] for row in rows(none, "cost")} == {6}
    assert not any(rows(none, name) for name in ("accuracy", "paired", "friedman", "confidence", "ablations"))
    assert "no gold answers" in notes(none)
    assert none.write(tmp_path / "report").exists()

    some = report_of(tmp_path / "some", PROBLEMS[:7] + blank[7:], "strategy=sc,picsar,prm")
    only = report_of(tmp_path / "only", PROBLEMS[:7], "strategy=sc,picsar,prm")
    for name in ("paired", "friedman", "confidence", "density", "evaluators", "ablations"):
        assert rows(some, name) == rows(only, name) != []
    assert "7 of 12 problems that have a gold answer" in notes(some)


def test_recordings_of_text_alone(tmp_path):
    problems = [problem | {"candidates": [{"text": c["text"]} for c in problem["candidates"]]} for problem in PROBLEMS]
    report = report_of(tmp_path, problems, "strategy=sc", generator=Replay(str(tmp_path / "pool.jsonl")))
    assert rows(report, "accuracy")[0]["Generated tokens"] is None
    assert [row["Measure"] for row in rows(report, "confidence")] == ["Characters", "Score: votes"]
    assert "No information density" in notes(report)


@options
class Longest:
    power: int = 1

    needs = Needs()

    def plan(self, pool):
        return pick_best(pool, "reach", lambda candidate: candidate.tokens**self.power)


def test_a_users_own_strategy_goes_by_its_class(tmp_path, pool):
    for power in (1, 2):
        sweep(tmp_path, pool, strategy=Longest(power))
    report = Report([tmp_path])
    assert strategies(report) == [("Longest (power=1)", 6), ("Longest (power=2)", 6)]
    assert [row["Measure"] for row in rows(report, "confidence")].count("Score: reach") == 2


@pytest.mark.parametrize(
    "runs, labels",
    [
        (["strategy.normalize=true"], ["picsar (normalize=true)"]),
        (["strategy=sc sampling.temperature=1", ""], ["sc (temperature=1.0)", "picsar (temperature=0.7)"]),
        (["strategy=sc sampling.thinking=true", ""], ["sc (thinking=true)", "picsar"]),
        (["budget.tokens=500", "deadline=2"], ["picsar (budget.tokens=500)", "picsar (deadline=2.0)"]),
        (["strategy=ac escalate=hf:org/big"], ["ac (then big)"]),
        (
            ["evaluator=hf:a/x", "evaluator=hf:b/x"],
            ["picsar (evaluator=x, evaluator.model=a/x)", "picsar (evaluator=x, evaluator.model=b/x)"],
        ),
    ],
)
def test_labels_show_what_sets_a_method_apart(runs, labels):
    configs = [
        run_identity(describe(load(["strategy=picsar", *overrides.split(), "prune=false"]))) for overrides in runs
    ]
    methods = [{key: value for key, value in c.items() if key != "prm" and value is not None} for c in configs]
    assert label_methods(methods, configs[0]["generator"]) == labels


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("run.json", lambda text: text.replace('"format": 1', '"format": 9'), "has format 9"),
        ("run.json", lambda text: text.replace('"needs"', '"wants"'), "run.json is damaged"),
        ("results.jsonl", lambda text: text.replace('"selected"', '"chosen"'), "results.jsonl has a damaged row"),
        ("results.jsonl", lambda text: f"oops\n{text}", "line 1: not a result row"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, pool, name, change, message):
    path = Path(sweep(tmp_path, pool, "dataset.limit=2")[0]["folder"]) / name
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        Report([tmp_path])


def test_a_run_that_ends_meanwhile_does_not_mix_up_problems(tmp_path, pool):
    (summary,) = sweep(tmp_path, pool)
    report = Report([tmp_path])
    rewrite(summary, reversed)
    with pytest.raises(InputError, match="changed while it was being read"):
        report.write(tmp_path / "report")


def test_a_run_copied_without_its_tokens_still_reports(tmp_path, pool):
    (summary,) = sweep(tmp_path / "runs", pool)
    shutil.copytree(summary["folder"], tmp_path / "copy", ignore=shutil.ignore_patterns("tokens.jsonl"))
    report = Report([tmp_path / "copy"])
    assert rows(report, "accuracy")[0]["Accuracy %"].value == summary["accuracy"]
    assert "No information density" in report.write(tmp_path / "report").read_text()
