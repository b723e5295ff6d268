import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from orchestrator.answers import JsonAnswer, MathAnswer, amatches, answers_match
from orchestrator.answers.maths import algebra
from orchestrator.answers.maths.algebra import ALGEBRA, Algebra, NotCachedError

ENDLESS = r"\lfloor 9^{9^{9^{9}}} \rfloor"


async def test_a_runaway_answer_costs_the_limit_once_and_holds_up_no_other(monkeypatch):
    asked, has_begun, others_are_done = [], threading.Event(), threading.Event()
    ask = ALGEBRA._ask

    def watched(gold, answer):
        asked.append(answer)
        has_begun.set()
        reply = ask(gold, answer)
        assert answer != ENDLESS or others_are_done.wait(60)
        return reply

    monkeypatch.setattr(ALGEBRA, "_ask", watched)
    golds = [r"\sqrt{50}", *map(str, range(40))]
    slow = asyncio.gather(*(amatches(MathAnswer(), gold, ENDLESS) for gold in golds))
    assert await asyncio.to_thread(has_begun.wait, 60)
    assert await amatches(MathAnswer(), "10", r"\binom{5}{3}")
    assert await asyncio.to_thread(answers_match, r"\sqrt{50}", r"5\sqrt{2}")
    others_are_done.set()
    assert not any(await slow)
    assert asked.count(ENDLESS) == 1
    assert MathAnswer().immediate_verdict(ENDLESS, "99") is False
    assert answers_match(r"\sqrt{50}", r"\frac{10}{\sqrt{2}}")


@pytest.mark.parametrize(("reply", "blamed"), [("", "x"), (".", r"\sqrt{x^2}"), ("..", r"\sqrt{x^2}")])
def test_the_side_that_the_worker_died_on_is_blamed(monkeypatch, reply, blamed):
    fresh = Algebra()
    monkeypatch.setattr(fresh, "_ask", lambda *_: reply)
    assert fresh.equal("x", r"\sqrt{x^2}") is None
    assert list(fresh._runaways) == [blamed]


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limits")
def test_workers_have_a_memory_limit_and_are_replaced_when_killed():
    assert answers_match(r"\sqrt{98}", r"7\sqrt{2}")
    workers = psutil.Process(ALGEBRA._forker.process.pid).children()
    assert {worker.rlimit(psutil.RLIMIT_AS) for worker in workers} == {(1 << 30, 1 << 30)}
    for worker in workers:
        worker.kill()
        assert has_ended(worker.pid)
    assert answers_match(r"\sqrt{200}", r"10\sqrt{2}")


def test_threads_get_their_own_verdicts():
    golds = [rf"\binom{{{n}}}{{2}}" for n in range(4, 20)]
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(answers_match, golds, ["45"] * len(golds)))
    assert verdicts == [n == 10 for n in range(4, 20)]


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(algebra, "_CACHE_SIZE", 2)
    cache = Algebra()
    monkeypatch.setattr(cache, "_ask", ALGEBRA._ask)
    assert [cache.equal("2", answer) for answer in "123"] == [False, True, False]
    assert cache.cached("2", "2")
    with pytest.raises(NotCachedError):
        cache.cached("2", "1")


def test_immediate_verdicts_never_suspend():
    answers_match(r"\sqrt{12}", r"2\sqrt{3}")
    for kind, gold, answer in [
        (MathAnswer(), "1/2", "0.5"),
        (MathAnswer(), r"\sqrt{12}", r"2\sqrt{3}"),
        (JsonAnswer(), "[1]", "[ 1 ]"),
    ]:
        with pytest.raises(StopIteration) as finished:
            amatches(kind, gold, answer).send(None)
        assert finished.value.value is True


async def test_a_users_own_matches_runs_off_the_loop():
    class OffLoop(MathAnswer):
        def matches(self, gold, answer):
            return threading.current_thread() is not threading.main_thread()

    assert await amatches(OffLoop(), "1", "2")


SCRIPT = r"""
import os, signal, sys
import psutil
from orchestrator.answers import answers_match
from orchestrator.answers.maths.algebra import ALGEBRA

print(answers_match("1/2", "0.5"), {"sympy", "math_verify", "jsonschema"} & set(sys.modules))
pids = lambda: [process.pid for process in psutil.Process().children(recursive=True)]
print(answers_match(r"\sqrt{8}", r"2\sqrt{2}"), *pids(), flush=True)
if os.fork() == 0:
    print(ALGEBRA._forker.process, flush=True)
    sys.exit()
os.wait()
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.killpg(0, signal.SIGINT)
print(answers_match(r"\sqrt{18}", r"3\sqrt{2}"), *pids(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_an_unguarded_script_keeps_its_worker_through_fork_and_ctrl_c_but_not_death(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-Wignore:This process", script]  # Python 3.12 warns of any fork beside a thread
    run = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    light, first, forked, second = run.stdout.splitlines()
    assert (light, forked, run.stderr, run.returncode) == ("True set()", "None", "", -signal.SIGKILL)
    assert first == second
    verdict, forker, worker = first.split()
    assert verdict == "True"
    assert has_ended(int(forker)) and has_ended(int(worker))


def has_ended(pid):
    """An orphan stays a zombie where nothing reaps it, as in a container."""
    for _ in range(300):
        try:
            if (worker := psutil.Process(pid)).status() == psutil.STATUS_ZOMBIE:
                return True
            psutil.wait_procs([worker], timeout=0.1)
        except psutil.NoSuchProcess:
            return True
    return False
