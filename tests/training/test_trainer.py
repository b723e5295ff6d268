import json
import os
import re
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from peft import PeftModel
from training import tiny
from training.spy import watching_the_loss
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from trl import GRPOConfig, GRPOTrainer

from orchestrator import ContextError, runtime
from orchestrator.answers import MathAnswer, read_answer
from orchestrator.backends import Scores, StepRequest
from orchestrator.backends.rewards import QuantilePRM
from orchestrator.cli import main
from orchestrator.steps import split_steps
from orchestrator.training import progrs_advantages, train
from orchestrator.training.trainer import SeedEachStep


def is_right(text):
    answer = read_answer(MathAnswer(last_number=False), text.removesuffix("<end>"))
    return text.endswith("<end>") and answer is not None and answer.value in ("1", "1.0")


def check_advantages(seen, fitted, **switches):
    """Regroup what the loss saw by its prompt, then grade and score it again."""
    prm, groups = QuantilePRM(str(fitted)), defaultdict(list)
    for row in seen:
        groups[row["step"], row["prompt"]].append(row)
    for (_, prompt), rows in groups.items():
        question = re.search(r"[01]+\?", prompt)[0]
        steps = [tuple(split_steps(row["text"].removesuffix("<end>"))) for row in rows]
        scores = [runtime.run(prm.score_steps(StepRequest(question, own))).values if own else [] for own in steps]
        expected = progrs_advantages([is_right(row["text"]) for row in rows], scores, **switches)
        assert len(rows) == 4
        assert [row["advantage"] for row in rows] == pytest.approx(expected, abs=1e-5)
    assert any(is_right(row["text"]) for row in seen)
    assert any(not row["text"].endswith("<end>") and row["advantage"] for row in seen)  # truncated, and not masked
    assert any(abs(sum(row["advantage"] for row in rows)) > 1e-3 for rows in groups.values())  # not centred again


@pytest.mark.parametrize("switches", [{}, {"centering": False}, {"coherence": False, "lambda_prm": 1.4}])
def test_the_loss_receives_progrs_advantages(progrs, fitted, tmp_path, switches):
    keys = [f"task.{key}={value}" for key, value in switches.items()]
    with watching_the_loss() as seen:
        train([*progrs, *keys, "task.updates=2", "batch_size=3", f"output={tmp_path}"])
    assert len(seen) == 24
    check_advantages(seen, fitted, **switches)


