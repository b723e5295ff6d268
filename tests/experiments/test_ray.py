import asyncio
import gc
import ipaddress
import weakref
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from experiments.kit import CALLS, dice, findings, problems
from loopback import Loopback

from orchestrator import ConfigError
from orchestrator.experiments import run
from orchestrator.experiments.executors import Ray
from orchestrator.experiments.job import plan
from orchestrator.experiments.runner import run_jobs


@pytest.fixture(scope="module")
def cluster():
    """A run joins a cluster that is already up."""
    with Ray(workers=2).start(None):
        yield


@pytest.fixture(autouse=True)
def _scratch(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_workers_give_the_results_of_one_process_though_one_is_killed(tmp_path):
    questions = [f"Question {at}?" for at in range(20)]
    questions[9] = f"crash once {tmp_path / 'crashed'}"
    overrides = [*problems(questions), "strategy=picsar,sc", "k=3", "concurrency=3"]
    spread = run([*overrides, "executor=ray", "output=ray"], sweep=True, generator=dice())
    assert Path("crashed").exists()
    assert spread[1]["paid"]["generated_tokens"] == 0
    alone = run([*overrides, "store=null", "output=alone"], sweep=True, generator=dice())
    assert list(map(findings, spread)) == list(map(findings, alone))
    CALLS.clear()
    run([*overrides, "output=stored"], sweep=True, generator=dice())
    assert not CALLS


def test_progress_counts_a_workers_chains_before_its_first_problem_ends(tmp_path):
    def watch(job, tally, in_flight):
        if in_flight.chains == 2 and in_flight.paid.generated_tokens and not tally.counts["problems"]:
            Path("seen").touch()

    overrides = [*problems([f"wait {tmp_path / 'seen'}"]), "k=2", "executor=ray", "executor.workers=1", "store=null"]
    [ending] = run_jobs(plan(overrides, values={"generator": dice()}), watch)
    assert ending.summary["failed"] == 0


def test_a_workers_config_error_arrives_as_one_line():
    message = r"^the environment variable NO_SUCH_KEY is not set[^\n]*$"
    with Loopback() as server, pytest.raises(ConfigError, match=message):
        overrides = [*server.overrides(), "generator.api_key_env=NO_SUCH_KEY", "strategy=sc", "store=null"]
        run([*overrides, "executor=ray", "executor.workers=1"])


def test_our_own_cluster_listens_on_loopback_only_and_has_no_api_server():
    sockets = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            assert not any(part.endswith("dashboard.py") for part in child.cmdline())
            sockets += [socket for socket in child.net_connections() if socket.status == "LISTEN"]
    assert sockets
    for socket in sockets:
        assert ipaddress.ip_address(socket.laddr.ip.removeprefix("::ffff:")).is_loopback


async def test_a_worker_that_is_killed_while_it_still_starts_prints_nothing(caplog):
    from orchestrator.experiments.executors.store_actor import result_of

    call = Future()
    waiting = asyncio.create_task(result_of(SimpleNamespace(future=weakref.ref(call))))
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.wait([waiting])
    call.set_exception(RuntimeError("killed"))
    await asyncio.sleep(0.01)
    del call, waiting
    gc.collect()
    assert "killed" not in caplog.text
