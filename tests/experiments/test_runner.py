import json
import resource
import signal
from pathlib import Path

import pytest
from experiments.kit import CALLS, dice, findings, problems, rows, start
from loopback import Loopback, Reply, question

from orchestrator import ConfigError, InputError
from orchestrator.cli import main
from orchestrator.experiments import run
from orchestrator.experiments.folder import RunFolder, find_runs
from orchestrator.experiments.job import plan
from orchestrator.experiments.writer import Writer

RIGHT = "It is \\boxed{1}"  # three tokens
pytestmark = pytest.mark.usefixtures("scratch")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_replayed_run_adds_up():
    pools = [("1", ["1", "1", "2"]), ("1", ["2", "2", "1"]), ("1", ["2", "3", "3"]), (None, ["1", "1", "1"])]
    lines = [
        {"question": f"Q{at}", "answer": gold, "candidates": [{"text": f"\\boxed{{{a}}}", "tokens": 5} for a in said]}
        for at, (gold, said) in enumerate(pools)
    ]
    lines[2]["candidates"][0]["finish_reason"] = "length"
    Path("pool.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert (
        main(["run", "generator=replay:pool.jsonl", "dataset=file:pool.jsonl", "strategy=sc", "k=3", "output=o"]) == 0
    )
    summary = RunFolder("o").summary
    assert [(row["id"], row["correct"]) for row in rows("o")] == [("1", True), ("2", False), ("3", False), ("4", None)]
    assert [chain["correct"] for chain in rows("o")[1]["candidates"]] == [False, False, True]
    counts = [summary[name] for name in ("format", "problems", "graded", "failed", "complete")]
    shares = [summary[name] for name in ("accuracy", "mean_sample", "oracle", "truncated_share")]
    assert (counts, shares) == ([1, 4, 3, 0, True], pytest.approx([1 / 3, 1 / 3, 2 / 3, 1 / 12]))
    assert (summary["usage"]["generated_tokens"], summary["pruned_usage"]["generated_tokens"]) == (60, 45)
    assert summary["config"]["prune"] is False
    assert "reasoning-orchestrator" in summary["versions"]


def test_a_sweep_fills_a_folder_per_job_and_can_be_extended():
    overrides = [*problems(2), "output=sweep", "store=null"]
    run([*overrides, "strategy=sc", "k=2,3"], sweep=True, generator=dice())
    CALLS.clear()
    run([*overrides, "k=3,2,4", "strategy=sc"], sweep=True, generator=dice())
    assert [folder.summary["config"]["k"] for folder in find_runs("sweep")] == [2, 3, 4]
    assert CALLS["chain"] == 2 * 4
    assert not Path("runs").exists()


def test_a_sweep_is_checked_whole_before_any_of_it_runs():
    with Loopback() as server, pytest.raises(ConfigError, match="score a given text"):
        run([*problems(2), *server.overrides(), "strategy=sc,picsar"], sweep=True)
    assert not server.count
    assert not Path("runs").exists()


def test_another_config_never_touches_a_runs_folder():
    overrides = [*problems(2), "strategy=sc", "output=o"]
    run(overrides, generator=dice())
    before = contents("o")
    with pytest.raises(ConfigError, match="o holds a run with k=6, not 3; choose another output"):
        run([*overrides, "k=3"], generator=dice())
    with pytest.raises(ConfigError, match=r"generator\.sides=3, not 4"):
        run(overrides, generator=dice(sides=4))
    problems(["Another question?", "Question 1?"])
    with pytest.raises(ConfigError, match="the dataset has changed"):
        run(overrides, generator=dice())
    assert contents("o") == before
    problems(2)
    run([*overrides, "concurrency=1", "store=null", "cap.tokens=9999"], generator=dice())
    assert contents("o")["results.jsonl"] == before["results.jsonl"]


def test_foreign_files_and_a_second_writer_are_refused():
    Path("theirs").mkdir()
    Path("theirs/results.jsonl").write_text("mine")
    with pytest.raises(ConfigError, match="unknown origin"):
        run(generator=dice(), output="theirs")
    with pytest.raises(ConfigError, match="is a file"):
        run(generator=dice(), output="theirs/results.jsonl")
    with Writer(plan(values={"generator": dice()})[0]).opened(), pytest.raises(ConfigError, match="another process"):
        run(generator=dice())