def test_two_processes_under_accelerate_with_a_group_that_straddles_them(progrs, fitted, tmp_path):
    """`--multi_gpu` makes accelerate start several processes, which without a GPU use the CPU."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free.getsockname()[1])]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", *address]
    command = [Path(__file__).with_name("spy.py"), tmp_path, "train", *progrs, f"output={tmp_path / 'run'}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([*launch, *command], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"seen-{rank}.json").read_text()) for rank in (0, 1))
    assert len(first) == len(second) == 12
    assert {row["prompt"] for row in first} & {row["prompt"] for row in second}
    check_advantages(first + second, fitted)
    rows = [json.loads(line) for line in (tmp_path / "run" / "training.jsonl").read_text().splitlines()]
    assert [row["rollouts"] for row in rows] == [0, 12, 24]
    assert rows[1]["accuracy"] == sum(is_right(row["text"]) for row in first + second if row["step"] == 0) / 12
    assert rows[2]["heldout_pass1"] in (0, 1 / 3, 2 / 3, 1)  # the padding of three problems to two ranks is not counted
    assert done.stdout.count("Saved.") == 1


def test_with_lambda_zero_the_updates_are_stock_trls(progrs, home, tmp_path):
    keys = ["task.lambda_prm=0", "task.updates=2", "batch_size=3", "prm.model=never/loaded", "heldout=none"]
    ours = train([key for key in progrs if "heldout" not in key] + keys, output=str(tmp_path / "ours")).path

    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(home / "policy"),
        AutoTokenizer.from_pretrained(home / "policy"),
    )
    model.generation_config = GenerationConfig(eos_token_id=1)
    batches = {"per_device_train_batch_size": 3, "gradient_accumulation_steps": 2, "steps_per_generation": 4}
    method = {"loss_type": "dapo", "epsilon_high": 0.28, "num_generations": 4, "max_completion_length": 16}
    rest = {"learning_rate": 0.01, "lr_scheduler_type": "constant", "max_steps": 4, "seed": 0, "save_strategy": "no"}
    stock = GRPOTrainer(
        model,
        lambda completion_ids, **_: [float(is_right(tokenizer.decode(ids))) for ids in completion_ids],
        GRPOConfig(str(tmp_path / "stock"), use_cpu=True, bf16=False, **batches, **method, **rest),
        Dataset.from_list([{"prompt": [{"role": "user", "content": f"{n:b}?"}]} for n in range(12)]),
        processing_class=tokenizer,
        callbacks=[SeedEachStep()],
    )
    stock.train()
    assert tiny.same(tiny.weights(ours), model.state_dict())
    assert not tiny.same(tiny.weights(ours), tiny.weights(home / "policy"))


def test_the_reward_model_stays_frozen(progrs, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.backends.rewards.network.pack_linear_layers", lambda _: None)
    readers, load, on_disk = [], QuantilePRM.load, tiny.weights(fitted)
    monkeypatch.setattr(QuantilePRM, "load", lambda prm: readers.append(load(prm)) or readers[-1])
    train([*progrs, f"output={tmp_path}"])
    (reader,) = readers
    for name, parameter in reader.backbone.named_parameters():
        assert torch.equal(parameter, on_disk[f"model.{name}"])
        assert parameter.grad is None and not parameter.requires_grad
    hidden = torch.randn(5, 64)
    assert torch.equal(reader.log_odds(hidden), load(QuantilePRM(str(fitted))).log_odds(hidden))
    assert tiny.same(on_disk, tiny.weights(fitted))


class Stop(Exception):
    pass


def stop_at(step):
    def on_row(row):
        if row["step"] == step:
            raise Stop

    return on_row


@pytest.mark.parametrize(("rank", "save_every"), [(0, 2), (2, 3)])
def test_an_interrupted_run_resumes_exactly(progrs, tmp_path, rank, save_every):
    """Three steps make an epoch, so one case resumes inside an epoch and one between two."""
    keys = [*progrs, "task.steps=7", "task.updates=2", "task.eval_every=2", f"{save_every=}", f"lora.rank={rank}"]
    whole = train(keys, output=str(tmp_path / "whole"))
    with pytest.raises(Stop):
        train(keys, on_row=stop_at(5), output=str(tmp_path / "parts"))
    (tmp_path / "parts" / "checkpoints" / "checkpoint-12").mkdir()  # one that was being written
    with (tmp_path / "parts" / "training.jsonl").open("a") as log:
        log.write('{"step": 6, "accur')
    again = []
    parts = train(keys, on_row=again.append, output=str(tmp_path / "parts"))
    assert again[0]["step"] == 4 // save_every * save_every + 1
    assert tiny.same(tiny.weights(whole.path), tiny.weights(parts.path))
    assert parts.rows() == whole.rows()


def test_a_finished_run_is_left_alone_but_can_be_extended(progrs, tmp_path):
    first, rows = train(progrs, output=str(tmp_path / "parts")), []
    after_two = tiny.weights(first.path)
    train(progrs, on_row=rows.append, output=str(first.path))
    assert not rows
    record = first.path / "training.json"  # as if stopped between the last checkpoint and the saved model
    record.write_text(record.read_text().replace('"finished": true', '"finished": false'))
    (first.path / "model.safetensors").unlink()
    assert [row["step"] for row in train(progrs, output=str(first.path)).rows()] == [0, 1, 2]
    assert tiny.same(after_two, tiny.weights(first.path))
    longer, whole = (train([*progrs, "task.steps=3"], output=str(tmp_path / name)) for name in ("parts", "whole"))
    assert tiny.same(tiny.weights(longer.path), tiny.weights(whole.path))


def test_training_raises_heldout_accuracy_and_logs_each_figure(progrs, tmp_path):
    folder = train([*progrs, "task.steps=12", "k=8", "task.eval_samples=20", f"output={tmp_path}"])
    rows = folder.rows()
    assert [row["step"] for row in rows] == list(range(13))
    assert rows[-1]["heldout_pass1"] > rows[0]["heldout_pass1"] + 0.3
    figures = {"accuracy", "length_right", "length_wrong", "steps_per_chain", "prm_right", "prm_wrong", "loss"}
    assert figures | {"truncated_share", "rollouts", "heldout_pass1"} <= {name for row in rows for name in row}
    state = json.loads((folder.checkpoints / "checkpoint-12" / "trainer_state.json").read_text())
    assert figures <= {name for row in state["log_history"] for name in row}  # what trackers are given
    assert json.loads((tmp_path / "training.json").read_text())["config"]["k"] == 8


def test_a_lora_run_with_the_default_judge_answers_through_solve(base, home, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("trl.trainer.base_trainer.send_telemetry", lambda **_: pytest.fail("telemetry"))
    assert main(["train", *base, "task.steps=2", "prm.instruction="]) == 0
    output = Path(capsys.readouterr().out.split("generator.model=")[1].strip())
    ids = torch.tensor([[2, 10, 12, 1, 3]])
    start, merged = (AutoModelForCausalLM.from_pretrained(folder) for folder in (home / "policy", output))
    assert not torch.allclose(merged(ids).logits, start(ids).logits, atol=1e-3)
    assert torch.allclose(
        merged(ids).logits, PeftModel.from_pretrained(start, output / "adapter")(ids).logits, atol=1e-5
    )
    assert main(["solve", "1?", f"generator.model={output}", "k=16", "sampling.max_tokens=16", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["answer"] is not None


def test_a_step_in_which_no_rollout_gets_to_an_answer_has_a_finite_loss(progrs, tmp_path):
    with watching_the_loss() as seen:
        folder = train([*progrs, "sampling.max_tokens=1", f"output={tmp_path}"])
    last = folder.rows()[-1]
    assert last["truncated_share"] > 0.8 and last["accuracy"] == 0  # the rest are an end token alone
    assert sum(row["advantage"] for row in seen) == pytest.approx(0, abs=1e-5)
    assert abs(last["loss"]) < 1 and last["grad_norm"] < 1e3


def test_each_heldout_set_is_reported(progrs, tmp_path):
    sets = {
        name: {"_target_": "orchestrator.datasets.Dataset", "path": str(tmp_path / f"{name}.jsonl")}
        for name in ("possible", "impossible")
    }
    tiny.save_problems(tmp_path / "possible.jsonl", range(20, 90))
    tiny.save_problems(tmp_path / "impossible.jsonl", range(20, 25), gold="77")
    keys = [key for key in progrs if "heldout" not in key]
    row = train([*keys, "task.steps=1"], heldout={"name": "none", **sets}, output=str(tmp_path / "run")).rows()[0]
    assert row["heldout_pass1/impossible"] == 0 < row["heldout_pass1/possible"] == 2 * row["heldout_pass1"]


def test_a_chain_that_the_reward_model_cannot_read_is_counted_and_the_run_goes_on(progrs, tmp_path, caplog):
    class ShortSighted:
        async def score_steps(self, request):
            if len(request.steps) > 1:
                raise ContextError("the chain has 9 tokens, but it reads at most 8")
            return Scores([0.5])

    rows = train(progrs, prm=ShortSighted(), output=str(tmp_path)).rows()
    assert 0 < rows[1]["unscored_share"] < 1
    assert "reads at most 8" in caplog.text
