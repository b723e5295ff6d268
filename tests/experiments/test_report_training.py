import pytest
from experiments.report_runs import notes, rows, trained, training_config
from scipy import stats

from orchestrator.backends import InputError
from orchestrator.experiments.report import Report, charts

CONFIG = training_config()


def log(after, k=4):
    return [
        {"step": 0, "rollouts": 0, "heldout_pass1": 0.1},
        {"step": 1, "rollouts": k, "accuracy": 0.2, "length_wrong": 30},
        {"step": 2, "rollouts": 2 * k, "accuracy": after, "length_right": 20, "heldout_pass1": after},
    ]


@pytest.fixture
def drawn(monkeypatch):
    """What each figure is drawn from, by its axes."""
    series = {}
    monkeypatch.setattr(charts, "lines", lambda lines, x, y: series.setdefault((x, y), lines) and "")
    return series


def test_seeds_are_averaged_and_recipes_kept_apart(tmp_path, drawn):
    for seed, after in enumerate([0.4, 0.5, 0.6]):
        trained(tmp_path / f"four-{seed}", log(after), seed=seed)
    trained(tmp_path / "four-3", log(0.9)[:2], finished=False, seed=3)
    trained(tmp_path / "eight", log(0.7, k=8), k=8)
    report = Report([tmp_path])
    eight, four = rows(report, "training")
    assert (eight["Run"], eight["Rollouts"], eight["Pass@1 after %"]) == ("policy (k=8)", 16, 0.7)
    assert (four["Run"], four["Seeds"], four["Pass@1 after %"].value) == ("policy (k=4)", 3, 0.5)
    assert four["Pass@1 after %"].low == pytest.approx(stats.ttest_1samp([0.4, 0.5, 0.6], 0).confidence_interval().low)
    assert "four-3 (left out)" in notes(report)
    curve = drawn["Rollouts", "Held-out Pass@1 %"][1]
    assert (curve.x, curve.y, curve.low, curve.high) == ([0, 8], pytest.approx([10, 50]), [10, 40], [10, 60])


def test_ablations_are_named_by_their_switch_and_other_problems_are_flagged(tmp_path, drawn):
    for name, switch in {"a": {}, "b": {"centering": False}, "c": {"outcome_only": True}}.items():
        trained(tmp_path / name, log(0.5), task=CONFIG["task"] | switch)
    report = Report([tmp_path])
    labels = ["policy", "policy (centering=false)", "policy (outcome_only=true)"]
    assert ([row["Run"] for row in rows(report, "training")], notes(report)) == (labels, "")
    trained(tmp_path / "d", log(0.5), dataset=CONFIG["dataset"] | {"seed": 7})
    assert "hold out different problems" in notes(Report([tmp_path]))


def test_a_metric_that_one_seed_lacks_at_a_step_is_the_others_mean(tmp_path, drawn):
    trained(tmp_path / "a", [{"step": 1, "length_right": 10}, {"step": 2, "length_right": 20}], seed=0)
    trained(tmp_path / "b", [{"step": 1, "accuracy": 0}, {"step": 2, "length_right": 40}], seed=1)
    Report([tmp_path])
    assert drawn["Step", "Tokens in right answers"][0].y == [10, 30]


def test_a_long_log_is_thinned(tmp_path, drawn):
    trained(tmp_path, [{"step": step, "loss": step % 2} for step in range(3000)], kind="prm")
    assert Report([tmp_path]).sections[0].title == "Reward-model fitting"
    assert drawn["Step", "loss"][0].y == [0.5] * 300


def test_training_runs_alone_make_a_page_with_curves(tmp_path):
    trained(tmp_path / "run", log(0.5))
    trained(tmp_path / "just-begun", [], finished=False, k=8)
    with (tmp_path / "run" / "training.jsonl").open("a") as file:
        file.write('{"step": 3, "accur')
    page = Report([tmp_path]).write(tmp_path / "report").read_text()
    assert page.count("<figure ") == 5
    assert 'alt="Accuracy of rollouts %, by step"' in page


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "training.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="has format 99"):
        Report([tmp_path])
