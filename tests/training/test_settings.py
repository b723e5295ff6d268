import json
from types import SimpleNamespace

import pytest
from training import tiny

from orchestrator import ConfigError, config
from orchestrator.answers import ChoiceAnswer, MathAnswer
from orchestrator.backends.rewards import network
from orchestrator.cli import main
from orchestrator.training import FitPRM, TrainSettings, train
from orchestrator.training.arguments import grpo_arguments
from orchestrator.training.data import load_data
from orchestrator.training.trainer import replica_of


def settings(*overrides):
    return config.load(overrides, schema=TrainSettings)


@pytest.fixture
def refusal(progrs, tmp_path, monkeypatch, capsys):
    """The command's one line of error. Loading any weights, or leaving any folder, fails the test."""
    for module in (network.__name__, "orchestrator.backends.hf.loading"):
        monkeypatch.setattr(f"{module}.load_weights", lambda *_, **__: pytest.fail("weights were loaded"))

    def run(*overrides, drop="?"):
        keys = [key for key in progrs if not key.startswith(drop)]
        assert main(["train", *keys, f"output={tmp_path / 'run'}", *overrides]) == 1
        assert not (tmp_path / "run").exists()
        return capsys.readouterr().err.splitlines()[-1]

    return run


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dataset=arithmetic", "dataset.path=mine.csv"], "add dataset=file"),
        (["trainer.hub_token=secret"], "HF_TOKEN"),
        (["k=1"], "set k to 2 or more"),
        (["batch_size=5"], "12 rollouts (task.problems=3 x k=4) must be a multiple of 5"),
        (["task.updates=5"], "must be a multiple of 5"),
        (["task.lambda_prm=1.5"], "a wrong rollout can outrank a right one"),
        (["sampling.temperature=0"], "rollouts are the same"),
        (["sampling.max_tokens=127"], "reads at most 128 tokens"),
        (["task.problems=10"], "only 9 to train on"),
        (["task.max_prompt_tokens=2"], "only 0 to train on"),
        (["heldout.size=12"], "leaves none"),
        (["prm=replay"], "cannot score new rollouts"),
        (["generator=openai"], "needs the policy's weights"),
        (["trainer.mask_truncated_completions=true"], "fixed by the method"),
        (["trainer.no_such_key=1"], "no_such_key"),
        (["report_to=[nowhere]"], "not an installed tracker"),
        (["task.lambda=1"], "did you mean task.lambda_prm?"),
    ],
)
def test_bad_settings_are_refused_before_any_model_loads(refusal, overrides, message):
    assert message in refusal(*overrides)


def test_the_batch_must_divide_among_the_processes(refusal, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "5")
    assert "5 process(es)" in refusal()
    assert "one process" in refusal("task=prm", drop="task.")


@pytest.mark.parametrize("prm", ["skywork", "judge"])
def test_rollouts_longer_than_the_reward_model_reads(refusal, tmp_path, prm):
    tiny.save_policy(tmp_path / "short", context=20)
    line = refusal(f"prm={prm}:{tmp_path / 'short'}", *(["prm.instruction="] if prm == "judge" else []))
    assert "short reads at most 20 tokens" in line and "a rollout up to 16" in line


def test_missing_gold_answers(refusal, tmp_path):
    file = tmp_path / "problems.jsonl"
    file.write_text('{"question": "1?"}\n{"question": "0?"}\n')
    assert "2 of the 2 problems in dataset have no gold answer" in refusal(f"dataset.path={file}")
    file.write_text('{"question": "1?", "answer": "0"}\n{"question": "0?", "answer": null}\n')
    assert "1 of the 2 problems" in refusal(f"dataset.path={file}")
    data = load_data(settings(f"dataset=file:{file}", "heldout=none", "skip_ungraded=true"))
    assert [task.gold for task in data.train.tasks] == ["0"]


