"""What is paid for is counted, and is not paid for again."""

import json
import signal
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from experiments.kit import CALLS, GATE, dice, findings, problems, rows, start
from loopback import Loopback, Reply, question

from orchestrator.cli import main
from orchestrator.experiments import run
from orchestrator.experiments.folder import RunFolder
from orchestrator.experiments.job import plan
from orchestrator.experiments.runner import run_jobs
from orchestrator.store import Store

pytestmark = pytest.mark.usefixtures("scratch")
RIGHT = "It is \\boxed{1}"  # three tokens


def noted(folder):
    path = Path(folder, "paid.json")
    return json.loads(path.read_text())["generated_tokens"] if path.exists() else 0


@pytest.mark.parametrize("limit", ["deadline=9999", "budget.tokens=9999"])
@pytest.mark.parametrize("prune", ["false", "true"])
def test_a_limit_that_never_fires_does_not_keep_chains_from_the_store(limit, prune):
    overrides, generator = [*problems(3), "strategy=picsar", f"prune={prune}"], dice(reproduces=False)
    run([*overrides, limit], generator=generator)
    CALLS.clear()
    run([*overrides, *[limit] * (prune == "true"), "output=again"], generator=generator)
    assert not CALLS


def test_a_limit_that_fires_does():
    overrides = [*problems(2), "strategy=sc", "budget.tokens=60"]
    for output in ("first", "second"):
        run(overrides, generator=dice(reproduces=False), output=output)
    assert CALLS["chain"] == 2 * 2 * 6


@pytest.mark.parametrize("prune", ["false", "true"])
@pytest.mark.parametrize("filtered", [Reply("so far", finish_reason="content_filter"), Reply("flagged", status=400)])
def test_a_filtered_chain_is_an_outcome_like_any_other(filtered, prune):
    replies = iter([filtered])
    with Loopback(lambda body: next(replies, RIGHT)) as server:
        overrides = [*problems(1), *server.overrides(), "strategy=sc", "k=3", f"prune={prune}"]
        [first] = run([*overrides, "output=o"])
        run([*overrides, "output=o", "store=null"])
        [again] = run([*overrides, "output=again"])
    assert (first["filtered_chains"], first["accuracy"], server.count) == (1, 1.0, 3)
    assert findings(again) == findings(first)


def test_a_problem_whose_every_chain_was_filtered_is_asked_again():
    replies = iter([Reply("flagged", status=400)] * 2)
    with Loopback(lambda body: next(replies, RIGHT)) as server:
        overrides = [*problems(1), *server.overrides(), "strategy=sc", "k=2"]
        assert [run(overrides)[0]["failed"] for _ in range(2)] == [1, 0]


def test_two_sweeps_at_once_pay_once_and_share_their_chains():
    def sweep(jobs):
        return list(run_jobs(jobs, lambda job, tally, in_flight: in_flight.waiting and GATE.set()))

    overrides, generator = [*problems(["wait 1", "wait 2"]), "strategy=sc", "k=4,6"], dice(reproduces=False)
    plans = [plan(overrides, sweep=True, values={"generator": generator, "output": name}) for name in "ab"]
    with ThreadPoolExecutor() as threads:
        endings = [ending for part in threads.map(sweep, plans) for ending in part]
    pools = [[[chain["text"] for chain in row["candidates"]] for row in rows(e.job.folder)] for e in endings]
    assert CALLS["chain"] == 2 * 6
    assert all(pool == [chains[: len(pool[0])] for chains in pools[1]] for pool in pools)


def test_a_question_that_a_dataset_repeats_is_paid_for_once():
    run([*problems(["Same?", "Same?"]), "strategy=sc"], generator=dice(reproduces=False))
    assert CALLS["chain"] == 6


def test_the_claims_of_a_process_that_is_gone_are_void():
    with closing(Store("s")) as second:
        with closing(Store("s")) as first:
            assert [store.claim("a").result() for store in (first, second, first)] == [True, False, True]
            first.release("a").result()
            assert [second.claim("a").result(), first.claim("b").result()] == [True, True]
        with closing(Store("s")) as third:
            assert [second.claim("b").result(), third.claim("a").result()] == [True, False]


@pytest.mark.parametrize("damage", [b"", b"junk", "text", 7, *map(zlib.compress, [b"{", b"[1, 2]", b'["Chunk", {}]'])])
def test_a_damaged_entry_is_redrawn_once(damage):
    overrides = [*problems(1), "strategy=sc", "k=3"]
    [first] = run(overrides, generator=dice())
    with closing(sqlite3.connect("runs/samples.sqlite")) as connection, connection:
        connection.execute("UPDATE replies SET reply = ? WHERE rowid = 2", [damage])
    for output in ("second", "third"):
        assert findings(run(overrides, generator=dice(), output=output)[0]) == findings(first)
    assert CALLS["chain"] == 3 + 1


def test_a_cap_counts_what_was_in_flight_at_a_kill_or_an_interruption():
    with Loopback(lambda body: Reply("word " * 50, fault="stall", fault_after=20)) as server:
        overrides = [*problems(5), *server.overrides(), "strategy=sc", "k=2", "cap.tokens=70", "output=o"]
        process = start(*overrides)
        assert server.wait_until(lambda: noted("o") == 40)
        process.send_signal(signal.SIGKILL)
        process.communicate()

        def interrupt(job, tally, in_flight):
            if in_flight.paid.generated_tokens == 40:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            list(run_jobs(plan(overrides), interrupt))
        [summary] = run(overrides)
        assert (summary["stopped"], summary["paid"]["generated_tokens"]) == ("cap.tokens was reached", 80)
        server.script = lambda body: RIGHT
        [summary] = run([*overrides, "cap.tokens=999"])
    assert summary["paid"]["generated_tokens"] == server.tokens_sent == 80 + 5 * 2 * 3


@pytest.mark.parametrize("concurrency", [1, 32])
def test_a_rejected_question_is_its_own_failure_however_many_follow(concurrency, capsys):
    questions = ["fine", *(f"odd {at}" for at in range(12)), "fine too"]
    with Loopback(lambda body: Reply("bad \x1b[2J", status=400) if "odd" in question(body) else RIGHT) as server:
        arguments = ["run", *problems(questions), *server.overrides(), "strategy=greedy", f"concurrency={concurrency}"]
        for _ in range(2):
            assert main([*arguments, "output=o"]) == 0
            summary, said = RunFolder("o").summary, capsys.readouterr().out
            assert (summary["complete"], summary["failed"], summary["correct"]) == (True, 12, 2)
            assert "Last error, of problem " in said
            assert "\x1b" not in said


@pytest.mark.parametrize("count", [2, 500])
def test_a_rejected_setup_stops_early_and_can_be_put_right_in_the_same_folder(count, capsys):
    with Loopback(lambda body: Reply("no min_p here", status=400) if "min_p" in body else RIGHT) as server:
        arguments = ["run", *problems(count), *server.overrides(), "strategy=greedy", "concurrency=4", "output=o"]
        assert main([*arguments, "sampling.extra.min_p=0.1"]) == 1
        assert server.count <= 14
        error = capsys.readouterr().err.splitlines()[-1]
        assert error.startswith("error: every problem tried was rejected, so check the settings; problem ")
        assert "no min_p here" in error
        assert main([*arguments, "dataset.limit=2"]) == 0
    assert [row["correct"] for row in rows("o")] == [True, True]