def test_a_folder_of_another_format_is_named_as_such():
    [summary] = run(problems(1), generator=dice(), output="o")
    Path("o/run.json").write_text(json.dumps(summary | {"format": 2}))
    with pytest.raises(InputError, match="has format 2"):
        run(problems(1), generator=dice(), output="o")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_only_what_was_in_flight(signal_number):
    stalling = {"Question 4?", "Question 5?"}
    with Loopback(lambda body: Reply(RIGHT, fault="stall" if question(body)[:11] in stalling else None)) as server:
        overrides = [*problems(9), *server.overrides(), "strategy=sc", "k=2", "concurrency=2", "store=null", "output=o"]
        process = start(*overrides, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        assert server.wait_until(lambda: server.count == 12)
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
        assert (len(rows("o")), RunFolder("o").summary) == (4, None)
        stalling.clear()
        [summary] = run(overrides)
    assert server.count == 12 + 5 * 2
    assert [row["id"] for row in rows("o")] == list("123456789")
    assert (summary["accuracy"], summary["usage"]["generated_tokens"]) == (1.0, 9 * 2 * 3)


@pytest.mark.parametrize("store", ["null", "samples.sqlite"])
def test_a_full_disk_stops_the_run_in_one_line_and_it_resumes(store):
    with Loopback(lambda body: "word " * 200 + RIGHT) as server:
        overrides = [*problems(30), *server.overrides(), "strategy=shortest", "k=2", "concurrency=2", f"store={store}"]
        limit = (50_000, 50_000)
        process = start(*overrides, "output=o", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        errors = process.communicate()[1]
        assert (process.returncode, "Traceback" in errors) == (1, False)
        assert errors.splitlines()[-1].startswith("error: cannot")
        saved, asked = len(list(RunFolder("o").rows())), server.count
        [summary] = run([*overrides, "output=o"])
    assert 0 < saved < 30
    assert server.count - asked <= (30 - saved) * 2
    assert (len(rows("o")), summary["accuracy"]) == (30, 1.0)


def test_a_run_cut_at_any_byte_resumes_to_the_same_results():
    overrides = [*problems(3), "k=2", "output=o", "concurrency=1"]
    run(overrides, generator=dice())
    whole, expected, folder = contents("o"), findings("o"), RunFolder("o")
    tokens = [folder.tokens(row) for row in folder.rows()]
    first = whole["results.jsonl"].index(b"\n")
    for size in (0, 1, first, first + 1, first + 2, len(whole["results.jsonl"]) - 1):
        Path("o/results.jsonl").write_bytes(whole["results.jsonl"][:size])
        Path("o/tokens.jsonl").write_bytes(whole["tokens.jsonl"] + b'{"id": "to')
        run(overrides, generator=dice())
        assert findings("o") == expected
        assert [folder.tokens(row) for row in folder.rows()] == tokens


def test_a_failed_problem_is_counted_as_wrong_and_retried(capsys):
    broken = {"Question 1?"}
    with Loopback(lambda body: Reply("down", status=500) if question(body)[:11] in broken else RIGHT) as server:
        arguments = ["run", *problems(4), *server.overrides(), "generator.retries=0", "strategy=greedy", "output=o"]
        assert main(arguments) == 0
        summary = RunFolder("o").summary
        assert (summary["problems"], summary["failed"], summary["accuracy"]) == (4, 1, 0.75)
        assert "down" in rows("o")[1]["error"]
        assert "the same command retries them" in capsys.readouterr().out
        broken.clear()
        assert main(arguments) == 0
    assert server.count == 5
    assert [(row["id"], row["error"]) for row in rows("o")] == [(id, None) for id in "1234"]
    assert (RunFolder("o").summary["failed"], RunFolder("o").summary["accuracy"]) == (0, 1.0)


def test_a_run_in_which_everything_fails_stops_early_and_says_why(capsys):
    with Loopback(lambda body: Reply("no such GPU", status=500)) as server:
        arguments = [*problems(500), *server.overrides(), "generator.retries=0", "strategy=greedy", "concurrency=4"]
        assert main(["run", *arguments]) == 1
    assert server.count <= 14
    said = capsys.readouterr().out
    assert "no such GPU" in said
    assert "in a row failed" in said


def test_quick_failures_do_not_stop_a_run_that_also_succeeds():
    questions = [f"{('fail', 'bug', 'fine')[at % 3]} {at}" for at in range(90)]
    for _ in range(2):
        [summary] = run([*problems(questions), "strategy=greedy"], generator=dice())
        assert (summary["problems"], summary["failed"], summary["stopped"]) == (90, 60, None)
    assert CALLS["chain"] == 90 + 60
    assert rows(summary)[1]["error"] == "KeyError: 'oops'"


@pytest.mark.parametrize(("cap", "higher"), [("cap.tokens=40", "cap.tokens=999"), ("cap.cost=0.04", "cap.cost=1")])
def test_a_cap_holds_over_a_sweep_and_over_sittings(cap, higher):
    with Loopback(lambda body: RIGHT) as server:
        prices = ["generator.input_price=0", "generator.output_price=1000"]
        overrides = [*problems(5), *server.overrides(), *prices, "strategy=sc", "k=2", "seed=0,1"]
        for _ in range(2):
            first, second = run([*overrides, cap], sweep=True)
            assert server.tokens_sent == 42  # the seventh problem passes 40
            assert (first["complete"], second["complete"], second["problems"]) == (True, False, 2)
            assert second["stopped"] == f"{cap.partition('=')[0]} was reached"
        assert run([*overrides, higher], sweep=True)[1]["complete"]
    assert server.tokens_sent == 60


def test_a_money_cap_needs_a_price_for_everything_that_is_paid_for():
    with Loopback() as server:
        overrides = [*server.overrides(), "strategy=usc", "cap.cost=1"]
        with pytest.raises(ConfigError, match=r"cap\.cost needs a price, and loopback-model has none"):
            run(overrides)
        priced = [*overrides, "generator.input_price=1", "generator.output_price=1"]
        with pytest.raises(ConfigError, match="judge-model has none"):
            run([*priced, *server.overrides("evaluator"), "evaluator.model=judge-model"])
    assert not server.count


def test_a_dry_run_calls_and_writes_nothing_and_its_ceiling_holds(capsys):
    with Loopback(lambda body: "word " * 99) as server:
        prices = ["generator.input_price=1000", "generator.output_price=1000"]
        overrides = [*problems(3), *server.overrides(), *prices, "strategy=sc", "k=2", "sampling.max_tokens=50"]
        assert main(["run", "--dry-run", *overrides]) == 0
        assert not server.count
        assert [path.name for path in Path().iterdir()] == ["problems.jsonl"]
        said = capsys.readouterr().out
        [summary] = run(overrides)
    assert "3 of 3 problems to do" in said
    assert "at most 300 generated tokens" in said
    assert summary["usage"]["generated_tokens"] == 300
    assert summary["usage"]["cost"] <= float(said.rpartition("$")[2])