def test_a_heldout_problem_in_the_training_set_however_it_is_spaced(refusal, tmp_path):
    (tmp_path / "test.csv").write_text("question,answer\n111111?,1\n 1 0 1？,1\n")
    line = refusal(f"heldout=file:{tmp_path / 'test.csv'}", drop="heldout")
    assert "1 training problem(s) are also in heldout, such as '101?'" in line
    file = tiny.save_problems(tmp_path / "train.jsonl", [4, 5, 6])
    data = load_data(settings(f"dataset=file:{file}", f"heldout=file:{tmp_path / 'test.csv'}", "skip_overlap=true"))
    assert [task.question for task in data.train.tasks] == ["100?", "110?"]


def test_a_split_keeps_copies_together_and_ignores_the_seed(tmp_path):
    file = tiny.save_problems(tmp_path / "twice.jsonl", [*range(20), *range(20)])
    first, second = (load_data(settings(f"dataset=file:{file}", f"seed={seed}")) for seed in (0, 1))
    assert first == second
    assert (len(first.train.tasks), len(first.heldout["heldout"].tasks)) == (36, 4)
    assert not set(first.train.tasks) & set(first.heldout["heldout"].tasks)


def test_rewards_use_the_datasets_grading_and_never_the_last_number(tmp_path):
    kind = load_data(settings("answer.tolerance=0.01", "answer.last_number=true")).train.kind
    assert (type(kind), kind.tolerance, kind.last_number) == (MathAnswer, 0.01, False)
    file = tmp_path / "choices.jsonl"
    file.write_text(json.dumps({"question": "Which?", "options": ["x", "y"], "answer": "B"}))
    assert isinstance(load_data(settings(f"dataset=file:{file}", "heldout=none")).train.kind, ChoiceAnswer)


def test_a_folder_that_holds_something_else_is_left_untouched(progrs, home, tmp_path):
    with pytest.raises(ConfigError, match="is not a training run"):
        train(progrs, output=str(home / "policy"))
    train([*progrs, "task.outcome_only=true"], output=str(tmp_path))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    other = tiny.save_problems(home / "other.jsonl", range(1, 13))
    for key, message in {
        "seed=1": "seed=0, not 1",
        "task.steps=1": "shortened",
        f"dataset.path={other}": "problems=",
    }.items():
        with pytest.raises(ConfigError, match=message):
            train([*progrs, "task.outcome_only=true", key], output=str(tmp_path))
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    (tmp_path / "training.json").write_text('{"format": 2}')
    with pytest.raises(ConfigError, match="is in format 2"):
        train(progrs, output=str(tmp_path))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("4", (4, True, True, True)),
        ("8", (8, True, True, True)),
        ("outcome_16", (16, False, True, True)),
        ("no_centering", (8, True, False, True)),
        ("no_coherence", (8, True, True, False)),
    ],
)
def test_the_papers_configs(name, expected, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("WORLD_SIZE", "8")
        paper = settings(f"experiment=progrs_{name}")
    assert (paper.k, paper.task.uses_prm, paper.task.centering, paper.task.coherence) == expected
    assert list(paper.heldout) == ["math500", "amc23", "aime24", "minerva_math", "olympiadbench"]
    assert (paper.generator.model, paper.dataset.label) == ("Qwen/Qwen2.5-Math-1.5B", "math_train")
    arguments = grpo_arguments(paper, paper.task, tmp_path)
    assert arguments.vllm_importance_sampling_mode == "token_truncate"
    assert (arguments.use_vllm, arguments.loss_type, arguments.epsilon, arguments.epsilon_high) == (
        True,
        "dapo",
        0.2,
        0.28,
    )
    assert arguments.generation_batch_size == 128 * paper.k
    fit = settings("experiment=progrs_prm")
    assert isinstance(fit.task, FitPRM) and (fit.output, fit.generator.model) == (
        paper.prm.model,
        paper.generator.model,
    )


def test_the_shards_of_one_model_are_seeded_alike():
    def replicas(mode):
        vllm = {"use_vllm": True, "vllm_mode": mode, "vllm_tensor_parallel_size": 2, "parallelism_config": None}
        return [replica_of(SimpleNamespace(process_index=rank, **vllm)) for rank in range(4)]

    assert (replicas("colocate"), replicas("server")) == ([0, 0, 1, 1], [0, 1, 2, 3])
