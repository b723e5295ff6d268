import json

import pytest
from experiments.report_runs import record

from orchestrator.backends import BackendError, ConfigError, ContextError, InputError, Scores, options
from orchestrator.cli import main
from orchestrator.experiments.processbench import evaluate

# Each step is the score that it is to get. At 0.5, two of four first errors are found, and three of four pass.
CASES = [
    ("0.9 0.2 0.9", 1),
    ("0.1", 0),
    ("0.3 0.2", 1),
    ("0.9 0.6", 1),
    ("0.9 0.8", -1),
    ("0.7", -1),
    ("0.9 0.9 0.9", -1),
    ("0.9 0.4", -1),
]


@options
class Reader:
    async def score_steps(self, request):
        if "long" in request.steps:
            raise ContextError("too long\x1b[2J")
        return Scores([float(step) for step in request.steps])


def solutions(cases=CASES, subset="gsm8k"):
    return [
        {"id": f"{subset}-{at}", "problem": "Q", "steps": steps.split(), "label": label}
        for at, (steps, label) in enumerate(cases)
    ]


@pytest.fixture
def path(tmp_path):
    return str(record(tmp_path / "bench.jsonl", solutions()))


def test_f1_is_the_harmonic_mean_of_the_two_accuracies(path):
    scores = evaluate(path=path, prm=Reader())
    subset = scores["subsets"]["gsm8k"]
    assert (subset["error_accuracy"], subset["correct_accuracy"], scores["f1"]) == pytest.approx((0.5, 0.75, 0.6))
    assert subset["f1_interval"][0] < 0.3 < 0.8 < subset["f1_interval"][1]
    assert (scores["tuned_threshold"], scores["tuned_f1"]) == pytest.approx((0.3, 6 / 7))
    assert evaluate(path=path, prm=Reader(), threshold=0.05)["f1"] == 0


def test_a_scorer_of_whole_replies_is_asked_about_each_prefix(path):
    scores = evaluate(path=path, prm=lambda question, reply: float(reply.split()[-1]))
    assert scores == evaluate(path=path, prm=Reader())


def test_subsets_are_scored_apart_and_a_limit_takes_both_kinds(tmp_path):
    path = str(record(tmp_path / "all.jsonl", solutions() + solutions(CASES[1::4], "math")))
    assert evaluate(path=path, prm=Reader())["f1"] == pytest.approx((0.6 + 1) / 2)
    assert list(evaluate(path=path, prm=Reader(), subset="gsm8k", limit=2)["step_scores"]) == ["gsm8k-2", "gsm8k-6"]


def test_the_command_counts_an_unscored_solution_as_misjudged(tmp_path, capsys):
    path = record(tmp_path / "bench.jsonl", solutions([*CASES, ("long", -1)]))
    (tmp_path / "prm").mkdir()
    (tmp_path / "prm" / "reader.yaml").write_text(f"_target_: {__name__}.Reader")
    assert main(["processbench", f"path={path}", "prm=reader", "--config-dir", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "finds the first error in 50.0%, passes 60.0%" in printed
    assert r"1 could not be scored and count as misjudged, such as gsm8k-8: too long\x1b[2J" in printed


def test_a_real_model_judges_every_step(path, small_model):
    scores = json.loads(json.dumps(evaluate(path=path, limit=2, evaluator=small_model)))
    assert [len(steps) for steps in scores["step_scores"].values()] == [2, 3]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"label": 3}, "line 1: the label is '3'; expected the first wrong step, 0 to 2"),
        ({"steps": "One."}, 'line 1: expected a "problem", its "steps" as a list'),
        ({"label": -1}, "gsm8k has only one kind"),
    ],
)
def test_bad_files_are_named(tmp_path, change, message):
    path = record(tmp_path / "bench.jsonl", [solution | change for solution in solutions()])
    with pytest.raises(InputError, match=message):
        evaluate(path=str(path), prm=Reader())


def test_what_cannot_score_gives_no_figure(path, tmp_path):
    with pytest.raises(BackendError, match="ZeroDivisionError"):
        evaluate(path=path, prm=lambda question, reply: 1 / 0)
    chains = record(tmp_path / "chains.jsonl", [{"question": "Q", "candidates": [{"text": "a", "step_scores": [1]}]}])
    with pytest.raises(ConfigError, match="only for its own chains"):
        evaluate(["prm=replay", f"prm.path={chains}"], path=path)
