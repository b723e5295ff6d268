"""A server's model, and a local model's precision, are part of what is stored."""

import json
from pathlib import Path

import pytest
from experiments.kit import problems, rows
from loopback import MODEL, Loopback, question

from orchestrator import ConfigError
from orchestrator.backends import HF
from orchestrator.cli import main
from orchestrator.experiments import run
from orchestrator.experiments.job import plan
from orchestrator.experiments.survey import surveyed

pytestmark = pytest.mark.usefixtures("scratch")


class Swappable(Loopback):
    """The model "right" is right, and any other wrong. `chains` leaves out any call that asks who it is."""

    def __init__(self, tells=True):
        super().__init__(self._reply)
        self.tells, self.chains = tells, 0
        self.load("right")

    def load(self, model):
        self.model, self.root = model, model if self.tells else None

    def run(self, *overrides, sweep=False):
        common = [*problems(3), *self.overrides(), "generator.retries=0", "strategy=sc", "k=2"]
        return run([*common, *overrides], sweep=sweep)[-1]

    def _reply(self, body):
        self.chains += question(body).startswith("Question")
        return f"\\boxed{{{1 if self.model == 'right' else 2}}}"


def test_another_model_behind_the_same_name_gets_its_own_chains_and_folder(caplog):
    with Swappable() as server:
        first = server.run()
        server.load("wrong")
        second = server.run()
        assert (first["accuracy"], second["accuracy"], server.chains) == (1.0, 0.0, 12)
        assert second["folder"] == first["folder"] + "-2"
        assert "another version of loopback-model" in caplog.text
        assert server.run("output=again")["accuracy"] == 0.0
        server.load("right")
        assert (server.run()["folder"], server.run("output=back")["accuracy"]) == (first["folder"], 1.0)
    assert server.count == 12
    assert "right" in first["revisions"][MODEL]


def test_a_folder_is_not_resumed_with_another_model_unless_asked():
    with Swappable() as server:
        server.run("output=o", "cap.tokens=1")
        server.load("wrong")
        with pytest.raises(ConfigError, match=r"o holds a run with another version of loopback-model=.*right.*wrong"):
            server.run("output=o")
        assert (len(rows("o")), server.chains) == (1, 2)
        assert server.run("output=o", "reuse=true")["complete"]


def test_a_judges_model_counts_too():
    with Swappable() as server, Loopback(lambda body: "Response 1") as judge:
        for root, calls in [("a", 3), ("a", 3), ("b", 6)]:
            judge.root = root
            summary = server.run("strategy=usc", *judge.overrides("evaluator"))
            assert (server.chains, judge.count) == (6, calls)
    assert len(summary["revisions"]) == 2


def test_where_nothing_can_tell_chains_serve_one_command_or_a_request():
    with Swappable(tells=False) as server:
        first = server.run("k=2,3", sweep=True)
        assert (server.chains, server.count) == (9, 10)
        server.load("wrong")
        second = server.run("k=2,3", sweep=True)
        assert (first["accuracy"], second["accuracy"], server.chains) == (1.0, 0.0, 18)
        assert server.run("k=3", "reuse=true")["folder"] == second["folder"]
        assert (server.run("output=asked", "reuse=true")["accuracy"], server.chains) == (0.0, 18)
        server.run("output=unasked")
        assert server.chains == 24


def test_where_nothing_can_tell_an_unfinished_sweep_resumes_as_one_command(capsys):
    with Swappable(tells=False) as server:
        assert not server.run("k=2,3,4", "cap.tokens=7", sweep=True)["complete"]
        assert server.run("k=2,3,4", sweep=True)["complete"]
        assert (server.chains, len(list(Path("runs").glob("problems-*")))) == (12, 3)
        arguments = ["run", *problems(3), *server.overrides(), "strategy=greedy", "output=o"]
        assert [main(arguments), main(arguments), server.chains] == [0, 0, 15]
    assert "taken to be the same model's: 3" in capsys.readouterr().out


def test_with_its_server_down_a_run_is_served_by_the_store_and_adds_nothing_to_it():
    with Swappable() as server:
        server.run()
    assert server.run("output=offline")["accuracy"] == 1.0
    with pytest.raises(ConfigError, match="that the server is running"):
        server.run("k=3")


def test_the_precision_that_auto_picks_is_in_the_key_and_the_folder(monkeypatch):
    def job(precision, *overrides):
        monkeypatch.setattr(HF, "precision", precision)
        return surveyed(plan(["generator.model=model", *overrides]))[0]

    Path("model").mkdir()
    on_cpu, on_gpu, again = (job(precision) for precision in ("float32", "bfloat16", "float32"))
    keys = [job.provenance.keys.generators[0].keys for job in (on_cpu, on_gpu, again)]
    assert keys[0] == keys[2]
    assert not set(keys[0]) & set(keys[1])
    assert on_gpu.differs_from(json.loads(json.dumps(on_cpu.manifest))) == (
        "another version of model (precision)=float32, not bfloat16"
    )
    assert not job("bfloat16", "generator.dtype=bfloat16").provenance.marks


def test_an_adapter_is_another_model_on_another_base():
    def key():
        return surveyed(plan(["generator.model=adapter"]))[0].provenance.keys.generators[0].keys[0]

    for path, text in {
        "adapter/adapter_config.json": '{"base_model_name_or_path": "base"}',
        "base/config.json": "{}",
    }.items():
        Path(path).parent.mkdir()
        Path(path).write_text(text)
    before = key()
    assert key() == before
    Path("base/model.safetensors").write_text("retrained")
    assert key() != before
