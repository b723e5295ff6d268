import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import SMALL_MODEL
from experiments.kit import CALLS, dice, findings, problems, rows, start
from hypothesis import given
from hypothesis import strategies as st
from loopback import Loopback, Reply

from orchestrator import OrchestratorError
from orchestrator.backends import Chunk, Spend, ToolCall
from orchestrator.cli import main
from orchestrator.experiments import run
from orchestrator.experiments.folder import RunFolder
from orchestrator.experiments.job import plan
from orchestrator.store import Store
from orchestrator.store.entries import decode, encode

pytestmark = pytest.mark.usefixtures("scratch")


def texts(summary):
    return [[chain["text"] for chain in row["candidates"]] for row in rows(summary)]


@pytest.mark.parametrize("reproduces", [True, False])
def test_a_sweep_pays_for_each_chain_once(reproduces):
    sweep = [*problems(4), "strategy=sc,usc,picsar,prm,deepconf,self_certainty", "k=2,5"]
    summaries = run(sweep, sweep=True, generator=dice(reproduces=reproduces), prm=dice())
    assert CALLS["chain"] == CALLS["score"] == CALLS["steps"] == 4 * 5
    largest = max(map(texts, summaries), key=lambda pools: len(pools[0]))
    for summary in summaries:
        assert texts(summary) == [pool[: summary["config"]["k"]] for pool in largest]
        tokens = [summary[part]["generated_tokens"] for part in ("paid", "store_saved", "usage")]
        assert tokens[0] + tokens[1] == tokens[2]


@pytest.mark.parametrize("reproduces", [True, False])
@pytest.mark.parametrize("strategy", ["greedy", "sc", "usc", "picsar", "prm", "p_true", "adaptive", "deepconf"])
def test_a_stored_run_calls_nothing_and_reports_what_a_fresh_one_did(strategy, reproduces):
    overrides, generator = [*problems(3), f"strategy={strategy}"], dice(reproduces=reproduces, window=1200)
    [cold] = run(overrides, generator=generator, output="cold")
    CALLS.clear()
    [warm] = run(overrides, generator=generator, output="warm")
    assert not CALLS
    assert findings(warm) == findings(cold)
    assert (warm["paid"]["generated_tokens"], cold["store_saved"]["generated_tokens"]) == (0, 0)


@pytest.mark.parametrize("reproduces", [True, False])
def test_an_identical_pruned_run_is_stored_too(reproduces):
    overrides, generator = [*problems(8), "strategy=picsar", "prune=true"], dice(reproduces=reproduces)
    [cold] = run(overrides, generator=generator, output="cold")
    CALLS.clear()
    [warm] = run(overrides, generator=generator, output="warm")
    assert not CALLS
    assert texts(warm) == texts(cold)
    assert [row["selected"] for row in rows(warm)] == [row["selected"] for row in rows(cold)]
    assert warm["usage"]["generated_tokens"] == cold["usage"]["generated_tokens"]


def test_the_survivors_of_pruning_are_reused_only_where_a_seed_reproduces_the_rest():
    overrides = [*problems(8), "strategy=picsar"]
    [pruned] = run([*overrides, "prune=true"], generator=dice())
    cut = sum(chain["finish_reason"] == "pruned" for row in rows(pruned) for chain in row["candidates"])
    CALLS.clear()
    [full] = run(overrides, generator=dice())
    assert 0 < CALLS["chain"] == cut < 48
    assert findings(full) == findings(run(overrides, generator=dice(), store=None, output="fresh")[0])

    run([*overrides, "prune=true"], generator=dice(reproduces=False))
    CALLS.clear()
    run(overrides, generator=dice(reproduces=False))
    assert CALLS["chain"] == 48


@pytest.mark.parametrize("strategy", ["picsar", "sc"])
def test_what_pruning_would_save_is_what_it_saves_cold_or_warm(strategy):
    overrides = [*problems(12), f"strategy={strategy}", "k=9"]
    [full] = run(overrides, generator=dice())
    CALLS.clear()
    [warm] = run([*overrides, "prune=true"], generator=dice())
    assert not CALLS
    [cold] = run([*overrides, "prune=true", "store=null", "output=cold"], generator=dice(pace=10))
    assert [row["answer"] for row in rows(warm)] == [row["answer"] for row in rows(full)]
    assert warm["usage"] == full["pruned_usage"]
    assert warm["usage"]["generated_tokens"] < 0.9 * full["usage"]["generated_tokens"]
    assert warm["usage"]["generated_tokens"] == pytest.approx(cold["usage"]["generated_tokens"], rel=0.2)
    assert (warm["oracle"], warm["mean_sample"], warm["pruned_usage"]) == (None, None, None)


