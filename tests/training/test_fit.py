import json

import pytest
import torch
from rewards import checkpoints
from training import tiny
from transformers import AutoTokenizer, LlamaConfig, LlamaModel

from orchestrator import ConfigError, InputError, runtime
from orchestrator.backends import Capability, Chunk, StepRequest
from orchestrator.backends.rewards import QuantilePRM, QwenPRM
from orchestrator.training import train
from orchestrator.training.data import Task
from orchestrator.training.fit import pinball_loss
from orchestrator.training.folder import read_lines
from orchestrator.training.labels import prefixes
from orchestrator.training.rollouts import Rollout


def score(folder, question, steps, **keys):
    return runtime.run(QuantilePRM(str(folder), **keys).score_steps(StepRequest(question, steps))).values


class Fork:
    """A policy whose first step settles its fate: after "a" it always ends right, and after "b" never."""

    capabilities = frozenset({Capability.GENERATE, Capability.PREFIX})

    def __init__(self, fail_after=None):
        self.requests, self.fail_after = [], fail_after

    async def stream(self, request):
        self.requests.append(request)
        if self.fail_after and len(self.requests) > self.fail_after:
            raise InputError("stopped")
        first = request.prefix[:1] or "ab"[request.seed % 2]
        whole = f"{first}\nc\n\\boxed{{{1 if first == 'a' else 2}}}"
        yield Chunk(whole.removeprefix(request.prefix), tokens=6, finish_reason="stop")


@pytest.fixture
def fit(base, home):
    return [*base, "task=prm", f"task.backbone={home / 'policy'}", "task.continuations=2", "learning_rate=0.003"]


def test_the_pinball_loss_is_least_at_the_quantiles():
    success, grid = torch.arange(101) / 100, torch.tensor([0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0])
    best = min(torch.cartesian_prod(grid, grid, grid), key=lambda guess: pinball_loss(guess.expand(101, 3), success))
    assert best.tolist() == pytest.approx([0.1, 0.5, 0.9])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n\n b \n\na", ["a\n\n", "a\n\n b \n\n"]),
        ("<think>b\nb</think>b\nb", ["<think>b\nb</think>b\n"]),
        ("one step", []),
    ],
)
def test_prefixes_are_the_text_as_written(text, expected):
    assert prefixes(Rollout(Task("?", "?", "1"), text, 9, False)) == expected


@pytest.mark.parametrize("rank", [0, 16])
def test_a_fit_learns_which_prefixes_succeed(fit, tmp_path, rank):
    policy = Fork()
    folder = train(
        [*fit, f"lora.rank={rank}", "task.epochs=24", "save_every=500"], generator=policy, output=str(tmp_path)
    )
    for chain in (chain for line in read_lines(folder.labels) for chain in line["chains"]):
        assert chain["success"] == [float(chain["steps"][0] == "a")] * 3
    assert len(set(map(repr, policy.requests))) == len(policy.requests)  # a shared prefix is continued once
    assert all(request.sampling.max_tokens <= 16 for request in policy.requests)
    assert min(score(tmp_path, "11?", ("a", "c"))) > 0.6 > 0.2 > max(score(tmp_path, "11?", ("b", "c")))
    assert folder.rows()[-1]["heldout_pinball"] < folder.rows()[-1]["heldout_pinball_constant"] * 0.7


def test_a_fitted_model_agrees_with_an_independent_forward_pass(fitted):
    weights, tokenizer = tiny.weights(fitted), AutoTokenizer.from_pretrained(fitted)
    backbone = LlamaModel(LlamaConfig.from_pretrained(fitted))
    backbone.load_state_dict({name[6:]: weight for name, weight in weights.items() if name.startswith("model.")})
    ids = torch.tensor(tokenizer.encode("<user>10?<end><assistant>ab<extra_0>\\boxed{1}<extra_0>"))
    hidden = backbone(ids[None]).last_hidden_state[0, ids == len(tokenizer) - 1]
    inner = (hidden @ weights["score.0.weight"].T + weights["score.0.bias"]).relu()
    expected = (inner @ weights["score.2.weight"].T + weights["score.2.bias"]).sigmoid()
    for column, quantile in enumerate([0.1, 0.5, 0.9]):
        scores = score(fitted, "10?", ("ab", "\\boxed{1}"), quantile=quantile)
        assert scores == pytest.approx(expected[:, column].tolist(), rel=1e-3)
    with pytest.raises(ConfigError, match="use prm=quantile"):
        runtime.run(QwenPRM(str(fitted)).score_steps(StepRequest("10?", ("ab",))))


def test_a_fit_on_qwens_reward_model_starts_from_its_scores(fit, tmp_path):
    (tmp_path / "qwen").mkdir()
    reference = checkpoints.qwen(tmp_path / "qwen")
    keys = [f"task.backbone={tmp_path / 'qwen'}", "learning_rate=1e-12", "task.epochs=1"]
    folder = train([*fit, *keys], generator=Fork(), output=str(tmp_path / "fit"))
    assert score(folder.path, *checkpoints.CHAINS[0]) == pytest.approx(reference(*checkpoints.CHAINS[0]), abs=1e-4)


def test_labelling_resumes_and_its_labels_serve_another_fit(fit, tmp_path):
    keys, policy = [*fit, "task.concurrency=1", "task.epochs=1"], Fork()
    whole = train(keys, generator=policy, output=str(tmp_path / "whole"))
    with pytest.raises(InputError, match="stopped"):
        train(keys, generator=Fork(fail_after=40), output=str(tmp_path / "parts"))
    with (tmp_path / "parts" / "labels.jsonl").open("a") as file:
        file.write(json.dumps({"question": "torn"})[:9])
    parts = train(keys, generator=(rest := Fork()), output=str(tmp_path / "parts"))
    assert 0 < len(rest.requests) < len(policy.requests)
    assert tiny.same(tiny.weights(whole.path), tiny.weights(parts.path))

    train(
        [*keys, f"task.labels={whole.path}", "lora.rank=0"], generator=(idle := Fork()), output=str(tmp_path / "next")
    )
    assert not idle.requests
    with pytest.raises(ConfigError, match=r"sampling\.temperature=1\.0, not 0\.5"):
        train(
            [*keys, f"task.labels={whole.path}", "sampling.temperature=0.5"], generator=idle, output=str(tmp_path / "x")
        )


def test_a_policy_that_never_succeeds_gives_nothing_to_fit(fit, tmp_path):
    file = tiny.save_problems(tmp_path / "hard.jsonl", range(6), gold="77")
    with pytest.raises(InputError, match="nothing to fit"):
        train([*fit, f"dataset.path={file}"], generator=Fork(), output=str(tmp_path / "fit"))