def test_each_evaluator_and_each_tier_has_its_own_entries():
    overrides = [*problems(3), "k=2"]
    first, second = (run(overrides, generator=dice(), evaluator=dice(sides=sides))[0] for sides in (7, 8))
    assert (texts(first), CALLS["chain"], CALLS["score"]) == (texts(second), 6, 12)
    climbing = {"strategy": "sc", "generator": dice(sides=999), "escalate": [dice(sides=1)]}
    cold, warm = (run(overrides, output=name, **climbing)[0] for name in ("cold", "warm"))
    assert (cold["accuracy"], {row["tier"] for row in rows(cold)}, CALLS["chain"]) == (1.0, {1}, 6 + 12)
    assert findings(warm) == findings(cold)


def test_a_budget_cuts_stored_chains_too():
    overrides = [*problems(4), "strategy=sc"]
    [full] = run(overrides, generator=dice())
    [limited] = run([*overrides, "budget.tokens=60"], generator=dice())
    assert {row["limit"] for row in rows(limited)} == {"token budget"}
    assert limited["usage"]["generated_tokens"] < full["usage"]["generated_tokens"] / 2


def test_of_a_remote_pool_only_the_chain_that_failed_is_redrawn():
    statuses = iter([200, 500])
    with Loopback(lambda body: Reply("\\boxed{1}", status=next(statuses, 200))) as server:
        overrides = [*problems(1), *server.overrides(), "generator.retries=0", "strategy=sc", "k=3"]
        [first] = run(overrides)
        assert (first["failed"], first["failed_chains"], server.count) == (0, 1, 3)
        [second] = run(overrides)
    assert (second["failed_chains"], server.count, len(rows(second))) == (0, 4, 1)


def test_remote_chains_are_drawn_with_what_a_later_run_needs():
    with Loopback() as server:
        overrides = [*problems(2), *server.overrides(), "k=3"]
        run([*overrides, "strategy=sc"])
        run([*overrides, "strategy=reasoning_only"])
        assert server.count == 6
        run([*overrides, "strategy=sc,deepconf", "seed=1"], sweep=True)
        assert server.count == 12


def test_solve_shares_a_store_with_run_only_when_asked(capsys):
    with Loopback() as server:
        overrides = [*server.overrides(), "strategy=sc", "k=3"]
        assert main(["solve", "Question 0?", *overrides, "prune=false"]) == 0
        assert (server.count, list(Path().iterdir())) == (3, [])
        assert main(["solve", "Question 0?", *overrides, "prune=false", "store=s.sqlite"]) == 0
        run([*problems(2), *overrides, "store=s.sqlite"])
        capsys.readouterr()
        assert main(["solve", "Question 1?", *overrides, "store=s.sqlite", "--json"]) == 0
    assert (server.count, json.loads(capsys.readouterr().out)["answer"]) == (9, "4")


def test_stored_chains_cost_what_fresh_ones_would():
    with Loopback() as server:
        overrides = [*problems(2), *server.overrides(), "strategy=sc", "generator.input_price=0"]
        [cold] = run([*overrides, "generator.output_price=1000", "output=cold"])
        [dearer] = run([*overrides, "generator.output_price=3000", "output=dearer"])
    assert server.count == 12
    assert cold["usage"]["cost"] == cold["paid"]["cost"] == pytest.approx(12 * 4 * 0.001)
    assert dearer["usage"]["cost"] == dearer["store_saved"]["cost"] == pytest.approx(12 * 4 * 0.003)


@pytest.mark.parametrize(
    "change",
    [
        "seed=1",
        "sampling.temperature=0.8",
        "sampling.top_p=0.9",
        "sampling.top_k=5",
        "sampling.max_tokens=99",
        "sampling.thinking=false",
        "sampling.extra.min_p=0.1",
        "answer.instruction=Be brief.",
        "generator.sides=4",
    ],
)
def test_whatever_changes_a_chain_is_in_its_key(change):
    Path("conf/generator").mkdir(parents=True)
    Path("conf/generator/dice.yaml").write_text(json.dumps(dice()))
    overrides = [*problems(1), "generator=dice", "strategy=sc", "k=2"]
    run(overrides, "conf")
    run([*overrides, change], "conf")
    assert CALLS["chain"] == 4


def test_a_local_models_key_follows_its_files_and_not_its_machine():
    def key(*overrides):
        return plan(["generator.model=model", *overrides])[0].provenance.keys.generators[0]

    Path("model").mkdir()
    Path("model/model.safetensors").write_text("before")
    before = key()
    assert before == key("generator.batch_size=3", "generator.device=cpu", "generator.cache_gb=1", "concurrency=2")
    assert before != key("generator.dtype=bfloat16")
    Path("model/model.safetensors").write_text("retrained")
    assert before != key()


class Plain:
    def __init__(self, answer, api_key):
        self.parts = [answer]

    async def stream(self, request):
        yield Chunk(f"\\boxed{{{self.parts[0]}}}", [-1.0], "stop")


def test_a_plain_class_is_known_by_its_arguments_and_its_secrets_are_not_saved():
    for answer in ("1", "2"):
        generator = {"_target_": f"{__name__}.Plain", "answer": answer, "api_key": "hunter2"}
        [summary] = run([*problems(1), "strategy=greedy"], generator=generator)
        assert rows(summary)[0]["answer"] == answer
        assert "hunter2" not in json.dumps(summary)


def test_parallel_processes_share_a_new_store():
    with Loopback() as server:
        overrides = [*problems(10), *server.overrides(), "strategy=sc", "k=2"]
        processes = [start(*overrides, f"seed={seed}") for seed in range(2)]
        assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
        run([*overrides, "seed=0,1", "output=again"], sweep=True)
    assert server.count == 2 * 10 * 2


def test_a_file_that_is_not_this_versions_store_is_refused_and_left_alone():
    Path("notes").write_text("my notes " * 100)
    with closing(sqlite3.connect("other")) as connection:
        connection.execute("CREATE TABLE mine (x)")
    Store("newer").close()
    with closing(sqlite3.connect("newer")) as connection:
        connection.execute("PRAGMA user_version = 99")
    for name, cause in {"notes": "not a database", "other": "another program's", "newer": "has format 99"}.items():
        before = Path(name).read_bytes()
        with pytest.raises(OrchestratorError, match=cause):
            Store(name)
        assert Path(name).read_bytes() == before


@given(st.text(st.characters()), st.lists(st.floats(max_value=0)), st.none() | st.floats(0, 9))
def test_a_chain_survives_its_bytes_exactly(text, logprobs, cost):
    chain = Chunk(text, logprobs, "stop", 3, [text], logprobs, logprobs, 1, [ToolCall("f", text)], Spend(1, 2, cost))
    chain.token_ids = list(range(len(logprobs)))
    assert decode(encode(chain)) == chain


def test_a_stored_sweep_of_a_real_model_never_imports_torch(small_model):
    overrides = [*problems(["What is 2 + 3? Be brief."]), "strategy=usc,picsar,prm,self_certainty", "k=2"]
    overrides += ["answer.instruction=", "sampling.max_tokens=40"]
    cold = run(overrides, sweep=True, generator=small_model, output="cold")
    overrides += [f"generator.model={SMALL_MODEL}", "generator.dtype=float32", "output=warm"]
    script = (
        f"import sys, orchestrator.experiments as e; e.run({overrides}, sweep=True); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert sum(summary["usage"]["evaluator_calls"] for summary in cold) >= 3
    for summary in cold:
        assert findings(Path("warm") / Path(summary["folder"]).name) == findings(summary)
        assert len(summary["revisions"][SMALL_MODEL]) == 40
    folder = RunFolder(cold[0]["folder"])
    [row] = folder.rows()
    for chain, tokens in zip(row["candidates"], folder.tokens(row), strict=True):
        assert "".join(tokens.pieces) == chain["text"]
        assert sum(tokens.logprobs) == pytest.approx(chain["scores"]["reasoning_logprob"], abs=1e-4)
